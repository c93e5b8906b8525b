"""What --reuse runs, what it shows, and what it never reuses, for pytest at a desk."""

import json
import os
import shutil
import socket
import time

import pytest

from .project import MUSTER, PYTEST, wait_for

A = "import lib\ndef test_a(): assert lib.VALUE\n"
B = "def test_b(): pass\n"


@pytest.fixture
def two_files(project):
    project.write("lib.py", "VALUE = 1")
    project.write("test_a.py", A)
    project.write("test_b.py", B)


def reuse(project, *options, command=PYTEST, **more):
    return project.muster("run", "--reuse", *options, "--", *command, **more)


def reasons(run):
    """Why each test that was not reused ran."""
    return {name: test["why"] for name, test in run.tests.items() if test["attempts"]}


def twice(project, *options, **more):
    first = reuse(project, *options, **more)
    assert first.code in (0, 1), first
    return reuse(project, *options, **more)


def test_a_reused_test_is_shown_as_such_in_every_report(project, any_pytest):
    project.write(
        "test_a.py",
        """
        import pytest
        open("../site/imported", "a").write("x")
        def test_passes(record_property): record_property("colour", "red")
        def test_skips(): pytest.skip("no GPU")
        @pytest.mark.xfail(reason="known")
        def test_xfails(): assert False
        """,
    )
    project.write("../site/imported", "")
    command = [*any_pytest, "--junitxml=../own.xml"]
    first = reuse(project, command=command)
    assert set(reasons(first).values()) == {"it has no record from this command"}
    imports = project.read("../site/imported")
    second = reuse(project, command=command)
    assert (second.code, second.outcomes) == (0, first.outcomes), second
    assert project.read("../site/imported") == imports
    assert {(test["reused_from"], len(test["attempts"])) for test in second.tests.values()} == {
        ("r-1", 0)
    }
    assert second.tests["test_passes"]["properties"] == {"colour": "red"}
    assert "no GPU" in second.tests["test_skips"]["reason"]
    assert "3 of those reused" in second.out and "reused 3 results from r-1" in second.out
    assert all("reused_from=r-1" in out.text for out in second.junit.iter("system-out"))
    assert project.read("../own.xml").count('name="reused_from" value="r-1"') == 3
    assert "was reused from r-1" in project.muster("why", "test_a.py::test_passes").out
    assert reuse(project, command=command).tests["test_skips"]["reused_from"] == "r-1"


def test_only_the_files_that_an_edit_reaches_run(project, two_files, any_pytest):
    reuse(project, command=any_pytest)
    project.write("lib.py", "VALUE = 2")
    assert reasons(reuse(project, command=any_pytest)) == {"test_a": "lib.py has changed"}
    assert "test_a ran: lib.py has changed" in project.muster("why", "test_a.py").out
    answer = json.loads(project.muster("why", "*test_b", "--json", "--run", "r-2").out)
    assert answer["tests"][0]["reused_from"] == "r-1"
    assert "lib.py" in project.muster("why", "./test_a.py").out
    assert project.muster("why", "test_c.py").code == 2


@pytest.mark.parametrize("paths", [[], ["."], ["test_a.py", "test_b.py"]])
def test_harmless_changes_run_nothing(project, two_files, any_pytest, paths):
    command = [*any_pytest, *paths]
    project.write("README.md", "one")
    reuse(project, command=command)
    project.write("README.md", "longer")
    project.write("NOTES.txt", "new")
    project.write("test_b.py", B + "# More.")
    os.utime(project.path / "lib.py", (1e9, 1e9))
    for cache in ["__pycache__", ".pytest_cache"]:
        shutil.rmtree(project.path / cache)
    assert reasons(reuse(project, command=command)) == {"test_b": "test_b.py has changed"}


def test_the_same_tree_in_another_folder_is_reused(project, two_files):
    project.write("muster.toml", "project = 'p'")
    reuse(project)
    moved = project.scratch / "deep/er/other"
    shutil.copytree(project.path, moved)
    shutil.rmtree(project.path)
    assert reasons(reuse(project, cwd=moved)) == {}
    (moved.parent.parent / "pytest.ini").write_text("[pytest]\nxfail_strict = true")
    assert len(reasons(reuse(project, cwd=moved))) == 2


def test_a_file_beside_a_moved_tree_is_the_one_that_counts(project):
    project.write("muster.toml", "project = 'p'")
    project.write("../data", "good")
    project.write("test_a.py", "def test_a(): assert open('../data').read() == 'good'")
    reuse(project)
    moved = shutil.copytree(project.path, project.scratch / "second/project")
    (moved.parent / "data").write_text("evil")
    assert reuse(project, cwd=moved).outcomes == {"test_a": "failed"}


