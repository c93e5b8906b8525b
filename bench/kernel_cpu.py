"""Times our CPU kernels and their peers in turn, cold, and gives the fastest's time over ours."""

from __future__ import annotations

import argparse
import ctypes
import itertools
import math
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Callable

import kernel_block_contests
import kernel_contests
import kernel_model_contests
import kernel_onnx
import torch
from kernel_contests import Contest
from kernel_ggml import Ggml
from kernel_isa import require_avx2
from kernel_module import Module
from kernel_onednn import OneDnn
from kernel_report import make_parser, report

THREADS = 2
LEAST_ROUNDS = 3
# A peer that takes so many times as long as another gets no further turn.
HOPELESS = 2
# Threads that spin after their work have stopped by then.
REST_SECONDS = 0.003

Task = Callable[[], object]


def mover(module: Module, bytes_in: int, bytes_out: int) -> Callable[[bool], None]:
    """It reads so many bytes and writes so many, through the caches or past them."""
    source, target = (torch.ones(n, dtype=torch.uint8) for n in (bytes_in, bytes_out))

    def move(stream: bool) -> None:
        words = (THREADS, source.data_ptr(), len(source), target.data_ptr(), len(target), stream)
        module.library.muster_move(*map(ctypes.c_int64, words))

    return move


def last_cache_bytes() -> int:
    names = ("LEVEL3_CACHE_SIZE", "LEVEL2_CACHE_SIZE")
    return max(int(subprocess.check_output(["getconf", name]).strip() or 0) for name in names)


def time_cold(evict: Task, task: Task) -> float:
    evict()
    rested = time.perf_counter() + REST_SECONDS
    while (start := time.perf_counter()) < rested:
        pass
    task()
    return time.perf_counter() - start


def race(
    module: Module, evict: Task, seconds: float, contest: Contest
) -> tuple[float, dict[str, float], float | None]:
    """Each side's least time. Taking turns exposes all to the same noise."""
    tasks: dict[str | bool, Task] = {"": contest.ours}
    tasks.update(contest.peers.items())
    if contest.products <= 2 * contest.bytes_in:  # Then memory should be what limits it.
        move = mover(module, contest.bytes_in, contest.bytes_out)
        tasks.update({stream: partial(move, stream) for stream in (False, True)})
    least = dict.fromkeys(tasks, math.inf)
    deadline = time.perf_counter() + seconds
    for rounds in itertools.count():
        if rounds >= LEAST_ROUNDS and time.perf_counter() > deadline:
            break
        fastest = min(least[name] for name in contest.peers)
        for name, task in tasks.items():
            if name not in contest.peers or least[name] <= HOPELESS * fastest:
                least[name] = min(least[name], time_cold(evict, task))
    moved = min(least[False], least[True]) if True in least else None
    return least[""], {name: least[name] for name in contest.peers}, moved


def main() -> None:
    parser = make_parser("bench/kernels", __doc__)
    parser.add_argument("--onednn", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--ggml", type=Path, metavar="FOLDER", help="a tuned build of ggml")
    parser.add_argument("--avx2", action="store_true", help="hold every side to AVX2")
    parser.add_argument("--seconds", type=float, default=1, help="time for each row (default 1)")
    options = parser.parse_args()

    torch.set_num_threads(THREADS)
    torch.manual_seed(0)
    module, onednn = Module(options.module, THREADS), OneDnn(options.onednn)
    ggml = options.ggml and Ggml(options.ggml, THREADS, options.avx2)
    has_onnx = not options.avx2 or "avx512" not in Path("/proc/cpuinfo").read_text()
    if options.avx2:
        print(require_avx2())
        module.backend = f"avx2-{THREADS}t"
    print(
        f"{module.backend}; PyTorch {torch.__version__}; oneDNN {onednn.version}; ONNX Runtime",
        f"{kernel_onnx.VERSION};" if has_onnx else "is left out, as it cannot be held to AVX2;",
        f"ggml {ggml.version}" if ggml else "no ggml",
    )
    sides = kernel_model_contests.Sides(module, THREADS, onednn, ggml, has_onnx)
    contests = itertools.chain(
        kernel_model_contests.matmuls(sides, options.only),
        kernel_contests.casts(module, onednn, rows=4096),
        kernel_contests.quantizers(module),
        kernel_block_contests.quantizers(module),
    )
    evict = partial(mover(module, 4 * last_cache_bytes(), 0), False)
    report(contests, partial(race, module, evict, options.seconds), options)


if __name__ == "__main__":
    main()
