"""Measures muster beside pytest, pytest-xdist and CTest, and under load."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

from fleet_load import growth, load
from fleet_loop import queries, suggest, waiting
from fleet_overhead import gtest, many, one
from fleet_real import eighth_slot, failed_first, real, torch
from fleet_tail import tail, tail_shapes
from racing import Row, Setting

PARTS = {
    part.__name__: part
    for part in [many, one, gtest, tail, tail_shapes, real, eighth_slot, torch, failed_first]
    + [load, growth, waiting, queries, suggest]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--muster", required=True)
    parser.add_argument("--python", default=sys.executable, help="one with pytest and xdist")
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument(
        "--suite",
        action="append",
        default=[],
        type=shlex.split,
        metavar="'FOLDER ARGUMENT...'",
        help="a pytest suite for `real`, in place of Debian's, and for `eighth_slot`",
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        setting = Setting(
            options.muster, options.python, Path(scratch), max(options.rounds, 1), options.suite
        )
        for name in options.only or PARTS:
            for row in PARTS[name](setting):
                print("  ".join(f"{name}={value}" for name, value in row.items()), flush=True)
                rows.append(row)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
