"""The options and the rows that the CPU's and the GPU's benchmarks share."""

from __future__ import annotations

import argparse
import json
import statistics
import sys
from pathlib import Path
from typing import Callable, Iterable

from kernel_contests import Contest

# Gives the seconds of ours, of each peer, and of only moving the bytes if that is what limits it.
Race = Callable[[Contest], "tuple[float, dict[str, float], float | None]"]


def make_parser(program: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=program, description=description)
    parser.add_argument("--module", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows to FILE")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help='rows with TEXT in "KERNEL SHAPE"'
    )
    return parser


def report(contests: Iterable[Contest], race: Race, options: argparse.Namespace) -> None:
    print(
        f"{'kernel':<30}{'shape':>15}{'ours, ms':>10}{'peer, ms':>10}{'ratio':>8}{'copy':>6}  peer"
    )
    rows, matmuls = [], []
    for contest in contests:
        if options.only not in f"{contest.kernel} {contest.shape}":
            continue
        contest.check_agreement()
        ours, peers, peak = race(contest)
        peer = min(peers, key=peers.__getitem__)
        ratio, share = peers[peer] / ours, peak and peak / ours
        ours /= contest.layers
        print(
            f"{contest.kernel:<30}{contest.shape:>15}{ours * 1e3:>10.4f}{ratio * ours * 1e3:>10.4f}"
            f"{ratio:>8.2f}{format(share, '.0%') if share else '':>6}  {peer}",
            flush=True,
        )
        if contest.products:
            matmuls.append(ratio)
        names = {"kernel": contest.kernel, "shape": contest.shape, "peer": peer}
        rows.append({**names, "ratio": ratio, "seconds": ours, "share_of_peak": share})
    if not rows:
        sys.exit(f'no row matches "{options.only}"')
    if matmuls:
        mean = statistics.geometric_mean(matmuls)
        print(f"Matmuls: {mean:.2f} in the geometric mean, and {min(matmuls):.2f} at least")
    if options.json:
        options.json.write_text(json.dumps(rows, indent=2) + "\n")
