"""The reports that GitHub and JUnit's readers render."""

import os
import re

from lxml import etree

from .project import PYTEST

MARKUP = "</script><img src=x onerror=document.title='pwned'><!--"
ODD = f"""
import os, pytest
@pytest.mark.parametrize("n", [{MARKUP!r}, "plain"])
def test_odd(n):
    print({MARKUP!r}, "\\x1b[31mred\\x1b[0m \\x07\\x00\\u202e\\n::error::forged")
    assert n == "plain", n + "%,:\\nsecond line"
def test_flaky(record_property):
    record_property("a", "b")
    if not os.path.exists("once"): os.mkdir("once"); assert 0
@pytest.mark.xfail
def test_expected(): assert 0
def test_skipped(): pytest.skip("no")
"""


def test_github_gets_annotations_and_a_summary_unasked(project):
    project.write("lib/test_a.py", ODD)
    summary = project.write("../summary.md", "earlier\n")
    github = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(project.path)}
    github["GITHUB_STEP_SUMMARY"] = str(summary)
    run = project.muster("run", "--retries", 1, "--", *PYTEST, env=github, cwd=project.path / "lib")
    pause = re.match(r"::stop-commands::(\w+)\n", run.out)[1]
    error, warning = run.out.split(f"\n::{pause}::\n")[1].splitlines()
    assert error.startswith(
        "::error file=lib/test_a.py,line=5,title=new%3A test_a.py%3A%3Atest_odd"
    )
    assert "%25,:%0A" in error and warning.startswith("::warning file=lib/test_a.py,line=8,")
    text = summary.read_text()
    assert text.startswith("earlier\n## muster: r-1 failed") and "test&#95;odd" in text
    assert set(re.findall(r"</?(\w+)", text)) == {"details", "summary", "pre"}


def test_junit_keeps_to_surefires_structure(project):
    """SUREFIRE_SCHEMA may name a copy of surefire-test-report.xsd, which no package has."""
    project.write("test_a.py", ODD + "def test_known(): assert 0")
    project.write("test_b.py", "import nothing")
    project.write("muster.toml", "[[rule]]\ntests = '*known'\naction = 'quarantine'\nreason = 'r'")
    run = project.muster(
        "run", "--retries=1", "--on=cpu", "--on=h100", "--junit=out.xml", "--", *PYTEST
    )
    root = etree.parse(project.path / "out.xml").getroot()
    assert root.tag == "testsuite" and len(root.findall("testcase")) == 8, run
    order = "(failure )?(rerunFailure )*(flakyFailure )*(skipped )?(error )?(system-out )?"
    for case in root.iter("testcase"):
        assert case.keys() == ["classname", "name", "time"]
        assert re.fullmatch(order, "".join(child.tag + " " for child in case))
    assert all(node.keys() == ["message"] for node in root.iter("skipped"))
    assert all(node[0].tag == "stackTrace" for node in root.iter("rerunFailure", "flakyFailure"))
    if schema := os.environ.get("SUREFIRE_SCHEMA"):
        etree.XMLSchema(file=schema).assertValid(root)
