"""Notices that a plugin chose the order of the tests."""

from __future__ import annotations

import inspect
from typing import Any, Iterable, List, Sequence

import pytest


class WatchedItems(List[pytest.Item]):
    """Notices when code outside pytest puts the items in order, even if none of them moves."""

    def __init__(self, items: Iterable[pytest.Item]) -> None:
        super().__init__(items)
        self._collected = set(map(id, self))
        self.chosen = False

    @staticmethod
    def _caller() -> tuple[str, Sequence[str]]:
        """The package of the code that called the list, and the names that this code uses."""
        frame: Any = inspect.currentframe()
        while frame.f_globals is globals():
            frame = frame.f_back
        return frame.f_globals.get("__name__", "").partition(".")[0], frame.f_code.co_names

    def _note(self, placed: Iterable[pytest.Item]) -> None:
        if not self.chosen and self._caller()[0] != "_pytest":
            self.chosen = any(id(item) in self._collected for item in placed)

    def note_replacement(self, old: list[pytest.Item], new: list[pytest.Item]) -> None:
        package, names = self._caller()
        rest = map(id, old)
        if not all(id(item) in rest for item in new if id(item) in self._collected):
            self._note(new)
        elif package == "pytest_order":  # It replaces the list of any suite that it finds.
            self._note(item for item in new if item.get_closest_marker("order"))
        elif {"sort", "sorted"} & set(names) or (
            len(new) == len(old) and "pytest_deselected" not in names
        ):
            self._note(new)

    def __setitem__(self, where: Any, value: Any) -> None:
        if isinstance(where, slice):
            value = list(value)
            self.note_replacement(self[where], value)
        elif id(self[where]) in self._collected:
            self._note([value])
        super().__setitem__(where, value)

    def sort(self, *, key: Any = None, reverse: bool = False) -> None:
        keys: dict[int, Any] = {id(item): key(item) if key else item for item in self}
        super().sort(key=lambda item: keys[id(item)], reverse=reverse)
        if self and keys[id(self[0])] != keys[id(self[-1])]:
            self._note(self)

    def reverse(self) -> None:
        super().reverse()
        self._note(self)

    def insert(self, index: Any, item: pytest.Item) -> None:
        super().insert(index, item)
        self._note([item])

    def append(self, item: pytest.Item) -> None:
        self.insert(len(self), item)

    def extend(self, items: Iterable[pytest.Item]) -> None:
        added = list(items)
        super().extend(added)
        self._note(added)

    def __iadd__(self, items: Iterable[pytest.Item]) -> WatchedItems:  # type: ignore[override,misc]
        self.extend(items)
        return self
