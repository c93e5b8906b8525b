"""Times our GPU kernels beside PyTorch's, whose fp8 matmul is cuBLASLt's or hipBLASLt's."""

from __future__ import annotations

import dataclasses
import statistics
from functools import partial
from typing import Callable, Iterator

import kernel_contests
import torch
from kernel_contests import Contest
from kernel_module import Module
from kernel_onednn import OneDnn
from kernel_report import make_parser, report

CALLS = 20
ROUNDS = 15


Task = Callable[[], object]


def capture(*tasks: Task) -> torch.cuda.CUDAGraph:
    """A graph leaves the host out of the time, which Python would otherwise dominate."""
    for task in tasks:
        task()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        for task in tasks * CALLS:
            task()
    return graph


def seconds_of(graph: torch.cuda.CUDAGraph) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / CALLS


def race(contest: Contest) -> tuple[float, dict[str, float], float | None]:
    """Each side's median, in turns. The peak is a copy that moves as many bytes.

    Weights would stay in the cache, so each call follows a read of more than any cache holds, whose
    own time is taken off.
    """
    source = torch.ones((contest.bytes_in + contest.bytes_out) // 2, dtype=torch.uint8)
    evict: Task = torch.ones(1 << 27).sum
    tasks: list[Task] = [contest.ours, partial(torch.empty_like(source).copy_, source)]
    graphs = [capture(evict), *(capture(evict, task) for task in tasks + [*contest.peers.values()])]
    rounds = [[seconds_of(graph) for graph in graphs] for _ in range(ROUNDS)]
    eviction, *totals = map(statistics.median, zip(*rounds))
    ours, peak, *peers = (total - eviction for total in totals)
    bound_by_memory = contest.products <= 32 * contest.bytes_in
    return ours, dict(zip(contest.peers, peers)), peak if bound_by_memory else None


def contests(module: Module) -> Iterator[Contest]:
    yield from kernel_contests.w4a16_matmuls(module, (1, 4, 16, 256))
    yield from kernel_contests.w4a8_matmuls(module, (1, 16, 256))
    yield from kernel_contests.casts(module, OneDnn(), rows=32768)  # More than any L2 holds.
    yield from kernel_contests.quantizers(module)
    if not torch.version.hip and torch.cuda.get_device_capability() < (8, 9):
        print("PyTorch has no fp8 matmul on this GPU")
        return
    name = "e4m3fnuz" if torch.version.hip else "e4m3fn"
    for backend in module.backends:
        module.backend = backend
        for contest in kernel_contests.fp8_matmuls(module, (4096,), name, "bf16"):
            yield dataclasses.replace(contest, kernel=f"{contest.kernel}/{backend}")


def main() -> None:
    options = make_parser("bench/gpu", __doc__).parse_args()
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        module = Module(options.module, stream.cuda_stream)
        print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}")
        report(contests(module), race, options)


if __name__ == "__main__":
    main()
