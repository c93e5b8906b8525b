"""Carries plain data between processes, which may be on other workers."""

from __future__ import annotations

import os
from marshal import dumps, loads
from typing import Any, Callable

from .text import masked

# Every Python 3 reads this version of marshal's format.
_FORMAT = 4
# On a fleet each worker has its own copy of the tree. Paths travel as the client has them.
OWN_ROOT = os.environ.get("MUSTER_ROOT", "")
CLIENT_ROOT = os.environ.get("MUSTER_CLIENT_ROOT", "") if OWN_ROOT else ""


def _plain(value: Any, change: Callable[[str], str]) -> Any:
    """Made of built-in types alone, with each text changed. Any other object becomes its text."""
    if isinstance(value, dict):
        return {_plain(key, change): _plain(each, change) for key, each in value.items()}
    for container in (list, tuple, set, frozenset):
        if isinstance(value, container):
            return container(_plain(each, change) for each in value)
    scalar: Any
    for scalar in (bool, int, float, complex, bytes):
        if isinstance(value, scalar):
            return scalar(value)
    return None if value is None else change(str(value))


def _outward(text: str) -> str:
    return masked(text.replace(OWN_ROOT, CLIENT_ROOT))


def pack(value: Any) -> bytes:
    try:
        data = dumps(value, _FORMAT)
        text = data.decode("utf-8", "replace")
        if _outward(text) == text:
            return data
    except ValueError:
        pass
    return dumps(_plain(value, _outward), _FORMAT)


def unpack(data: bytes) -> Any:
    """With the client's paths."""
    return loads(data)


def local(value: Any) -> Any:
    """With this worker's paths."""
    return _plain(value, lambda text: text.replace(CLIENT_ROOT, OWN_ROOT)) if OWN_ROOT else value
