"""Times our CPU kernels, PyTorch's and oneDNN's in turn, and gives the fastest's time over ours."""

from __future__ import annotations

import argparse
import ctypes
import itertools
import math
import time
from functools import partial
from typing import Callable

import kernel_block_contests
import kernel_contests
import torch
from kernel_contests import Contest
from kernel_isa import require_avx2
from kernel_module import Module
from kernel_onednn import OneDnn
from kernel_report import make_parser, report

THREADS = 2
ROWS = (1, 16, 256)
LEAST_ROUNDS = 5
TURN_SECONDS = 0.02

Task = Callable[[], object]


def best_of_turn(task: Task) -> float:
    """A quick kernel runs many times in its turn, so all sides are timed with warm caches."""
    best = math.inf
    deadline = time.perf_counter() + TURN_SECONDS
    for count in itertools.count():
        start = time.perf_counter()
        if start > deadline and (count > 1 or best > TURN_SECONDS):
            break
        task()
        best = min(best, time.perf_counter() - start)
    return best


def bare_loops(module: Module, contest: Contest) -> list[Task]:
    """One makes only the kernel's products; two move only its bytes, through the caches or past."""
    at_once = 8 if "avx512" not in module.backend else 64 if "w4a8" in contest.kernel else 32
    numbers = map(ctypes.c_int64, (THREADS, at_once, contest.products))
    multiply = partial(module.library.muster_multiply, *numbers) if contest.products else int
    source, target = (
        torch.ones(n, dtype=torch.uint8) for n in (contest.bytes_in, contest.bytes_out)
    )

    def move(stream: bool) -> None:
        words = (THREADS, source.data_ptr(), len(source), target.data_ptr(), len(target), stream)
        module.library.muster_move(*map(ctypes.c_int64, words))

    return [multiply, partial(move, False), partial(move, True)]


def race(module: Module, seconds: float, contest: Contest) -> tuple[float, dict[str, float], float]:
    """Each side's least time. Taking turns exposes all to the same noise."""
    tasks = [contest.ours, *bare_loops(module, contest), *contest.peers.values()]
    least = [math.inf] * len(tasks)
    deadline = time.perf_counter() + seconds
    for rounds in itertools.count():
        if rounds >= LEAST_ROUNDS and time.perf_counter() > deadline:
            break
        least = [min(best, best_of_turn(task)) for best, task in zip(least, tasks)]
    ours, multiply, cached, streamed, *peers = least
    return ours, dict(zip(contest.peers, peers)), max(multiply, min(cached, streamed))


def main() -> None:
    parser = make_parser("bench/kernels", __doc__)
    parser.add_argument("--onednn", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--avx2", action="store_true", help="hold every side to AVX2")
    parser.add_argument("--seconds", type=float, default=2, help="time for each row (default 2)")
    options = parser.parse_args()

    torch.set_num_threads(THREADS)
    torch.manual_seed(0)
    module, onednn = Module(options.module, THREADS), OneDnn(options.onednn)
    if options.avx2:
        print(require_avx2())
        module.backend = f"avx2-{THREADS}t"
    print(f"{module.backend}; PyTorch {torch.__version__}; oneDNN {onednn.version}")
    contests = itertools.chain(
        kernel_contests.fp8_matmuls(module, onednn, ROWS, "e4m3fn", "f32"),
        kernel_contests.w4a16_matmuls(module, onednn, ROWS),
        kernel_contests.w4a8_matmuls(module, onednn, ROWS),
        kernel_contests.casts(module, onednn, rows=4096),
        kernel_contests.quantizers(module),
        kernel_block_contests.matmuls(module, ROWS),
        kernel_block_contests.quantizers(module),
    )
    report(contests, partial(race, module, options.seconds), options)


if __name__ == "__main__":
    main()
