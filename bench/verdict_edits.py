"""The faults that bench/verdicts plants, each as a statement at the start of a function."""

from __future__ import annotations

import ast
from typing import NamedTuple


class Fault(NamedTuple):
    kind: str
    first: str
    # Each of these changes the exception, the failing line or a stable value.
    seconds: tuple[str, ...]


def _with(kind: str, code: str, first: tuple[str, ...], *seconds: tuple[str, ...]) -> Fault:
    return Fault(kind, code.format(*first), tuple(code.format(*one) for one in seconds))


# Two ranks race to fail, and the report names whichever is seen first.
RANKS = """\
import random, time

def work(rank, error, size):
    time.sleep(random.random() / 20)
    raise error(f"rank {rank} expected {size} shards")

def chat(rank, size):
    for step in ("loads", "reduces", "saves"):
        time.sleep(random.random() / 100)
        print(f"rank {rank} {step} {size}\\n", end="", flush=True)

if __name__ == "__main__":
    import multiprocessing, sys
    ranks = [multiprocessing.Process(target=chat, args=(rank, sys.argv[1])) for rank in (0, 1)]
    [rank.start() for rank in ranks]
    [rank.join() for rank in ranks]
    sys.exit(int(sys.argv[2]))
"""

FAULTS = (
    _with("a stable value", "_n = {}; assert _n == 1, _n", ("2",), ("3",), ("2.5",)),
    _with(
        "a stable value",
        "import torch; torch.ones({}) {} torch.ones(4)",
        ("3", "+"),
        ("5", "+"),
        ("3", "@"),
    ),
    _with(
        "random inputs",
        "import torch; _x = torch.randn({}); torch.testing.assert_close(_x, _x.{}().float())",
        ("64", "half"),
        ("32", "half"),
        ("64", "bfloat16"),
    ),
    _with(
        "random inputs",
        "import numpy; _x = numpy.random.randn({}); "
        "numpy.testing.assert_allclose(_x, _x.astype('f2'), rtol={})",
        ("40", "1e-7"),
        ("30", "1e-7"),
        ("40", "1e-8"),
    ),
    _with(
        "random inputs",
        "import torch, planted_checks; planted_checks.{}(torch.randn(5, 7), {})",
        ("close", "0.001"),
        ("close", "0.002"),
        ("small", "0.001"),
    ),
    _with(
        "several processes",
        "import torch.multiprocessing as _mp, planted_ranks; "
        "_mp.start_processes(planted_ranks.work, ({}, {}), 2, start_method='fork')",
        ("ValueError", "4"),
        ("ValueError", "8"),
        ("KeyError", "4"),
    ),
    _with(
        "several processes",
        "import subprocess, sys; "
        "subprocess.run([sys.executable, 'planted_ranks.py', '{}', '{}'], check=True)",
        ("4", "1"),
        ("8", "1"),
        ("4", "2"),
    ),
    _with("a crash", "import ctypes, os; {}", ("ctypes.string_at(0)",), ("os.abort()",)),
    _with(
        "a hang",
        "import threading, time; {}",
        ("time.sleep(1000)",),
        ("threading.Event().wait()",),
    ),
    _with(
        "an import error",
        "from torch import {}",
        ("float4_e9m9",),
        ("float4_e8m8",),
    ),
    # The first test to come here breaks the later ones.
    _with(
        "pollution",
        "import os, sys; _test = os.environ.get('PYTEST_CURRENT_TEST'); "
        "assert sys.__dict__.setdefault('owner', _test) == _test, 'it is at {}'",
        ("2",),
        ("3",),
    ),
)

# pytest explains these assertions at length, with the tensors' values.
CHECKS = """\
import torch

def close(x, tolerance):
    assert torch.allclose(x, x + torch.randn_like(x), atol=tolerance)

def small(x, tolerance):
    assert x.abs().max().item() < tolerance
"""


def plant(source: str, line: int, statement: str) -> str:
    """Puts the statement first in the function that begins at that line, or with 0 last of all."""
    if line == 0:
        return f"{source}\n{statement}\n"
    (first,) = (
        node.body[0]
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.FunctionDef)
        and line == min([node.lineno, *(one.lineno for one in node.decorator_list)])
    )
    lines = source.splitlines(keepends=True)
    lines.insert(first.lineno - 1, " " * first.col_offset + statement + "\n")
    return "".join(lines)
