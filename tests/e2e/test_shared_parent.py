"""One process imports and collects for all of a worker's slots."""

import json
import textwrap

import pytest

from .project import PYTEST, is_running, wait_for

SLOTS = 3
# Each slot gets one of these tests, since none ends before all have begun.
MEETING = f"""
import json, os, pathlib, time, pytest
open("collections", "a").write("x")

@pytest.mark.parametrize("n", range({SLOTS}))
def test_meet(n, worker_id, tmp_path, request):
    pathlib.Path(f"here-{{n}}").touch()
    while len(list(pathlib.Path().glob("here-*"))) < {SLOTS}:
        time.sleep(0.01)
    assert os.environ["PYTEST_XDIST_WORKER"] == request.config.workerinput["workerid"] == worker_id
    print(json.dumps([worker_id, str(seen(locals()))]), file=open("seen", "a"), flush=True)
"""


def meet(project, code, seen="VALUE", command=PYTEST, options=(), **more):
    """Gives what each slot saw, and how often the file was collected to its end."""
    for old in [*project.path.glob("here-*"), project.path / "seen", project.path / "collections"]:
        old.unlink(missing_ok=True)
    view = f"\ndef seen(test): return {seen}\n"
    project.write("test_a.py", textwrap.dedent(code) + view + MEETING)
    run = project.muster("run", "-j", SLOTS, "--timeout", "60s", *options, "--", *command, **more)
    assert run.code == 0 and not run.leg["warnings"], run
    assert all(len(test["attempts"]) == 1 for test in run.tests.values()), run
    values = dict(map(json.loads, project.read("seen").splitlines()))
    assert len(values) == SLOTS
    return values, len(project.read("collections"))


def test_the_slots_share_one_collection_and_nothing_else(project, any_pytest):
    own = "os.getpid(), test['tmp_path'].parent, os.fstat(1).st_ino, random.random()"
    values, collections = meet(project, "import random", f"'|'.join(map(str, ({own})))", any_pytest)
    assert collections == 1
    assert len({part for value in values.values() for part in value.split("|")}) == 4 * SLOTS


def test_installed_plugins_do_not_stand_in_the_way(project, plugged_pytest):
    meet(project, "VALUE = 1", command=plugged_pytest)


@pytest.mark.parametrize(
    "how", [{"env": {"MUSTER_AUTO_PRELOAD": "0"}}, {"command": ["sh", "-c", "pytest-3"]}]
)
def test_the_switch_or_a_script_gives_each_slot_its_own_start(project, how):
    assert meet(project, "VALUE = 1", options=["--runner=pytest"], **how)[1] == SLOTS


@pytest.mark.parametrize(
    "code",
    [
        "import os; VALUE = os.environ['PYTEST_XDIST_WORKER']",
        "import os; VALUE = 'gw' + os.getenv('MUSTER_SLOT')",
        "import os; VALUE = os.environb[b'PYTEST_XDIST_WORKER'].decode()",
        "import os; VALUE = dict(os.environ)['PYTEST_XDIST_WORKER']",
        "import os; VALUE = os.popen('echo $PYTEST_XDIST_WORKER').read().strip()",
        *(
            f"def pytest_generate_tests(metafunc): globals()['VALUE'] = {view}['workerid']"
            for view in [
                "metafunc.config.workerinput",
                "dict(metafunc.config.workerinput)",
                "metafunc.config.workerinput.copy()",
            ]
        ),
    ],
)
def test_what_is_read_of_the_slot_in_collection_is_its_own(project, code):
    values, _ = meet(project, code)
    assert list(values) == list(values.values())


