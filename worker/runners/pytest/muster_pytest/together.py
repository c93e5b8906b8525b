"""Finds the tests that must share a process."""

from __future__ import annotations

from typing import Hashable, Iterable, Iterator, Sequence

import pytest

# The arguments by which a mark, of whichever plugin, names other tests.
_RELATIONS = ("depends", "depends_on", "after", "before")


class _Sets:
    """Disjoint sets, each known by one of its members."""

    def __init__(self) -> None:
        self._above: dict[Hashable, Hashable] = {}

    def __contains__(self, member: Hashable) -> bool:
        return member in self._above

    def find(self, member: Hashable) -> Hashable:
        above = self._above
        while above.setdefault(member, member) != member:
            above[member] = above[above[member]]
            member = above[member]
        return member

    def join(self, one: Hashable, other: Hashable) -> None:
        self._above[self.find(one)] = self.find(other)


def _file_of(item: pytest.Item) -> str:
    return item.nodeid.partition("::")[0]


def _last_part(label: str) -> str:
    return label.partition("[")[0].rpartition("::")[2].rpartition("/")[2]


class _Labels:
    """Finds the tests that a mark means by a label: the end of the node id of a test, its function,
    its class or its file, or a name that another mark gave."""

    def __init__(self, items: Iterable[pytest.Item]) -> None:
        self._by_file: dict[tuple[str | None, str], list[tuple[str, pytest.Item]]] = {}
        for item in items:
            for name in self._names_of(item):
                for file in (None, _file_of(item)):
                    self._by_file.setdefault((file, _last_part(name)), []).append((name, item))

    @staticmethod
    def _names_of(item: pytest.Item) -> set[str]:
        parts = item.nodeid.partition("[")[0].split("::")
        names = {item.nodeid, *("::".join(parts[: end + 1]) for end in range(len(parts)))}
        given = (mark.kwargs.get("name") for mark in item.iter_markers() if "depend" in mark.name)
        return names | {name for name in given if isinstance(name, str)}

    def find(self, label: str, file: str | None) -> list[pytest.Item]:
        """In that file if it has any, and otherwise in all."""
        endings = ("::" + label, "/" + label)
        named = self._by_file.get((file, _last_part(label)), [])
        found = [item for name, item in named if name == label or name.endswith(endings)]
        return found if found or file is None else self.find(label, None)


def _labels_in(mark: pytest.Mark) -> Iterator[str]:
    values = [mark.kwargs.get(relation) for relation in _RELATIONS]
    if "depend" in mark.name:
        values += [mark.kwargs.get("on"), *mark.args]
    for value in filter(lambda value: value is not None, values):
        for one in value if isinstance(value, (list, tuple, set)) else [value]:
            label = getattr(one, "__name__", one)
            if isinstance(label, str):
                yield label


def _shares_state(file: pytest.File) -> bool:
    """Whether each test of the file may build on those before it, as a notebook's cells do."""
    if isinstance(file, pytest.Module):
        return False
    kind, plain = type(file), pytest.File
    sets_up = kind.setup is not plain.setup or kind.teardown is not plain.teardown
    return sets_up or file.path.suffix == ".ipynb"


def _asks_while_running(module: object) -> bool:
    """pytest-dependency's depends() names tests only once it is called."""
    names = getattr(module, "__dict__", {})
    source = getattr(names.get("depends"), "__module__", None)
    return source == "pytest_dependency" or "pytest_dependency" in names


def _scopes_of(item: pytest.Item, dist: str) -> Iterator[Hashable]:
    """Tests that have one of these in common share a process."""
    file = next((node for node in item.listchain() if isinstance(node, pytest.File)), None)
    if (
        dist == "loadfile"
        or (file is not None and _shares_state(file))
        or (isinstance(item, pytest.Function) and _asks_while_running(item.module))
    ):
        yield "file", _file_of(item)
    groups = set()
    stepwise = False
    for mark in item.iter_markers():
        if mark.name == "xdist_group":
            groups.add(str(mark.args[0] if mark.args else mark.kwargs.get("name", "default")))
        stepwise |= mark.name == "incremental"  # The recipe in pytest's manual.
    if groups:
        yield "group", "_".join(sorted(groups))
    if item.parent is not None and (dist == "loadscope" or stepwise):
        yield "scope", item.parent.nodeid


def _join_dependencies(items: Sequence[pytest.Item], sets: _Sets) -> None:
    labels = None
    found: dict[tuple[str, str | None], list[pytest.Item]] = {}
    for item in items:
        for mark in item.iter_markers():
            file = None if mark.kwargs.get("scope") in ("session", "package") else _file_of(item)
            for label in _labels_in(mark):
                if (label, file) not in found:
                    labels = labels or _Labels(items)
                    others = found[label, file] = labels.find(label, file)
                    for other in others:
                        sets.join(id(other), id(others[0]))
                for other in found[label, file][:1]:
                    sets.join(id(item), id(other))


def shared_processes(items: Sequence[pytest.Item], dist: str) -> Iterator[str | None]:
    """For each item, a name that it has in common with those that must run in its process."""
    sets = _Sets()
    for item in items:
        for scope in _scopes_of(item, dist):
            sets.join(id(item), scope)
    _join_dependencies(items, sets)
    names: dict[Hashable, str] = {}
    for key in map(id, items):
        yield names.setdefault(sets.find(key), str(len(names))) if key in sets else None
