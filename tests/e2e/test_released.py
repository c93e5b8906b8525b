"""What release 0.1.0 stored still opens, and still gives verdicts."""

import gzip

from paths import ROOT

from .project import PYTEST
from .test_verdicts import answer, change

# Release 0.1.0 ran these as the pushes `aaa`, where only test_numbers failed, and `bbb`.
TESTS = """
def test_passes(): pass
def test_numbers(): assert 1 == int("2")
def test_raises(): raise KeyError("weight")
"""


def test_its_database_opens_whole_and_its_baselines_give_verdicts(project):
    (project.scratch / "state").mkdir()
    stored = (ROOT / "tests/e2e/stored/database-3.gz").read_bytes()
    (project.scratch / "state/muster.db").write_bytes(gzip.decompress(stored))
    project.env["MUSTER_STATE_DIR"] = str(project.scratch / "state")
    project.write("muster.toml", f"project = 'p'\n[suite.a]\nrun = {PYTEST}")

    assert project.muster("show", "r-2").outcomes == {
        "test_passes": "passed",
        "test_numbers": "failed",
        "test_raises": "failed",
    }
    (record,) = answer(project, "history", "*test_raises")["tests"]
    assert (record["last_good"], record["first_bad"]) == ("aaa", "bbb")

    def verdicts(text):
        project.write("test_a.py", text)
        tests = project.muster("run", *change("bbb")).tests
        return tests["test_numbers"]["verdict"], tests["test_raises"]["verdict"]

    assert verdicts(TESTS) == ("broken_on_main", "broken_on_main")
    assert verdicts(TESTS.replace('"2"', '"3"')) == ("new", "broken_on_main")