@pytest.mark.parametrize("name", ["conftest.py", "pytest.ini", "../pytest.ini", "pyproject.toml"])
def test_new_configuration_runs_everything(project, two_files, name):
    reuse(project)
    project.write(name, "")
    assert len(reasons(reuse(project))) == 2


def test_a_variable_counts_unless_it_changes_with_every_run(project, two_files):
    project.write("muster.toml", "not_inputs = ['$BUILD_*']")
    reuse(project, env={"MODE": "a", "OLDPWD": "/a", "BUILD_ID": "1"})
    assert (
        reasons(reuse(project, "-j", 1, env={"MODE": "a", "OLDPWD": "/b", "BUILD_ID": "2"})) == {}
    )
    assert reasons(reuse(project, env={"MODE": "b"}))["test_b"] == "the variable MODE has changed"


def test_a_changed_suite_or_model_runs_everything(project, two_files):
    reuse(project, "--simulate", "h100", "--on", "cuda")
    assert reasons(reuse(project, "--simulate", "h100", "--on", "cuda")) == {}
    assert len(reasons(reuse(project, "--simulate", "a100", "--on", "cuda"))) == 2
    shorter = reuse(project, "--simulate", "h100", "--on", "cuda", "--timeout", "1m")
    assert reasons(shorter)["test_a"] == "the suite's configuration has changed"


def test_it_is_off_unless_asked_for(project, two_files):
    def reused(*options):
        return sum("reused_from" in test for test in project.muster("run", *options).tests.values())

    project.write("muster.toml", f"[suite.a]\nrun = {PYTEST}")
    assert [reused(), reused(), reused("--reuse"), reused("--reuse"), reused()] == [0, 0, 0, 2, 0]
    assert "reuse is off" in project.muster("why", "test_a.py").out
    project.write("muster.toml", f"[suite.a]\nrun = {PYTEST}\nreuse = true")
    assert [reused(), reused("--no-reuse"), reused("--reuse", "--no-reuse")] == [2, 0, 0]
    assert [reused("--repeat", 2), reused("--test", "test_b.py::test_b"), reused()] == [0, 0, 2]


@pytest.mark.parametrize("pattern", ["", "$", "$HOME/x", "a/../b", ".", "**", "~bob/x"])
def test_a_bad_pattern_is_refused(project, two_files, pattern):
    project.write("muster.toml", f"[suite.a]\nrun = {PYTEST}\nnot_inputs = [{pattern!r}]")
    run = project.muster("run")
    assert run.code == 2 and "not_inputs" in run.err


def test_what_the_user_excludes_is_no_input_and_what_they_name_always_runs(project):
    project.write("muster.toml", "not_inputs = ['stamps/*.txt']\nnever_reuse = ['*::test_clock']")
    project.write("stamps/now.txt", "1")
    project.write("test_a.py", "def test_a(): open('stamps/now.txt').read()")
    project.write("test_b.py", "def test_clock(): pass")
    reuse(project)
    project.write("stamps/now.txt", "22")
    assert reasons(reuse(project)) == {"test_clock": "never_reuse names it"}


def test_a_failure_runs_its_whole_file_again(project, two_files):
    project.write("test_c.py", "S = []\ndef test_c(): S.append(1)\ndef test_d(): assert not S")
    run = twice(project)
    assert run.outcomes["test_d"] == "failed"
    assert reasons(run).keys() == {"test_c", "test_d"}
    assert reasons(run)["test_c"].startswith("it shares a process with test_c.py::test_d")


def test_a_failure_without_reuse_ends_an_earlier_pass(project):
    project.write("test_a.py", "import os\ndef test_a(): assert 'GITHUB_BOMB' not in os.environ")
    reuse(project)
    assert project.muster("run", "--", *PYTEST, env={"GITHUB_BOMB": "1"}).code == 1
    assert reuse(project, env={"GITHUB_BOMB": "1"}).code == 1


def test_a_flaky_test_or_one_under_a_rule_is_not_reused(project, two_files):
    project.write(
        "muster.toml",
        """
        not_inputs = ["tried"]
        [[rule]]
        tests = ["test_b.py::*"]
        action = "quarantine"
        reason = "odd"
        """,
    )
    project.write(
        "test_a.py",
        "import os\ndef test_a(): os.path.exists('tried') or os.mkdir('tried') or 1 / 0",
    )
    assert twice(project, "--retries", 1).code == 0
    assert reasons(reuse(project, "--retries", 1)) == {
        "test_a": "it has been flaky lately",
        "test_b": "the rule at muster.toml:2 covers it",
    }


