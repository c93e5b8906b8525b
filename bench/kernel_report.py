"""The options and the rows that the CPU's and the GPU's benchmarks share."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Callable, Iterable

from kernel_contests import Contest

# Gives the seconds of ours, of each peer, and of the machine at its peak if that is known.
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
        f"{'kernel':<30}{'shape':>15}{'ours, ms':>10}{'peer, ms':>10}{'ratio':>8}{'peak':>6}  peer"
    )
    rows = []
    for contest in contests:
        if options.only not in f"{contest.kernel} {contest.shape}":
            continue
        contest.check_agreement()
        ours, peers, peak = race(contest)
        peer = min(peers, key=peers.__getitem__)
        ratio, share = peers[peer] / ours, peak and peak / ours
        print(
            f"{contest.kernel:<30}{contest.shape:>15}{ours * 1e3:>10.4f}{peers[peer] * 1e3:>10.4f}"
            f"{ratio:>8.2f}{format(share, '.0%') if share else '':>6}  {peer}",
            flush=True,
        )
        names = {"kernel": contest.kernel, "shape": contest.shape, "peer": peer}
        rows.append({**names, "ratio": ratio, "seconds": ours, "share_of_peak": share})
    if not rows:
        sys.exit(f'no row matches "{options.only}"')
    if options.json:
        options.json.write_text(json.dumps(rows, indent=2) + "\n")
