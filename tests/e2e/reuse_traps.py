"""Ways in which a test can depend on something, each with the edit that makes it fail.

Every trap has a test file and a folder of its own, so one tree holds them all.
"""

import functools
import os
import shutil
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

HEAD = """
import ctypes, glob, os, pathlib, subprocess, sys, time
HERE = pathlib.Path(__file__).parent
OUTSIDE = pathlib.Path(os.environ["OUTSIDE"], HERE.name)
def out(*command, **more):
    return subprocess.run(command, capture_output=True, text=True, **more).stdout
"""
LIBRARY = "int value() { return %d; }"
READER = """
#include <stdio.h>
int main(int count, char** words) { return fgetc(fopen(words[1], "r")) != 'g'; }
"""


@dataclass
class Trap:
    check: str  # The body of its test.
    # Takes its folder in the tree, its folder outside, and whether the test must pass.
    put: Callable[[Path, Path, bool], object]


@functools.cache
def compiled(source, *options):
    command = ["cc", "-x", "c", "-", "-o", "/dev/stdout", *options]
    with open(os.memfd_create("program"), "w+b") as program:
        subprocess.run(command, input=source.encode(), stdout=program, check=True)
        return program.read()


def write(path, content, mode=0o644):
    """It leaves a file alone that is already so."""
    content = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.is_file() or path.read_bytes() != content:
        path.write_bytes(content)
    if path.stat().st_mode & 0o777 != mode:
        path.chmod(mode)


def word(good):
    return "good" if good else "evil"


def data(name="data"):
    return lambda here, _, good: write(here / name, word(good))


def module(name):
    return lambda here, _, good: write(here / name, f"VALUE = {word(good)!r}\n")


def exists(name, when_good, content=""):
    def put(here, _, good):
        (here / name).parent.mkdir(parents=True, exist_ok=True)
        write(here / name, content) if good == when_good else (here / name).unlink(missing_ok=True)

    return put


def both(first, second):
    return lambda *arguments: (first(*arguments), second(*arguments))


def fixed(name, content, mode=0o644):
    return lambda here, *_: write(here / name, content() if callable(content) else content, mode)


def link(name, good_target, bad_target):
    def put(here, _, good):
        (here / name).unlink(missing_ok=True)
        (here / name).symlink_to(good_target if good else bad_target)

    return put


def same_size_and_time(name, text):
    def put(here, _, good):
        write(here / name, text % word(good))
        os.utime(here / name, (1e9, 1e9))

    return put


def script_for_interpreter(here, outside, good):
    write(outside / "interpreter", compiled(f"int main() {{ return {int(not good)}; }}"), 0o755)
    write(here / "script", f"#!{outside}/interpreter\n", 0o755)


def installed_package(_, outside, good):
    write(outside / "installed/__init__.py", f"VALUE = {word(good)!r} + {'' if good else ' '!r}\n")


def in_shared_memory(_, outside, good):
    write(Path(f"/dev/shm/muster-trap-{outside.parent.stat().st_ino}"), word(good))


def folder_or_file(here, _, good):
    shutil.rmtree(here / "thing") if (here / "thing").is_dir() else None
    (here / "thing").unlink(missing_ok=True)
    (here / "thing").mkdir() if good else write(here / "thing", "")


def written_by_a_neighbour(here, _, good):
    writer = "def test_it(): (HERE / 'made').write_text((HERE / 'source').read_text())\n"
    write(here / "test_0_writer.py", HEAD + writer)
    write(here / "source", word(good))


def newly_written_by_a_neighbour(here, _, good):
    write(here / "shared", "good")
    body = "pass" if good else "(HERE / 'shared').write_text('evil')"
    write(here / "test_0_meddler.py", f"{HEAD}def test_it(): {body}\n")


