"""A user's project, and muster run in it as a real process."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from xml.etree import ElementTree

from paths import BIN_DIR

MUSTER = BIN_DIR / "muster"
PYTEST = [sys.executable, "-m", "pytest"]
PATIENCE = 60


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class Ended:
    """A finished muster command, with its reports."""

    def __init__(self, code, out, err, reports):
        self.code, self.out, self.err, self._reports = code, out, err, reports

    def __repr__(self):
        return f"exit {self.code}\n{self.out}{self.err}"

    @property
    def report(self):
        def refuse(constant):
            raise ValueError(f"{constant} is not standard JSON")

        return json.loads(self._reports.with_suffix(".json").read_bytes(), parse_constant=refuse)

    @property
    def junit(self):
        return ElementTree.parse(self._reports.with_suffix(".xml")).getroot()

    @property
    def legs(self):
        return {leg["name"]: leg for leg in self.report["legs"]}

    @property
    def statuses(self):
        return {leg["on"]: leg["status"] for leg in self.report["legs"]}

    @property
    def leg(self):
        (leg,) = self.report["legs"]
        return leg

    @property
    def tests(self):
        """By id, without the file's name."""
        tests = {test["id"].split(".py::", 1)[-1]: test for test in self.leg["tests"]}
        assert len(tests) == len(self.leg["tests"])
        return tests

    @property
    def outcomes(self):
        return {name: test["outcome"] for name, test in self.tests.items()}

    @property
    def errors(self):
        return [error["kind"] for error in self.leg["errors"]]

    def attempt(self, name):
        return self.tests[name]["attempts"][-1]


class Running:
    def __init__(self, process, reports):
        self.process, self._reports = process, reports

    def wait(self, seconds=PATIENCE * 2):
        out, err = self.process.communicate(timeout=seconds)
        return Ended(self.process.returncode, out, err, self._reports)


class Project:
    def __init__(self, folder):
        self.scratch = folder
        self.path = folder / "project"
        self.path.mkdir()
        (folder / "tmp").mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            **{name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")},
        }
        self.prefix = []  # Of muster's command line.
        self._processes = []

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def read(self, name):
        """Empty while there is no such file."""
        path = self.path / name
        return path.read_text() if path.exists() else ""

    def spawn(self, *arguments, env=None, **more):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        options = {**streams, "cwd": self.path, **more}
        process = subprocess.Popen(
            [*self.prefix, MUSTER, *map(str, arguments)],
            env={**self.env, **(env or {})},
            encoding="utf-8",
            **options,
        )
        self._processes.append(process)
        return process

    def start(self, command, *arguments, **more):
        reports = self.scratch / f"report-{len(self._processes)}"
        options = ["--json", reports.with_suffix(".json"), "--junit", reports.with_suffix(".xml")]
        reporting = command in ("run", "plan", "show", "watch", "rerun", "merge")
        process = self.spawn(command, *(options if reporting else []), *arguments, **more)
        return Running(process, reports)

    def muster(self, *arguments, **more):
        return self.start(*arguments, **more).wait()

    def shell(self, command):
        return subprocess.run(
            ["bash", "-c", command], cwd=self.path, env=self.env, capture_output=True, text=True
        )

    def use_lone_muster(self):
        """From now on runs a copy in ../bin, which has no kernel program beside it."""
        (self.scratch / "bin").mkdir(exist_ok=True)
        self.use_program(shutil.copy(MUSTER, self.scratch / "bin"))

    def use_program(self, path):
        self.prefix = ["sh", "-c", f'shift; exec {path} "$@"', "sh"]

    def run_commands(self, *commands, keys="", options=()):
        self.write("muster.toml", f"[suite.a]\ncommands = {json.dumps(commands)}\n{keys}")
        return self.muster("run", *options)

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()