@pytest.mark.parametrize(
    "fault",
    [
        "import atexit, os\ndef test_c(): atexit.register(os._exit, 3)",
        "import pytest\n@pytest.fixture(scope='session')\ndef f(): yield; 1 / 0\n"
        "def test_c(f): pass",
        "import os\ndef test_c(): pass\ndef test_d(): os.abort()",
    ],
)
def test_a_process_that_ends_badly_is_not_reused(project, two_files, fault):
    project.write("test_c.py", fault)
    run = twice(project)
    assert run.code == 1 and "test_c" in reasons(run)
    assert "test_a" not in reasons(run)


def test_a_session_that_a_plugin_fails_leaves_no_record(project, two_files):
    project.write(
        "conftest.py",
        """
        seen = []
        def pytest_runtest_logreport(report): seen.append(report.duration)
        def pytest_sessionfinish(session):
            if not hasattr(session.config, "workerinput") and sum(seen) > 0:
                session.exitstatus = 1
        """,
    )
    assert twice(project).code == 1


def test_an_edit_during_the_run_leaves_no_record(project):
    project.write("muster.toml", "not_inputs = ['flags']")
    project.write("flags/keep", "")
    project.write("data", "good")
    project.write(
        "test_a.py",
        """
        import os, time
        def test_a():
            file = open("data")
            open("flags/opened", "w").close()
            while not os.path.exists("flags/go"): time.sleep(0.01)
            assert file.read() == "fine"
        """,
    )
    running = project.start("run", "--reuse", "--", *PYTEST)
    wait_for((project.path / "flags/opened").exists)
    project.write("data", "fine")
    project.write("flags/go", "")
    assert running.wait().code == 0
    project.write("data", "good")
    run = reuse(project)
    assert (run.code, reasons(run)) == (1, {"test_a": "in r-1, data changed while it ran"})


def test_only_a_process_that_talks_to_a_stranger_is_not_reused(project):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as local:
        port = server.getsockname()[1]
        name = f"\0muster-test-{port}"
        local.bind(name)
        local.listen()
        bodies = {
            "tcp": f"socket.create_connection(('127.0.0.1', {port}))",
            "udp": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'', ('127.0.0.1', {port}))",
            "unix": f"socket.socket(socket.AF_UNIX).connect({name!r})",
            "own": "s = socket.create_server(('127.0.0.1', 0)); "
            "socket.create_connection(s.getsockname())",
            "manager": "import multiprocessing\n    with multiprocessing.Manager() as m: m.list()",
        }
        for kind, body in bodies.items():
            project.write(f"test_{kind}.py", f"import socket\ndef test_{kind}():\n    {body}\n")
        run = twice(project, env={"TMPDIR": "/tmp"})  # A socket's path must be short.
    assert run.code == 0, run
    assert reasons(run).keys() == {"test_tcp", "test_udp", "test_unix"}
    assert reasons(run)["test_tcp"] == f"in r-1, it talked to 127.0.0.1 port {port}"


def test_what_a_process_makes_itself_is_no_input(project):
    project.write(
        "test_a.py",
        """
        import os, shutil, tempfile
        def test_a(tmp_path):
            for folder in [tmp_path, tempfile.mkdtemp(), tempfile.mkdtemp(dir=".")]:
                with open(f"{folder}/x", "w") as file: file.write(os.urandom(8).hex())
                assert open(f"{folder}/x").read() and os.listdir(folder)
            shutil.rmtree(folder)
            open("log", "a").write("ran")
            open("out", "w").write(os.urandom(8).hex())
            open("out").read()
        """,
    )
    assert reasons(twice(project)) == {}


@pytest.mark.parametrize("make", ["os.mkdir(P)", "open(P, 'x')", "open(P, 'a+').write('x')"])
def test_what_an_earlier_run_left_under_a_fixed_name_is_an_input(project, make):
    path = project.scratch / "tmp/fixed"
    project.write("test_a.py", f"import os\nP = '{path}'\ndef test_a(): {make}")
    assert reasons(twice(project)) == {"test_a": f"{path} has appeared"}


def test_a_file_that_is_only_touched_is_not_written(project):
    project.write("data", "")
    project.write("test_a.py", "import os\ndef test_a(): os.utime('data')")
    project.write("test_b.py", "def test_b(): open('data').read()")
    assert reasons(twice(project, "-j", 1)) == {}


