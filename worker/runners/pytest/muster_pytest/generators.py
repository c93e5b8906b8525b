"""Gives a forked runner the random numbers that a new process would have."""

from __future__ import annotations

import random
import sys
from typing import Any, Callable

from .own_acts import OwnActs, is_by_suite

# torch seeds itself with 64 bits, and people choose small numbers.
_CHOSEN_SEEDS = 2**32


def _numpy() -> Any:
    return sys.modules.get("numpy.random")


def _torch() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


def _numpy_state() -> bytes | None:
    """None if nobody has seeded it."""
    state = getattr(getattr(_numpy(), "get_state", None), "__self__", None)
    # The generator drops the seed that it drew itself when it is given another.
    if state is None or getattr(getattr(state, "_bit_generator", None), "_seed_seq", None):
        return None
    return bytes(_numpy().get_state()[1])


def _torch_seed() -> int | None:
    """None if nobody has seeded it."""
    seed = _CHOSEN_SEEDS if _torch() is None else _torch().initial_seed()
    return seed if seed < _CHOSEN_SEEDS else None


def reseed(numpy: bool = True, torch: bool = True) -> None:
    """Or every runner would draw the same numbers. Python sees to its own `random`."""
    if numpy and hasattr(_numpy(), "seed"):
        _numpy().seed()
    if torch and _torch() is not None:
        _torch().seed()


class Generators:
    """One that the suite has seeded keeps its state across the fork. The others start afresh."""

    def __init__(self) -> None:
        self._python_seeded = False
        self._preloaded: tuple[object, object] = (None, None)

    def _note_seed(self, a: object = None, *_: Any, **__: Any) -> bool:
        self._python_seeded = a is not None
        return False

    def _draws_own(self, *_: Any) -> bool:
        return not self._python_seeded and is_by_suite()

    def watch(self, acts: OwnActs) -> None:
        """Seeds from before this call, which `preload` has set, do not count."""
        self._preloaded = (_numpy_state(), _torch_seed())
        shared = getattr(random.randint, "__self__", None)
        if shared is not None:  # Its other methods, such as randint and choice, call these.
            acts.wrap(shared, "getrandbits", self._draws_own)
            acts.wrap(shared, "random", self._draws_own)
        acts.wrap(random, "seed", self._note_seed)
        acts.wrap(random, "setstate", self._note_seed)

    def save(self) -> Callable[[], None]:
        """For just before the fork. Each runner calls what it returns."""
        state = random.getstate()
        numpy_kept = _numpy_state() not in (None, self._preloaded[0])
        torch_kept = _torch_seed() not in (None, self._preloaded[1])

        def restore() -> None:
            reseed(numpy=not numpy_kept, torch=not torch_kept)
            if self._python_seeded:
                random.setstate(state)

        return restore
