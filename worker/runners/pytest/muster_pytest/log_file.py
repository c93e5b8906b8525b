"""Makes one --log-file of those of a leg's runners."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Generator

import pytest

from .journal import Journal

_LOG = "log"


class LogFile:
    def __init__(self, journal: Journal | None) -> None:
        """A runner logs in the folder of its journal."""
        self._journal = journal
        self._path: Path | None = None
        self._mode = "ab"
        self._sources: list[Path] = []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        if hasattr(config.option, "log_file"):
            named = config.option.log_file or config.getini("log_file")
            if named and named != os.devnull:
                self._path = Path(named).absolute()
        if self._path and self._journal:
            config.option.log_file = str(self._journal.folder() / _LOG)
            appends = hasattr(config.option, "log_file_mode") and (
                (config.option.log_file_mode or config.getini("log_file_mode")) == "a"
            )
            self._mode = "ab" if appends else "wb"
        yield
        if self._path and self._sources:  # Only now has pytest closed its own.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with open(self._path, self._mode) as target:
                for source in filter(Path.is_file, self._sources):
                    with open(source, "rb") as part:
                        shutil.copyfileobj(part, target)

    @property
    def is_wanted(self) -> bool:
        return self._path is not None

    def merge_at_end(self, folders: list[Path]) -> None:
        self._sources = [folder / _LOG for folder in folders]
