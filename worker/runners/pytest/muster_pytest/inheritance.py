"""What a forked runner gets from its parent besides its memory."""

from __future__ import annotations

import contextlib
import fcntl
import inspect
import os
import shutil
import stat
import tempfile
import traceback
from typing import Iterator

_DEVICES = {"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"}


def _descriptors() -> Iterator[tuple[int, os.stat_result]]:
    for number in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # That of the listing itself is gone.
            yield number, os.fstat(number)


def fork_in_vain() -> None:
    child = os.fork()
    if child == 0:
        os._exit(0)
    os.waitpid(child, 0)


def may_hold_fork_lock() -> bool:
    """These packages take a lock for a fork, and reset it in the child."""
    frames = traceback.walk_stack(inspect.currentframe())
    callers = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    return any(name.split(".")[0] in ("concurrent", "logging") for name in callers)


def _has_threads() -> bool:
    if len(os.listdir("/proc/self/task")) == 1:
        return False
    # Some libraries, such as OpenBLAS, stop theirs for a fork, and start them again when needed.
    fork_in_vain()
    return len(os.listdir("/proc/self/task")) > 1


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _shares_memory() -> bool:
    with open("/proc/self/maps", "rb") as maps:
        return b" rw-s " in maps.read()


def _copy(number: int) -> int:
    with tempfile.TemporaryFile(buffering=0) as copy, open(f"/proc/self/fd/{number}", "rb") as old:
        shutil.copyfileobj(old, copy)
        fcntl.fcntl(copy, fcntl.F_SETFL, fcntl.fcntl(number, fcntl.F_GETFL))
        return os.dup(copy.fileno())


class Inheritance:
    """Runners must not share a connection, a GPU, memory that they write, or a place in a file."""

    def __init__(self, first_of_worker: int) -> None:
        self._workers = range(first_of_worker, first_of_worker + 3)
        self._output = os.fstat(1)
        self._open: dict[int, os.stat_result] = {}

    def _can_be_split(self, number: int, facts: os.stat_result) -> bool:
        if stat.S_ISREG(facts.st_mode):
            both_ways = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDWR
            return facts.st_nlink == 0 or not both_ways  # Or else it is a database, perhaps.
        return (
            stat.S_ISDIR(facts.st_mode)
            or os.path.samestat(facts, self._output)
            or os.readlink(f"/proc/self/fd/{number}") in _DEVICES
        )

    def has_obstacle(self, thorough: bool) -> bool:
        """To be `thorough` takes a few milliseconds."""
        self._open = {n: facts for n, facts in _descriptors() if n not in self._workers}
        splits = all(self._can_be_split(*entry) for entry in self._open.items())
        return not splits or _has_children() or _has_threads() or (thorough and _shares_memory())

    def make_own(self, output: int) -> None:
        """In a runner, for the descriptors that `has_obstacle` saw last."""
        copies: dict[tuple[int, int], int] = {}  # Of files with no name, such as pytest's capture.
        for number, facts in self._open.items():
            inheritable = os.get_inheritable(number)
            if os.path.samestat(facts, self._output):
                os.dup2(output, number, inheritable)
            if not stat.S_ISREG(facts.st_mode) and not stat.S_ISDIR(facts.st_mode):
                continue
            file = (facts.st_dev, facts.st_ino)
            if file in copies:
                own = os.dup(copies[file])
            elif facts.st_nlink == 0 and stat.S_ISREG(facts.st_mode):
                own, copies[file] = _copy(number), number
            else:
                flags = fcntl.fcntl(number, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
                own = os.open(f"/proc/self/fd/{number}", flags)
            os.lseek(own, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
            os.dup2(own, number, inheritable)
            os.close(own)
