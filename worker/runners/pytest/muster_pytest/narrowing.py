"""Narrows a configured suite by the arguments given for this run."""

from __future__ import annotations

import json
import os
from typing import Generator

import pytest


class Narrowing:
    """Their paths replace the suite's. Their -k and -m hold together with the suite's."""

    def __init__(self, parser: pytest.Parser) -> None:
        self._parser = parser
        self._arguments: list[str] = json.loads(os.environ.pop("MUSTER_NARROWING", "[]"))
        self._suites: list[str] = []

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, args: list[str]) -> Generator[None, None, None]:
        self._suites = list(args)
        args += self._arguments
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        if not self._arguments:
            return
        suites = self._parser.parse_known_args(self._suites)
        given = self._parser.parse_known_args(self._arguments)
        if given.file_or_dir:
            config.args = config.option.file_or_dir = given.file_or_dir
        for dest in ("keyword", "markexpr"):
            if getattr(suites, dest) and getattr(given, dest):
                both = f"({getattr(suites, dest)}) and ({getattr(given, dest)})"
                setattr(config.option, dest, both)
