"""Forks a runner whenever the worker asks, from a parent that has done their imports.

Each runner's parent then becomes a supervisor, by executing muster.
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
from typing import Any, Callable

from . import observed
from .generators import reseed
from .preloading import Preloading

_VARIABLES = ("MUSTER_COMMAND_FD", "MUSTER_EVENT_FD", "MUSTER_OFFER_FD")


def preload(name: str) -> None:
    threads = threading.active_count()
    importlib.import_module(name)
    cuda: Any = getattr(sys.modules.get("torch"), "cuda", None)
    if hasattr(cuda, "is_initialized") and cuda.is_initialized():
        sys.exit(f"{name} cannot be preloaded: importing it makes a GPU context")
    if threading.active_count() > threads:
        sys.exit(f"{name} cannot be preloaded: importing it starts a thread")


def take_protocol(first: int, output: int, protocol: list[int]) -> None:
    """Gives a forked runner's descriptors the numbers that a new process's have."""
    for number, (variable, descriptor) in enumerate(zip(_VARIABLES, protocol), first):
        os.environ[variable] = str(os.dup2(descriptor, number))
    for descriptor in (output, *protocol):
        os.close(descriptor)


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
    with contextlib.suppress(ChildProcessError):  # The suite may have SIGCHLD ignored.
        return os.waitpid(pid, os.WNOHANG)[0] != 0
    return True


def _answer(worker: socket.socket) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    worker.send(b".")


def fork_runners(worker: socket.socket, import_more: Callable[[], bool]) -> list[int]:
    """Returns in each runner, with its output and then the descriptors of the line protocol."""
    program = worker.fileno() + 1
    supervisors: list[int] = []
    while True:
        request, rights, _, _ = worker.recvmsg(1, socket.CMSG_SPACE(32))
        if not rights:
            if request != b"+" or not import_more():
                os._exit(0)
            _answer(worker)
            continue
        control, *descriptors = array.array("i", rights[0][2])
        supervisor = os.fork()
        if supervisor == 0:
            worker.detach()
            runner = os.fork()
            if runner != 0:
                _become_supervisor(runner, program, control)
            os.setpgid(0, 0)
            os.close(control)
            return descriptors
        for descriptor in (control, *descriptors):
            os.close(descriptor)
        supervisors = [pid for pid in (*supervisors, supervisor) if not _reap(pid)]


def serve(scratch: str) -> Preloading:
    """For the parent of one slot's runners, which has loaded no conftest.py. Returns in each."""
    first = int(os.environ.pop("MUSTER_FORK_FD"))
    worker = socket.socket(fileno=first)
    for name in os.environ.pop("MUSTER_PRELOAD").split():
        preload(name)
    preloading = Preloading(scratch)
    _answer(worker)
    output, *protocol = fork_runners(worker, preloading.take)
    for number in (1, 2):
        os.dup2(output, number)
    take_protocol(first, output, protocol)
    reseed()
    return preloading
