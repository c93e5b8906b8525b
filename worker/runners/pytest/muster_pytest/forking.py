"""Imports a suite's `preload` once, and forks a runner whenever the worker asks.

Each runner's parent then becomes a supervisor, by executing muster. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import array
import contextlib
import importlib
import os
import signal
import socket
import sys
import threading
from typing import Any

from . import observed
from .preloading import Preloading

_VARIABLES = ("MUSTER_COMMAND_FD", "MUSTER_EVENT_FD", "MUSTER_OFFER_FD")


def _preload(name: str) -> None:
    threads = threading.active_count()
    importlib.import_module(name)
    cuda: Any = getattr(sys.modules.get("torch"), "cuda", None)
    if hasattr(cuda, "is_initialized") and cuda.is_initialized():
        sys.exit(f"{name} cannot be preloaded: importing it makes a GPU context")
    if threading.active_count() > threads:
        sys.exit(f"{name} cannot be preloaded: importing it starts a thread")


def _reseed() -> None:
    """Or every runner would draw the same numbers. Python sees to its own `random`."""
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    generator: Any = getattr(sys.modules.get("torch"), "default_generator", None)
    if generator is not None:
        generator.seed()


def _become_runner(first: int, control: int, output: int, *protocol: int) -> None:
    os.setpgid(0, 0)
    for number in (1, 2):
        os.dup2(output, number)
    for number, (variable, descriptor) in enumerate(zip(_VARIABLES, protocol), first):
        os.environ[variable] = str(os.dup2(descriptor, number))
    for descriptor in (control, output, *protocol):
        os.close(descriptor)
    _reseed()


def _become_supervisor(runner: int, program: int, control: int) -> None:
    try:
        observed.tell("hush")
        with contextlib.suppress(OSError):  # The runner may have done so, and ended.
            os.setpgid(runner, runner)
        os.dup2(control, 0)
        os.closerange(3, program)
        os.closerange(program + 1, os.sysconf("SC_OPEN_MAX"))
        # The suite's LD_LIBRARY_PATH and LD_PRELOAD are not for muster.
        os.execve(program, ["muster", "adopt-runner", str(runner)], {})
    finally:
        os.kill(runner, signal.SIGKILL)
        os._exit(1)


def _reap(pid: int) -> bool:
    """Returns whether that child has ended."""
    return os.waitpid(pid, os.WNOHANG)[0] != 0


def _answer(worker: socket.socket) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    worker.send(b".")


def serve(scratch: str) -> Preloading:
    """Returns in each runner."""
    first = int(os.environ.pop("MUSTER_FORK_FD"))
    worker = socket.socket(fileno=first)
    for name in os.environ.pop("MUSTER_PRELOAD").split():
        _preload(name)
    preloading = Preloading(scratch)
    _answer(worker)
    supervisors: list[int] = []
    while True:
        request, rights, _, _ = worker.recvmsg(1, socket.CMSG_SPACE(32))
        if not rights:
            if request != b"+" or not preloading.take():
                os._exit(0)
            _answer(worker)
            continue
        descriptors = array.array("i", rights[0][2])
        supervisor = os.fork()
        if supervisor == 0:
            worker.detach()
            runner = os.fork()
            if runner != 0:
                _become_supervisor(runner, first + 1, descriptors[0])
            _become_runner(first, *descriptors)
            return preloading
        for descriptor in descriptors:
            os.close(descriptor)
        # Several live at once, if they are the ranks of a group.
        supervisors = [pid for pid in (*supervisors, supervisor) if not _reap(pid)]
