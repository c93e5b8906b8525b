"""Measures what --reuse saves, costs and misses. The pytest command comes last, after `--`.

It runs in a clone of the repository, so the project must be imported from there.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from reuse_costs import size, speed
from reuse_replay import replay
from reuse_runs import NoResult, Project
from reuse_trials import Trials


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--muster", required=True, type=Path)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        one = commands.add_parser(name, help=purpose, description=purpose)
        one.add_argument("-j", "--jobs", default="2", help="muster's slots")
        one.add_argument("--preload", action="append", default=[], metavar="MODULE")
        one.set_defaults(work=None)
        if name != "size":
            one.add_argument("repository", type=Path)
            one.add_argument("revision", help="such as A..B" if name == "replay" else "a commit")
        if name in ("replay", "edits"):
            one.add_argument("--testmon", action="store_true", help="measure that, not muster")
        one.add_argument("pytest", nargs="+", help="the command")
        return one

    one = command("replay", "the test time saved over a range of first-parent commits")
    one.add_argument("--work", type=Path, help="keep the rows here, and go on from those it has")
    one = command("edits", "whether a test is reused though an edit has changed its outcome")
    one.add_argument("--sources", type=Path, required=True, help="the project's folder of code")
    one.add_argument("--edits", type=int, default=200)
    one.add_argument("--seed", type=int, default=1)
    one = command("speed", "an ordinary run, a recording one, and one with nothing changed")
    one.add_argument("--rounds", type=int, default=1)
    one = command("size", "the records of a generated suite")
    one.add_argument("--tests", type=int, default=100_000)
    one.add_argument("--files", type=int, default=2000)
    one.add_argument("--modules", type=int, default=500)
    one.add_argument("--imports", type=int, default=50, help="in each file")
    return parser.parse_args()


def _measure(options: argparse.Namespace, project: Project) -> bool:
    if options.command == "size":
        size(project, options.tests, options.files, options.modules, options.imports)
        return True
    most = [] if options.command == "replay" else ["--max-count=1"]
    listing = ["rev-list", "--first-parent", "--reverse", *most, options.revision, "--"]
    commits = subprocess.check_output(["git", "-C", options.repository, *listing], text=True)
    if options.command == "replay":
        return replay(project, options.repository, commits.split(), options.testmon)
    if options.command == "speed":
        project.check_out(options.repository, commits.strip())
        speed(project, options.rounds)
        return True
    trials = Trials(project, options.repository, commits.strip(), options.testmon)
    trials.play(options.sources, options.edits, options.seed)
    return trials.summarize()


def main() -> None:
    options = _parse()
    run = [str(options.muster.resolve()), "run", "-j", options.jobs]
    run += [f"--preload={module}" for module in options.preload]
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        try:
            sys.exit(0 if _measure(options, Project(work, options.pytest, run)) else 1)
        except NoResult as error:
            output = work / "output"
            last = output.read_text(errors="replace")[-2000:] if output.exists() else ""
            sys.exit(f"{last}\nbench/reuse: {error}")


if __name__ == "__main__":
    main()
