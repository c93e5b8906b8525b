"""Finds out whether the tests' order was chosen, and which must share a process.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import contextlib
import inspect
from typing import Any, Generator, Hashable, Iterable, Iterator, List, Sequence

import pytest

from .channel import Channel

_DIST_MODES = ("each", "load", "loadscope", "loadfile", "loadgroup", "worksteal", "no")
# The arguments by which a mark, of whichever plugin, names other tests.
_RELATIONS = ("depends", "depends_on", "after", "before")


class _WatchedItems(List[pytest.Item]):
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
        keys = {id(item): key(item) if key else item for item in self}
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

    def __iadd__(self, items: Iterable[pytest.Item]) -> _WatchedItems:  # type: ignore[override,misc]
        self.extend(items)
        return self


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
    file = item.getparent(pytest.File)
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


class Order:
    def __init__(
        self, channel: Channel, parser: pytest.Parser, plugins: pytest.PytestPluginManager
    ) -> None:
        self._channel = channel
        self._dist = "no"
        self._items = _WatchedItems([])
        if not any(plugins.has_plugin(name) for name in ("xdist", "xdist.plugin")):
            with contextlib.suppress(ValueError):
                parser.getgroup("muster").addoption("--dist", choices=_DIST_MODES, default="no")

    def pytest_load_initial_conftests(self, parser: pytest.Parser, args: list[str]) -> None:
        """From the arguments, since the option is cleared to keep xdist from starting."""
        self._dist = getattr(parser.parse_known_args(args), "dist", "no")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, None, None]:
        """Only a monitor of hook calls can change the list that the other plugins are given."""
        originals = []

        def before(hook: str, _: object, arguments: Any) -> None:
            if hook == "pytest_collection_modifyitems" and arguments["items"] is session.items:
                originals.append(session.items)
                arguments["items"] = session.items = self._items = _WatchedItems(session.items)

        def after(_: object, hook: str, __: object, arguments: Any) -> None:
            if originals and hook == "pytest_collection_modifyitems":
                originals.pop()[:] = arguments["items"]

        stop = session.config.pluginmanager.add_hookcall_monitoring(before, after)
        yield
        stop()

    def is_chosen(self, session: pytest.Session) -> bool:
        """Whether every process must keep to the order of the whole list."""
        if session.items is not self._items:
            self._items.note_replacement(self._items, session.items)
        asked = any(session.config.getoption(name, False) for name in ("failedfirst", "newfirst"))
        return asked or self._items.chosen

    def _warn_of_ignored(self, config: pytest.Config, dist: str) -> None:
        ignored = ["--dist each is ignored: each test runs once"] if dist == "each" else []
        hook = getattr(config.hook, "pytest_xdist_make_scheduler", None)
        if hook and hook.get_hookimpls():
            ignored.append("pytest_xdist_make_scheduler is ignored: mark tests with xdist_group")
        for message in ignored:
            self._channel.queue({"event": "warning", "message": message})

    def together(self, session: pytest.Session) -> Iterator[str | None]:
        """For each of the session's items, a name that it has in common with those that must run
        in its process."""
        set_since = session.config.getoption("dist", "no")
        dist = self._dist if set_since == "no" else set_since
        self._warn_of_ignored(session.config, dist)
        sets = _Sets()
        for item in session.items:
            for scope in _scopes_of(item, dist):
                sets.join(id(item), scope)
        _join_dependencies(session.items, sets)
        names: dict[Hashable, str] = {}
        for key in map(id, session.items):
            yield names.setdefault(sets.find(key), str(len(names))) if key in sets else None
