"""Gives all processes of a leg the random seeds that its first one drew."""

from __future__ import annotations

import json
import os
import re
import secrets
from typing import Generator

import pytest


class Seeds:
    """A seed is a whole number in an option that has "seed" in its name."""

    def __init__(self, parser: pytest.Parser) -> None:
        self._parser = parser
        self._arguments: list[str] = []
        # Those that stand in for the leg's, during one test.
        self.redrawn: dict[str, str] = {}
        self._found: dict[str, str] | None = None
        with open(os.environ.pop("MUSTER_SEEDS"), encoding="utf-8") as file:
            self._known: dict[str, str] = json.load(file)

    def _parsed(self, name: str, text: str) -> tuple[str, object]:
        dest = name.lstrip("-").replace("-", "_")
        try:
            return dest, getattr(self._parser.parse_known_args([f"{name}={text}"]), dest, None)
        except pytest.UsageError:
            return dest, None

    def use(self, config: pytest.Config, seeds: dict[str, str]) -> None:
        for name, text in seeds.items():
            dest, value = self._parsed(name, text)
            if value is not None:
                setattr(config.option, dest, value)

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        self.use(config, self._known)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, args: list[str]) -> Generator[None, None, None]:
        yield
        self._arguments = list(args)

    def redraw(self, config: pytest.Config) -> None:
        """Until `restore`. A seed that the command or the configuration fixes stays as it is."""
        drawn = [name for name, seed in self.of(config).items() if not self._is_fixed(name, seed)]
        self.redrawn = {name: str(secrets.randbits(31)) for name in drawn}
        self.use(config, self.redrawn)

    def restore(self, config: pytest.Config) -> None:
        if self.redrawn:
            self.use(config, self.of(config))
            self.redrawn = {}

    def adopt(self, config: pytest.Config, seeds: dict[str, str]) -> None:
        """Puts another rank's in the place of those that this process drew."""
        self.use(config, seeds)
        self._found = None

    def _is_fixed(self, name: str, seed: str) -> bool:
        dest = name.lstrip("-").replace("-", "_")
        return str(getattr(self._parser.parse_known_args(self._arguments), dest, None)) == seed

    def of(self, config: pytest.Config) -> dict[str, str]:
        """By the option that sets each. For after plugins have been configured."""
        if self._found is None:
            self._found = {}
            options = vars(config.option)
            # pytest-random-order marks what it chose itself, and draws a seed even when it is off.
            shuffles = options.get("random_order_enabled") or not str(
                options.get("random_order_bucket")
            ).startswith("default:")
            for dest, value in options.items():
                text = str(value).replace("default:", "") if shuffles else str(value)
                name = "--" + dest.replace("_", "-")
                is_seed = "seed" in dest and re.fullmatch(r"-?\d{1,40}", text)
                if is_seed and str(self._parsed(name, text)[1]) == text:
                    self._found[name] = text
        return self._found