@pytest.mark.parametrize(
    "code",
    [
        "from os import getpid; VALUE = getpid()",
        "import uuid; VALUE = uuid.uuid4()",
        "import secrets; VALUE = secrets.token_hex()",
        "import random; VALUE = random.randint(0, 2**60)",
        "import random; VALUE = random.Random().random()",
        "import tempfile; kept = tempfile.TemporaryDirectory(); VALUE = kept.name",
        "import tempfile; kept = tempfile.NamedTemporaryFile(); VALUE = kept.name",
        "import socket; s = socket.create_server(('127.0.0.1', 0)); VALUE = s.getsockname()",
        "import os, time; VALUE = f'out-{time.time_ns()}'; os.mkdir(VALUE)",
        "import os; VALUE = os.fstat(os.pipe()[0]).st_ino",
        "import subprocess; VALUE = subprocess.check_output('mktemp')",
        """
        def pytest_generate_tests(metafunc):
            globals()["VALUE"] = metafunc.config._tmp_path_factory.mktemp("data")
        """,
    ],
)
def test_what_is_made_to_be_unique_in_collection_is(project, code):
    assert len(set(meet(project, code)[0].values())) == SLOTS


@pytest.mark.parametrize(
    "code, seen",
    [
        (
            "import concurrent.futures as f; pool = f.ThreadPoolExecutor(1); pool.submit(int)",
            "pool.submit(int, 1).result(30)",
        ),
        (
            """
            import _thread, queue
            asks, answers = queue.Queue(), queue.Queue()
            _thread.start_new_thread(lambda: answers.put(asks.get()), ())
            """,
            "asks.put(1) or answers.get(timeout=30)",
        ),
        ("file = open(__file__, 'rb', 0)", "int(file.read(4) == b'file')"),
        (
            "import tempfile; file = tempfile.TemporaryFile(buffering=0); file.write(b'a')",
            "file.write(b'b') and time.sleep(0.2) or int(os.pread(file.fileno(), 9, 0) == b'ab')",
        ),
        (
            "import mmap; memory = mmap.mmap(-1, 1)",
            "memory.__setitem__(0, memory[0] + 1) or time.sleep(0.2) or memory[0]",
        ),
        (
            "import fcntl; file = open('lock', 'w'); fcntl.flock(file, fcntl.LOCK_SH)",
            "int('FLOCK' in open(f'/proc/self/fdinfo/{file.fileno()}').read())",
        ),
    ],
    ids=["thread", "native thread", "file", "unnamed file", "memory", "lock"],
)
def test_threads_files_and_memory_from_collection_work_in_each_slot(project, code, seen):
    assert set(meet(project, code, seen)[0].values()) == {"1"}


@pytest.mark.parametrize(
    "code",
    [
        "import concurrent.futures as f; f.ThreadPoolExecutor(1).submit(int)",
        """
        import logging.config, os
        handler = {"()": lambda: os.getpid() and logging.NullHandler()}
        logging.config.dictConfig({"version": 1, "handlers": {"own": handler}})
        """,
        """
        import os, threading
        lock = threading.Lock()
        free = lock.release
        os.register_at_fork(before=lock.acquire, after_in_parent=free, after_in_child=free)
        with lock: os.getpid()
        """,
    ],
    ids=["pool", "logging", "another"],
)
def test_a_parent_that_holds_a_lock_of_the_fork_gives_up(project, code):
    meet(project, code, "1")
    assert len(list(project.scratch.rglob("stop-*"))) == 1


def test_the_work_before_a_slots_own_act_is_still_done_once(project):
    code = "import os; open('before', 'a').write('x'); VALUE = os.getpid()"
    assert meet(project, code)[1] == SLOTS and project.read("before") == "x"


def test_a_later_run_stops_before_what_only_showed_afterwards(project):
    project.write("test_0.py", "open('before', 'a').write('x')")
    code = "import os; VALUE = os.pipe()"
    meet(project, code)
    assert len(project.read("before")) == 1 + SLOTS
    meet(project, code)
    assert len(project.read("before")) == 1 + SLOTS + 1


