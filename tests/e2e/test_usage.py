"""A mistake gets one clear message, and exit code 2."""

import json
import socket

import pytest

from .project import PYTEST


@pytest.mark.parametrize(
    "arguments, says",
    [
        ("rnu", 'did you mean "run"?'),
        ("run --retrys 1 -- pytest", 'did you mean "--retries"?'),
        ("run pytest", "muster run -- pytest"),
        ("run", "there is no muster.toml"),
        ("run --", "no command follows"),
        ("run --config none.toml", "none.toml"),
        ("run -- tox -e py", "-- muster run -- pytest"),
        ("run --runner pytest -- uv run tox", "tox exec"),
        ("run -- python3 -m unittest discover", "muster run -- python -m pytest"),
        ("run -x", "pytest's own options follow --"),
        ("run -k a -- pytest", "with a command, put them in it"),
        ("run --repeat 2 --retries 1 -- pytest", "excludes"),
        ("run -- no-such-program", "not found on PATH"),
        ("run -- ./pytest", "not found"),
        ("run --on h1000 -- pytest", 'did you mean "h100"?'),
        ("run --on cuda,rocm -- pytest", "cuda,rocm"),
        ("run --timeout 5 -- pytest", "give a unit"),
        ("run -j 0 -- pytest", "from 1 to"),
        ("run --retries -1 -- pytest", "from 0 to"),
        ("run --event pr -- pytest", "pull_request"),
        ("run --runner nose -- pytest", "unknown runner"),
        ("run --simulate h100:0 -- pytest", "the count"),
        ("run --json . -- pytest", "a file's name"),
        ("run --state-dir /dev/null/x -- pytest", "--state-dir"),
        ("run --coordinator somewhere -- pytest", "HOST:PORT"),
        ("coordinator --listen 0.0.0.0:0", "--insecure"),
        ("coordinator --lease-timeout soon", "not a duration"),
        ("worker", "--coordinator"),
        ("worker --coordinator 127.0.0.1:1 --slots 0", "no CPU slot"),
        ("worker --coordinator 127.0.0.1:1 --label zone", "NAME=VALUE"),
        ("runs --coordinator 127.0.0.1:1 --proxy socks5://127.0.0.1:1", "HOST:PORT"),
        ("runs --coordinator 127.0.0.1:1 --proxy me:a%40b@127.0.0.1:1", "cannot hold an @"),
    ],
)
def test_on_the_command_line(project, arguments, says):
    ended = project.muster(*arguments.split())
    assert (ended.code, ended.out, len(ended.err.splitlines())) == (2, "", 1), ended
    assert says in ended.err


def test_in_muster_toml(project):
    project.write("muster.toml", "[suite.unit]\nrun = ['pytest']\nretrys = 1")
    ended = project.muster("run")
    assert (ended.code, ended.err) == (
        2,
        'muster: muster.toml:3: unknown key "retrys" in [suite.unit]; did you mean "retries"?\n',
    )
    project.write("muster.toml", "[suite.unit]\nrun = ['pytest']")
    assert 'did you mean "unit"?' in project.muster("run", "--suite", "units").err


@pytest.mark.parametrize("listens", [False, True], ids=["refused", "silent"])
def test_an_unreachable_coordinator_is_the_fleets_fault_and_still_gets_reports(project, listens):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        address = f"127.0.0.1:{port.getsockname()[1]}"
        run = project.muster("run", "--coordinator", address, "--", *PYTEST)
    assert (run.code, len(run.err.splitlines())) == (3, 1) and address in run.err
    assert (run.report["status"], run.errors) == ("incomplete", ["fleet"])


def test_an_option_wins_over_its_variable(project):
    project.write("test_a.py", "def test_a(): pass")
    variable = {"MUSTER_STATE_DIR": str(project.scratch / "variable")}
    project.muster("run", "--state-dir", project.scratch / "option", "--", *PYTEST, env=variable)
    assert [path.parent.name for path in project.scratch.glob("*/muster.db")] == ["option"]


def test_a_short_ref_is_refused_and_not_withheld(project):
    run = project.muster("run", "--event", "push", "--ref", "main", "--", *PYTEST)
    assert run.code == 2 and "refs/heads/main" in run.err


def test_a_list_that_is_cut_says_so(project):
    for _ in range(3):
        project.run_commands("true", "true 2", "true 3")
    for question, key in [
        (["runs"], "runs"),
        (["history", "true*"], "tests"),
        (["history"], "slowest"),
    ]:
        for limit, cut in [(2, True), (3, False), (500, False)]:
            answer = project.muster(*question, "--limit", limit, "--json")
            assert len(json.loads(answer.out)[key]) == min(limit, 3)
            assert ("raise --limit" in answer.err) == cut, (question, limit, answer)