def test_a_copy_that_imports_the_original_through_an_editable_install_runs(project):
    site = project.shell(f"{PYTEST[0]} -m site --user-site").stdout.strip()
    project.write(f"{site}/__editable__.p.pth", f"{project.path}/src")
    project.write("muster.toml", "project = 'p'")
    project.write("src/lib.py", "VALUE = 1")
    project.write("test_a.py", A)
    assert reasons(twice(project)) == {}
    copy = shutil.copytree(project.path, project.scratch / "copy")
    project.write("src/lib.py", "VALUE = 0")
    assert reuse(project, cwd=copy).outcomes == {"test_a": "failed"}


def test_installed_plugins_do_not_stand_in_the_way(project, two_files, plugged_pytest):
    assert reasons(twice(project, command=plugged_pytest)) == {}


def test_another_folders_conftest_keeps_the_hooks_that_reach_all_tests(project, any_pytest):
    project.write("x/test_a.py", "import warnings\ndef test_a(): warnings.warn('old')")
    project.write("y/z/test_b.py", B)
    reuse(project, command=any_pytest)
    hook = "def pytest_configure(config): config.addinivalue_line('filterwarnings', 'error')"
    project.write("y/z/conftest.py", hook)
    run = reuse(project, command=any_pytest)
    assert (run.outcomes, run.leg["warnings"]) == ({"test_a": "failed", "test_b": "passed"}, [])


def test_a_conftest_that_fails_is_an_error_of_the_leg(project, two_files):
    project.write("conftest.py", "raise KeyError('broken')")
    run = reuse(project)
    assert (run.code, run.errors) == (1, ["setup"]) and "broken" in run.out


def test_the_makers_of_artifacts_always_run(project, two_files):
    project.write("muster.toml", f"[suite.a]\nrun = {PYTEST}\nreuse = true\nartifacts = ['*.png']")
    project.write("test_c.py", "def test_c(): open('plot.png', 'w').close()")
    project.muster("run")
    assert reasons(project.muster("run")) == {
        "test_c": "in r-1, it writes plot.png, which is wanted"
    }


@pytest.mark.parametrize(
    "option, cause", [("--cov=lib", "coverage"), ("--lf", "--lf"), ("--sw", "one")]
)
def test_an_option_that_rules_reuse_out_is_named(project, two_files, plugged_pytest, option, cause):
    run = twice(project, command=[*plugged_pytest, option])
    assert run.code == 0 and cause in reasons(run)["test_a"]
    assert any("nothing is reused" in warning for warning in run.leg["warnings"])


def test_a_file_that_needs_the_others_collected_gets_them(project, two_files):
    project.write("test_0.py", "import sys; sys.path.append('extra')\ndef test_0(): pass")
    project.write("extra/helper.py", "")
    project.write("test_c.py", "import helper\ndef test_c(): pass")
    first = reuse(project)
    assert first.code == 0 and "test_c.py is collected otherwise" in first.leg["warnings"][0]
    project.write("test_b.py", B + "# More.")
    assert reasons(reuse(project)).keys() == {"test_b", "test_c"}


def test_a_conftest_that_needs_the_whole_collection_keeps_its_say(project, two_files):
    project.write(
        "conftest.py",
        """
        import pytest
        def pytest_collection_modifyitems(items):
            if len(items) > 2: items[0].add_marker(pytest.mark.skip)
        """,
    )
    reuse(project)
    project.write("test_c.py", "def test_c(): pass")
    assert reuse(project).outcomes == {"test_a": "skipped", "test_b": "passed", "test_c": "passed"}


def test_an_error_of_the_whole_collection_is_found_though_its_files_are_reused(project):
    project.write("a/test_same.py", B)
    reuse(project)
    project.write("b/test_same.py", B)
    assert twice(project).errors == ["collection"]


def test_files_that_must_share_a_process_still_do(project):
    marked = "import pytest, sys\n@pytest.mark.xdist_group('g')\ndef test_{}(): {}"
    project.write("test_a.py", marked.format("a", "sys.mark = 1"))
    project.write("test_b.py", marked.format("b", "assert sys.mark"))
    assert reuse(project).code == 0
    assert reasons(reuse(project)) == {}
    project.write("test_b.py", marked.format("b", "assert sys.mark == 1"))
    run = reuse(project)
    assert (run.code, len(reasons(run))) == (0, 2)