def test_each_slot_gets_the_workerinput_that_was_made_for_it(project):
    conftest = """
        def pytest_configure_node(node): node.workerinput["own"] = node.gateway.id
        def pytest_configure(config): getattr(config, "workerinput", {})["added"] = "+"
    """
    project.write("conftest.py", conftest)
    seen = "'{own}{added}'.format(**test['request'].config.workerinput)"
    values, collections = meet(project, "", seen)
    assert collections == 1 and values == {name: name + "+" for name in values}


@pytest.mark.parametrize("seeded", [False, True])
def test_generators_are_as_in_a_new_process(project, conda_bin, seeded):
    code = "import random, numpy, torch\nnumpy.random.rand()\n"
    if seeded:
        code += "random.seed(1); numpy.random.seed(1); torch.manual_seed(1); random.randint(0, 9)"
    seen = "f'{random.random()} {numpy.random.rand()} {torch.rand(2, dtype=float)[0].item()}'"
    values, collections = meet(project, code, seen, [conda_bin("torch") / "pytest"])
    drawn = {number for value in values.values() for number in value.split()}
    assert collections == 1 and len(drawn) == (3 if seeded else 3 * SLOTS)


def test_torchs_threads_work_in_each_slot(project, conda_bin):
    code = "import torch; torch.set_num_threads(2); x = torch.ones(10**6); x.exp().sum()"
    values, _ = meet(project, code, "int((x + x).sum())", [conda_bin("torch") / "pytest"])
    assert set(values.values()) == {"2000000"}


def test_a_slot_on_a_gpu_sees_its_own(project):
    code = "import os; open('before', 'a').write('x'); VALUE = os.environ['CUDA_VISIBLE_DEVICES']"
    values, _ = meet(project, code, options=["--simulate", "h100:3", "--on", "h100"])
    assert len(set(values.values())) == SLOTS and project.read("before") == "x"


def test_a_retry_is_collected_anew(project):
    tests = """
        import os
        UNLUCKY = not os.path.exists("drawn")
        open("drawn", "w")
        def test_a(): assert not UNLUCKY
    """
    project.write("test_a.py", tests)
    run = project.muster("run", "-j", SLOTS, "--retries", 1, "--", *PYTEST)
    assert [one["outcome"] for one in run.tests["test_a"]["attempts"]] == ["failed", "passed"], run


@pytest.mark.parametrize("victim", ["os.getppid()", "parent_of(os.getppid())"])
def test_a_test_that_kills_an_ancestor_harms_no_other_slot(project, victim):
    tests = f"""
        import os, pathlib, subprocess, time
        def parent_of(pid): return int(open(f"/proc/{{pid}}/stat").read().split(") ")[1].split()[1])
        def wait(name):
            while not os.path.exists(name): time.sleep(0.01)
        def test_bystander():
            open("begun", "w"); wait("killed"); time.sleep(1)
        def test_killer():
            wait("begun")
            if os.path.exists("killed"): return
            print(subprocess.Popen(["setsid", "sleep", "600"]).pid, file=open("killed", "w"))
            os.kill({victim}, 9)
            time.sleep(1)
    """
    project.write("test_a.py", tests)
    run = project.muster("run", "-j", 2, "--", *PYTEST)
    assert [one["outcome"] for one in run.tests["test_bystander"]["attempts"]] == ["passed"], run
    wait_for(lambda: not is_running(project.read("killed").strip()))


def test_collections_errors_and_warnings_are_reported_once(project):
    project.write("test_bad.py", "print('its words'); import absent")
    project.write("test_dies.py", "import os; os.abort()")
    project.write("test_good.py", "import warnings; warnings.warn('careful')\ndef test_a(): pass")
    for errors in 2, 1:
        run = project.muster("run", "-j", SLOTS, "--", *PYTEST)
        assert run.errors == ["collection"] * errors and run.outcomes == {"test_a": "passed"}, run
        assert run.out.count("UserWarning: careful") == 1
        (project.path / "test_dies.py").unlink(missing_ok=True)
