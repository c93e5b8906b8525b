"""What the plugin needs of pytest beyond its public names."""

import ast
import re
import shutil

import _pytest
import pytest
from paths import ROOT

from .project import PYTEST

PLUGIN = ROOT / "worker/runners/pytest/muster_pytest"


def private_names(path):
    """Attributes with one leading underscore, of anything but `self` and the standard library."""
    return {
        node.attr
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute)
        and re.match("_[a-z]", node.attr)
        and getattr(node.value, "id", "") not in ("self", "os", "sys")
    }


def test_private_names_are_in_one_file_and_in_the_docs():
    users = {path.name for path in PLUGIN.glob("*.py") if private_names(path)}
    assert users == {"internals.py"}
    manual = (ROOT / "docs/pytest.md").read_text()
    assert [name for name in private_names(PLUGIN / "internals.py") if name not in manual] == []


@pytest.mark.parametrize("name", ["call_and_report", "_global_capturing", "_report_sections"])
def test_a_pytest_that_renames_one_still_runs_with_a_warning(project, name):
    copy = project.scratch / "renamed/_pytest"
    shutil.copytree(_pytest.__path__[0], copy, ignore=shutil.ignore_patterns("__pycache__"))
    for path in copy.rglob("*.py"):
        path.write_text(re.sub(rf"\b{name}\b", name + "_renamed", path.read_text()))
    project.write("test_a.py", "def test_good(): pass\ndef test_bad(): assert False")
    ended = project.muster("run", "--", *PYTEST, env={"PYTHONPATH": str(copy.parent)})
    assert ended.outcomes == {"test_good": "passed", "test_bad": "failed"}, ended
    (warning,) = ended.leg["warnings"]
    assert name in warning


@pytest.mark.parametrize("hook", ["pytest_runtest_teardown", "pytest_runtest_protocol"])
@pytest.mark.parametrize("slots", [1, 2])
def test_nextitem_is_none_after_each_processs_last_test(project, any_pytest, hook, slots):
    project.write(
        "conftest.py",
        f"""
        import os
        def {hook}(item, nextitem):
            with open(f"seen-{{os.getpid()}}", "a") as file:
                file.write("last\\n" if nextitem is None else "more\\n")
        """,
    )
    for name in "ab":
        tests = "".join(f"def test_{name}{n}(): time.sleep(0.1)\n" for n in range(4))
        project.write(f"test_{name}.py", "import time\n" + tests)
    ended = project.muster("run", "-j", slots, "--", *any_pytest)
    assert ended.code == 0, ended
    seen = [path.read_text().split() for path in project.path.glob("seen-*")]
    assert seen and all(lines.count("last") == 1 and lines[-1] == "last" for lines in seen), seen
