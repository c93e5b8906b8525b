"""Tears down what several tests share, and reports if that fails."""

from __future__ import annotations

import contextlib
import traceback
import warnings
from typing import Any, Callable, Iterable, Iterator, NamedTuple

import pytest

from .channel import Channel, Message
from .gpu import gpu_error
from .next_item import reads_next_item
from .text import clip

# These plugins of pytest's see to a teardown's output and stray exceptions, and may do so twice.
_OBSERVERS = ("capturemanager", "unraisableexception", "threadexception")


class _Sibling:
    """Stands in for a next test that is not known yet. Only the item's own fixtures end for it."""

    def __init__(self, item: pytest.Item) -> None:
        self._item = item

    def listchain(self) -> list[Any]:
        return self._item.listchain()[:-1]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._item, name)


class _Kept(NamedTuple):
    """What a test's teardown left in place, and what pytest takes away when the test is over."""

    item: Any
    parent: object  # Its fixtures, and those of the nodes above it, are still set up.
    arguments: object
    warning_filters: list[Any]


def _teardown_hook(item: pytest.Item) -> Any:
    """pytest_runtest_teardown, without the plugins to which the next item makes no difference."""
    plugins = item.config.pluginmanager
    others = set(plugins.get_plugins())
    for own in item.ihook.pytest_runtest_teardown.get_hookimpls():
        if reads_next_item(own) or own.plugin_name in _OBSERVERS:
            others.discard(own.plugin)
    return plugins.subset_hook_caller("pytest_runtest_teardown", others)


class SharedTeardown:
    """pytest charges such a teardown to whichever test comes last, whose retry could excuse it."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        # The `started` event of the running test, or else of the latest.
        self.started: Message = {}
        self._doing: str | None = None
        self.failures = 0
        self._kept: _Kept | None = None

    @contextlib.contextmanager
    def _watching(self, what: str) -> Iterator[None]:
        # After a sticky GPU error anything may fail, and the test that met it has failed already.
        poisoned = bool(gpu_error())
        failures, outer, self._doing = self.failures, self._doing, f"tore down {what}"
        self._channel.send({**self.started, "message": self._doing})
        try:
            yield
        except (pytest.skip.Exception, pytest.xfail.Exception):
            raise
        except BaseException as error:
            if failures == self.failures and not poisoned:
                self.failures += 1
                summary = "".join(traceback.format_exception_only(type(error), error)).strip()
                message = clip(f"the teardown of {what} failed: {summary}")
                details = {"message": message, "output": clip(traceback.format_exc())}
                self._channel.queue({"event": "error", "kind": "exit", **details})
            raise
        finally:
            self._doing = outer
            self._channel.send({**self.started, "message": outer})

    def _watched(self, finalizer: Callable[[], object], what: str) -> Callable[[], object]:
        def run() -> object:
            __tracebackhide__ = True
            if self._channel.in_child():  # As under pytest-forked, where nothing is shared.
                return finalizer()
            with self._watching(what):
                return finalizer()

        return run

    def _watch_finalizers(self, owner: Any, what: str) -> None:
        add = owner.addfinalizer

        def addfinalizer(finalizer: Callable[[], object]) -> None:
            # pytest's own only run a fixture's finalizers, which are watched one by one.
            module = getattr(getattr(finalizer, "func", finalizer), "__module__", None)
            relays = isinstance(owner, pytest.Collector) and module == "_pytest.fixtures"
            add(finalizer if relays else self._watched(finalizer, what))

        owner.addfinalizer = addfinalizer

    def watch_collectors(self, items: Iterable[pytest.Item]) -> None:
        parents: set[Any] = {item.parent for item in items}
        for node in {node for parent in parents for node in parent.listchain()}:
            what = node.nodeid or "the session"
            self._watch_finalizers(node, what)
            if type(node).teardown is not pytest.Collector.teardown:
                node.teardown = self._watched(node.teardown, what)

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> None:
        # Outside any class, a class's fixture is the test's own.
        if request.scope == "function" or isinstance(request.node, pytest.Item):
            return
        place = f" in {request.node.nodeid}" if request.node.nodeid else ""
        self._watch_finalizers(request, f"the {request.scope} fixture {fixturedef.argname}{place}")

    def keep_for(self, item: pytest.Item, following: pytest.Item | None) -> Any:
        """Gives the next item for the item's teardown. `following` is None if it is not known."""
        arguments = getattr(item, "funcargs", None)
        self._kept = _Kept(item, (following or item).parent, arguments, list(warnings.filters))
        return following or _Sibling(item)

    def catch_up(self, following: pytest.Item | None) -> None:
        """Ends what the latest test kept and `following` has no use for: with None, everything."""
        kept, self._kept = self._kept, None
        if kept is None or (following is not None and following.parent is kept.parent):
            return
        item = kept.item
        hook = _teardown_hook(item)
        what = "the session" if following is None else item.parent.nodeid
        item.funcargs = kept.arguments
        try:
            with self._watching(what), warnings.catch_warnings():
                warnings.resetwarnings()
                warnings.filters[:] = kept.warning_filters  # type: ignore[index]
                hook(item=item, nextitem=following)
        except (KeyboardInterrupt, pytest.exit.Exception):
            raise
        except BaseException:  # It has been reported.
            pass
        item.funcargs = None
