"""Edits a project again and again, and compares what is reused with a full run of plain pytest."""

from __future__ import annotations

import random
import shutil
import time
from collections import Counter, defaultdict
from pathlib import Path

from reuse_edits import Editor
from reuse_runs import NoResult, Project, PytestResult

COLUMNS = ("edits", "kept", "changed an outcome", "missed", "tests reused", "wrongly")
KEPT = 0.25
# A kept edit may break so many of the tests, or soon none would pass.
KEPT_DAMAGE = 0.01
# After so many of the undone edits, the state is put back too. After the others, the undoing
# counts as an edit of its own.
REWOUND = 0.75


class Trials:
    def __init__(self, project: Project, repository: Path, commit: str, testmon: bool) -> None:
        self._project, self._testmon = project, testmon
        # A tree of its own, which never has bytecode.
        self._plain = project._replace(work=project.work / "plain")
        self._project.check_out(repository, commit)
        self._plain.check_out(repository, commit)
        self._last: dict[str, str] = {}  # testmon does not report the tests that it leaves out.
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)

    def _full_run(self, limit: float | None) -> PytestResult:
        return self._plain.run_pytest([], {"PYTHONDONTWRITEBYTECODE": "1"}, limit)

    def _reused(self) -> dict[str, str]:
        """Runs what has to run, and gives the outcomes of the rest."""
        if self._testmon:
            result = self._project.run_testmon()
            self._last = {**self._last, **result.outcomes}
            return {test: self._last[test] for test in result.left_out if test in self._last}
        leg, _ = self._project.run_muster("--reuse")
        return {test["id"]: test["outcome"] for test in leg["tests"] if "reused_from" in test}

    def _judge(self, kind: str, name: str, full: dict[str, str], changed: int) -> None:
        reused = self._reused()
        # A test that plain pytest no longer collects has no outcome, and so differs.
        wrong = [test for test, outcome in reused.items() if full.get(test) != outcome]
        self.counts[kind].update({"edits": 1, "tests reused": len(reused), "wrongly": len(wrong)})
        self.counts[kind]["changed an outcome"] += bool(changed)
        self.counts[kind]["missed"] += bool(wrong)
        line = f"{kind}, {name}: {changed} changed, {len(reused)} reused"
        print(line + (f", {len(wrong)} WRONGLY, as {wrong[0]}" if wrong else ""), flush=True)

    def play(self, sources: Path, edits: int, seed: int) -> None:
        began = time.perf_counter()
        before = self._full_run(None).outcomes
        limit = 4 * (time.perf_counter() - began)
        self._reused()
        if not self._reused():
            raise NoResult("nothing is reused with no edit")
        tree, state = self._plain.tree, self._project.state
        files = [tree / name for name in self._plain.git("ls-files", "-z").split("\0")[:-1]]
        tests = sorted({tree / test.partition("::")[0] for test in before})
        editor, chance = Editor(files, tree / sources, tests, seed), random.Random(seed + 1)
        while sum(counts["edits"] for counts in self.counts.values()) < edits:
            kind, edit = editor.draw()
            keep, rewind = chance.random() < KEPT, chance.random() < REWOUND
            name = edit.path.relative_to(tree)
            undo_plain = edit.apply()
            try:
                full = self._full_run(limit).outcomes
            except NoResult:
                print(f"{kind}, {name}: not counted, as plain pytest hangs or dies", flush=True)
                undo_plain.apply()
                continue
            changed = sum(full.get(test) != outcome for test, outcome in before.items())
            keep = keep and changed <= KEPT_DAMAGE * len(before)
            last, saved = self._last, shutil.copytree(state, state.with_name("saved"))
            undo = edit._replace(path=self._project.tree / name).apply()
            self._judge(kind, str(name), full, changed)
            if keep:
                before = full
                self.counts[kind]["kept"] += 1
            else:
                undo.apply()
                undo_plain.apply()
            if rewind and not keep:
                self._last = last
                shutil.rmtree(state)
                saved.rename(state)
                continue
            shutil.rmtree(saved)
            if not keep:  # Or the records would stay stale, and hide what the next edits do.
                self._judge("an undoing", str(name), before, changed)

    def summarize(self) -> bool:
        """True unless a test was reused wrongly."""
        total = sum(self.counts.values(), Counter[str]())
        print("\nedit", *COLUMNS, sep=" | ")
        for kind, counts in [*sorted(self.counts.items()), ("all", total)]:
            print(kind, *(counts[column] for column in COLUMNS), sep=" | ")
        return not total["wrongly"]