READ = "assert (HERE / 'data').read_text() == 'good'"
TRAPS = {
    "late_import": Trap("import late; assert late.VALUE == 'good'", module("late.py")),
    "module_as_text": Trap("assert 'good' in open(HERE / 'kernel.py').read()", module("kernel.py")),
    "data_file": Trap(READ, data()),
    "by_c": Trap(
        """
        libc = ctypes.CDLL(None)
        libc.fopen.restype = ctypes.c_void_p
        assert libc.fgetc(ctypes.c_void_p(libc.fopen(bytes(HERE / 'data'), b'r'))) == ord('g')
        """,
        data(),
    ),
    "by_a_child": Trap("assert out('cat', HERE / 'data') == 'good'", data()),
    "by_a_static_program": Trap(
        "subprocess.run([HERE / 'reader', HERE / 'data'], check=True)",
        both(data(), fixed("reader", lambda: compiled(READER, "-static"), 0o755)),
    ),
    "by_a_detached_grandchild": Trap(
        "assert out('setsid', '--fork', 'sh', '-c', 'sleep 0.1; cat data', cwd=HERE) == 'good'",
        data(),
    ),
    "by_a_thread": Trap(
        """
        from concurrent.futures import ThreadPoolExecutor
        assert ThreadPoolExecutor().submit((HERE / 'data').read_text).result() == 'good'
        """,
        data(),
    ),
    "interpreter": Trap("subprocess.run(HERE / 'script', check=True)", script_for_interpreter),
    "shared_library": Trap(
        "assert ctypes.CDLL(str(HERE / 'value.so')).value() == 1",
        lambda here, _, good: write(here / "value.so", compiled(LIBRARY % good, "-shared")),
    ),
    "after_chdir": Trap(
        "monkeypatch.chdir(HERE / 'below'); assert open('../data').read() == 'good'",
        both(data(), fixed("below/keep", "")),
    ),
    "from_a_descriptor": Trap(
        "assert os.read(os.open('data', 0, dir_fd=os.open(HERE, 0)), 9) == b'good'", data()
    ),
    "through_proc": Trap(
        "monkeypatch.chdir(HERE); assert open('/proc/self/cwd/data').read() == 'good'", data()
    ),
    "through_its_own_link": Trap(
        "(tmp_path / 'l').symlink_to(HERE); assert (tmp_path / 'l/data').read_text() == 'good'",
        data(),
    ),
    "through_a_hard_link": Trap(
        "os.link(HERE / 'data', tmp_path / 'l'); assert (tmp_path / 'l').read_text() == 'good'",
        data(),
    ),
    "moved_and_put_back": Trap(
        """
        os.rename(HERE / 'data', HERE / 'moved')
        text = (HERE / 'moved').read_text()
        os.rename(HERE / 'moved', HERE / 'data')
        assert text == 'good'
        """,
        data(),
    ),
    "opened_to_append": Trap(f"open(HERE / 'data', 'a').close(); {READ}", data()),
    "shared_memory": Trap(
        "assert open(f'/dev/shm/muster-trap-{OUTSIDE.parent.stat().st_ino}').read() == 'good'",
        in_shared_memory,
    ),
    "glob_gains": Trap(
        "assert not glob.glob(f'{HERE}/cases/*.json')", exists("cases/x.json", False)
    ),
    "glob_loses": Trap("assert list(HERE.glob('*.json'))", exists("x.json", True)),
    "appears": Trap("assert not os.path.exists(HERE / 'a/flag')", exists("a/flag", False)),
    "goes": Trap("assert os.access(HERE / 'flag', os.F_OK)", exists("flag", True)),
    "shadows": Trap(
        "import colorsys; assert colorsys.rgb_to_hls", exists("colorsys.py", False, "shadow = 1")
    ),
    "shadows_as_a_package": Trap(
        "import sndlib; assert sndlib.VALUE",
        both(fixed("sndlib.py", "VALUE = 1"), exists("sndlib/__init__.py", False)),
    ),
    "optional_import": Trap(
        "import importlib.util; assert importlib.util.find_spec('optional') is None",
        exists("optional.py", False),
    ),
    "package_metadata": Trap(
        "import importlib.metadata as m; assert not list(m.distributions(name='novel'))",
        lambda here, _, good: (
            shutil.rmtree(here / "novel-1.dist-info", ignore_errors=True)
            if good
            else write(here / "novel-1.dist-info/METADATA", "Name: novel\nVersion: 1\n")
        ),
    ),
    "link_to_a_file": Trap(
        READ, both(both(fixed("a", "good"), fixed("b", "evil")), link("data", "a", "b"))
    ),
    "link_to_a_folder": Trap(
        "assert (HERE / 'now/data').read_text() == 'good'",
        both(both(fixed("a/data", "good"), fixed("b/data", "evil")), link("now", "a", "b")),
    ),
    "mode": Trap(
        "assert os.access(HERE / 'tool', os.X_OK)",
        lambda here, _, good: write(here / "tool", "", 0o755 if good else 0o644),
    ),
    "type": Trap("assert (HERE / 'thing').is_dir()", folder_or_file),
    "folder_in_the_way": Trap(
        "open(HERE / 'thing', 'w').close()", lambda here, _, good: folder_or_file(here, _, not good)
    ),
    "folder_not_empty": Trap("os.rmdir(HERE / 'e'); os.mkdir(HERE / 'e')", exists("e/x", False)),
    "size": Trap(
        "assert os.path.getsize(OUTSIDE / 'data') == 1",
        lambda _, outside, good: write(outside / "data", "x" if good else "xx"),
    ),
    "same_size_and_time": Trap(READ, same_size_and_time("data", "%s")),
    "stale_bytecode": Trap(
        "import cached; assert cached.VALUE == 'good'",
        same_size_and_time("cached.py", "VALUE = '%s'"),
    ),
    "outside_the_tree": Trap(
        "assert (OUTSIDE / 'model').read_text() == 'good'",
        lambda _, outside, good: write(outside / "model", word(good)),
    ),
    "upgraded_package": Trap(
        "monkeypatch.syspath_prepend(OUTSIDE); import installed; assert installed.VALUE == 'good'",
        installed_package,
    ),
    "new_conftest": Trap(
        "pass",
        exists("conftest.py", False, "def pytest_runtest_call(): raise ValueError"),
    ),
    "changed_conftest": Trap(
        "assert request.getfixturevalue('value') == 'good'",
        lambda here, _, good: write(
            here / "conftest.py",
            f"import pytest\n@pytest.fixture\ndef value(): return {word(good)!r}",
        ),
    ),
    "written_by_a_neighbour": Trap(
        "assert (HERE / 'made').read_text() == 'good'", written_by_a_neighbour
    ),
    "newly_written_by_a_neighbour": Trap(
        "assert (HERE / 'shared').read_text() == 'good'", newly_written_by_a_neighbour
    ),
}
# These run every time, even with nothing changed.
NEVER_REUSED = {"written_by_a_neighbour"}


class TrapTree:
    def __init__(self, project):
        self._project = project
        self._outside = project.scratch / "outside"
        self._outside.mkdir()
        project.env["OUTSIDE"] = str(self._outside)
        for name, trap in TRAPS.items():
            body = textwrap.indent(textwrap.dedent(trap.check).strip(), "    ")
            test = f"{HEAD}def test_it(request, monkeypatch, tmp_path):\n{body}\n"
            write(project.path / name / f"test_{name}.py", test)
            self.set(name, good=True)

    def set(self, name, good):
        TRAPS[name].put(self._project.path / name, self._outside / name, good)

    @staticmethod
    def id_of(name):
        return f"{name}/test_{name}.py::test_it"

    def close(self):
        Path(f"/dev/shm/muster-trap-{self._outside.stat().st_ino}").unlink(missing_ok=True)
