"""What a controller knows that bears on the reuse of results."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from typing import Any

import pytest

from .internals import Internals

# By the options' `dest`. pytest's cache is no input.
_FROM_CACHE = {"lf": "--lf", "failedfirst": "--ff", "newfirst": "--nf"}
# A seed that was drawn is no input. Nor is a port: a node that uses it has talked to a stranger.
# The token is pytest-rerunfailures' for its port.
_CHANCE = re.compile(r"seed|(^|_)port$|^statusdb_token$")


def facts_of(
    config: pytest.Config, workerinput: dict[str, Any], variables: dict[str, str | None]
) -> dict[str, str]:
    """Digests of what it gives to a node."""
    values = {key: value for key, value in workerinput.items() if not _CHANCE.search(str(key))}
    values.update({f"${name}": value for name, value in variables.items()})
    texts = {str(key): ascii(value) for key, value in values.items()}
    return {
        name: hashlib.sha256(text.replace(str(config.rootpath), "").encode()).hexdigest()[:32]
        for name, text in texts.items()
    }


def obstacle_to_reuse(config: pytest.Config, internals: Internals) -> str:
    """Why no result of this session can be reused; empty if there is no such reason."""
    current = getattr(getattr(sys.modules.get("coverage"), "Coverage", None), "current", None)
    measures = callable(current) and current() is not None
    if measures or internals.coverage(config) is not None or "COVERAGE_PROCESS_START" in os.environ:
        return "it measures coverage"
    for dest, option in _FROM_CACHE.items():
        if getattr(config.option, dest, False):
            return f"{option} goes by the last run"
    return ""