def test_what_the_controller_gives_or_makes_is_an_input(project):
    project.write("given", "good")
    project.write("source", "good")
    project.write(
        "conftest.py",
        """
        def pytest_configure_node(node): node.workerinput["word"] = open("given").read()
        def pytest_sessionstart(session):
            if not hasattr(session.config, "workerinput"):
                with open("made", "w") as file: file.write(open("source").read())
        """,
    )
    project.write(
        "test_a.py", "def test_a(request): assert request.config.workerinput['word'] == 'good'"
    )
    project.write("test_b.py", "def test_b(): assert open('made').read() == 'good'")
    assert reasons(twice(project)) == {}
    project.write("source", "evil")
    assert reuse(project).outcomes == {"test_a": "passed", "test_b": "failed"}
    project.write("given", "evil")
    assert reuse(project).outcomes["test_a"] == "failed"


@pytest.fixture
def large_package(project):
    """It notes each import of itself, and reads a variable then."""
    for number in range(40):
        project.write(f"../site/large/m{number}.py", "")
    project.write(
        "../site/large/__init__.py",
        f"""
        import os
        from . import {", ".join(f"m{number}" for number in range(40))}
        MODE = os.environ.get("MODE")
        with open({str(project.scratch / "imports")!r}, "a") as file: file.write("x")
        """,
    )
    project.env["PYTHONPATH"] = str(project.scratch / "site")


@pytest.mark.parametrize(
    "text", ["import large\ndef test_{}(): pass", "def test_{}(): import large"]
)
def test_a_large_package_is_imported_once_for_all_files(project, large_package, text):
    for name in "abcdef":
        project.write(f"test_{name}.py", text.format(name))
    assert reuse(project, "-j", 1).code == 0
    assert project.read("../imports") == "xx"
    project.write("../site/large/m7.py", "VALUE = 1")
    assert len(reasons(reuse(project))) == 6


def test_a_package_is_not_imported_ahead_of_the_variables_that_it_reads(project, large_package):
    project.write("conftest.py", "import os; os.environ['MODE'] = 'set'")
    for name in "abc":
        project.write(f"test_{name}.py", f"import large\ndef test_{name}(): assert large.MODE")
    assert reuse(project, "-j", 1).code == 0


def test_a_module_that_shadows_a_preloaded_package_is_noticed(project, large_package):
    for name in "ab":
        project.write(f"tests/test_{name}.py", f"import large\ndef test_{name}(): assert large.m1")
    reuse(project)
    project.write("tests/large.py", "")
    assert set(reuse(project).outcomes.values()) == {"failed"}


def test_a_package_that_starts_a_thread_is_left_to_each_file(project, large_package):
    thread = (
        "import threading, time\nT = threading.Thread(target=time.sleep, args=[99], daemon=True)"
    )
    project.write("../site/large/m1.py", thread + "\nT.start()")
    project.write("test_a.py", "import large\ndef test_a(): assert large.m1.T.is_alive()")
    run = reuse(project)
    assert run.code == 0 and "do not survive a fork" in run.leg["warnings"][0]


@pytest.mark.parametrize("damage", ["blobs", "digests"])
def test_damage_to_what_is_stored_never_gives_a_wrong_answer(project, two_files, damage):
    time.sleep(2.1)  # Only then are the files' digests kept.
    reuse(project)
    state = project.scratch / ".local/state/muster"
    files = [state / "digests"] if damage == "digests" else list(state.glob("blobs/*/*"))
    for path in files:
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 0xFF
        path.write_bytes(content)
    run = reuse(project)
    expected = {"its record could not be read"} if damage == "blobs" else set()
    assert (run.code, set(reasons(run).values())) == (0, expected)
    assert reasons(reuse(project)) == {}


def test_an_old_record_is_not_reused(project, two_files):
    project.write("muster.toml", "reuse_max_age = '1s'")
    reuse(project)
    time.sleep(1)
    assert "reuse_max_age" in reasons(reuse(project))["test_a"]


def test_where_processes_cannot_be_observed_everything_runs_and_says_so(project, two_files):
    """Only one listener can observe a process, so here that is an outer muster."""
    inner = f"cd {project.path} && $0 run --reuse --json ../inner.json -- {' '.join(PYTEST)}"
    for _ in range(2):
        outer = ["sh", "-c", inner, MUSTER]
        assert (
            reuse(project, "--runner", "command", "--state-dir", "../outer", command=outer).code
            == 0
        )
    (leg,) = json.loads(project.read("../inner.json"))["legs"]
    assert leg["reused"] == 0 and "cannot observe processes" in leg["warnings"][0]
