"""Tells muster's observer what pytest and Python look at only on their way.

They list whole folders in order to find one name. Were that recorded, a new or changed file would
make all its neighbours run. Where this module misses such a search, more runs than is needed.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import importlib.metadata
import os
import pathlib
import sys
from typing import Any, Callable, Generator, Iterator

import pytest

# The tree's folder, if this process is observed. A pytest that a test starts is not told.
ROOT = os.environ.pop("MUSTER_OBSERVED", "")
_access, _join, _cwd = os.access, os.path.join, os.getcwd


def tell(word: str, path: str | os.PathLike[str] | None = None) -> None:
    """The words are:

    hush, speak  this thread's calls between the two do not count
    own          nothing in this folder is an input
    argument     pytest has examined this file, as one of its arguments
    module       the folder was searched for a module of this name
    modules      the folder, which this thread has listed, was only searched for modules
    packages     it was searched for installed packages
    conftests    it was searched for folders test* with a conftest.py
    """
    if not ROOT:
        return
    if path is not None and not os.fspath(path).startswith("/"):
        path = _join(_cwd(), path)
    _access(f"/proc/muster/{word}{'' if path is None else os.fspath(path)}", os.F_OK)


@contextlib.contextmanager
def hushed() -> Iterator[None]:
    tell("hush")
    try:
        yield
    finally:
        tell("speak")


def is_in_tree(path: object) -> bool:
    """What is installed in a folder of the tree does not count."""
    if not isinstance(path, str) or "/site-packages" in path:
        return False
    with hushed():
        return (os.path.realpath(path) + "/").startswith(ROOT + "/")


def is_called_by(package: str) -> bool:
    """Whether the function that asks was called from there."""
    name: str = sys._getframe(2).f_globals.get("__name__", "")
    return (name + ".").startswith(package + ".")


def _narrow_finder(finder: Any) -> Any:
    if type(finder) is importlib.machinery.FileFinder and is_in_tree(finder.path):
        find, folder = finder.find_spec, finder.path

        def find_spec(fullname: str, target: Any = None) -> Any:
            tell("module", _join(folder, fullname.rpartition(".")[2]))
            with hushed():
                return find(fullname, target)

        vars(finder)["find_spec"] = find_spec
    return finder


def _narrow_hook(hook: Callable[[str], Any]) -> Callable[[str], Any]:
    return functools.wraps(hook)(lambda path: _narrow_finder(hook(path)))


def _narrow_package_search() -> None:
    search: Any = getattr(importlib.metadata, "FastPath", None)
    children = getattr(search, "children", None)

    def narrowed(self: Any) -> Any:
        folder = os.fspath(self.root) or "."
        if not is_in_tree(folder) or not os.path.isdir(folder):
            return children(self)  # type: ignore[misc]
        tell("packages", folder)
        with hushed():
            return children(self)  # type: ignore[misc]

    if children is not None:
        search.children = narrowed


def _tell_of_arguments(config: Any) -> None:
    options = getattr(config, "known_args_namespace", None)
    for argument in [*getattr(options, "file_or_dir", []), *getattr(config, "args", [])]:
        if (path := str(argument).partition("::")[0]).endswith(".py"):
            tell("argument", path)
    if report := getattr(options, "xmlpath", None):
        tell("argument", report)


def begin(config: object) -> None:
    """For as soon as pytest loads the plugin."""
    _tell_of_arguments(config)
    for finder in list(sys.path_importer_cache.values()):
        if finder is not None and "find_spec" in getattr(_narrow_finder(finder), "__dict__", {}):
            tell("modules", getattr(finder, "path", "."))
    sys.path_hooks[:] = [
        _narrow_hook(hook) if getattr(hook, "__name__", "") == "path_hook_for_FileFinder" else hook
        for hook in sys.path_hooks
    ]
    _narrow_package_search()


class Observed:
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Generator[None, None, None]:
        glob = pathlib.Path.glob

        def narrowed(folder: pathlib.Path, pattern: str, **options: Any) -> Any:
            if pattern != "test*" or not is_called_by("_pytest.config"):
                return glob(folder, pattern, **options)
            tell("conftests", folder)
            with hushed():
                return [one for one in glob(folder, pattern) if (one / "conftest.py").exists()]

        pathlib.Path.glob = narrowed  # type: ignore[method-assign,assignment]
        yield
        if vars(pathlib.Path)["glob"] is narrowed:
            pathlib.Path.glob = glob  # type: ignore[method-assign]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, None, None]:
        config = session.config
        _tell_of_arguments(config)
        if config.pluginmanager.has_plugin("cacheprovider"):
            cache = config.rootpath / os.path.expanduser(config.getini("cache_dir"))
            if cache not in (config.rootpath, *config.rootpath.parents):
                tell("own", cache)
        yield
