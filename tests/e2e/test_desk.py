"""What a developer does with muster at a terminal, between one edit and the next."""

from .project import PYTEST


def test_a_snapshot_has_pytests_cache_only_when_the_command_reads_it(project, fleet):
    project.write(".gitignore", ".pytest_cache\n")
    project.write(".pytest_cache/v/mark", "")
    project.write(
        "test_a.py", "import os\ndef test_a(): assert os.path.exists('.pytest_cache/v/mark')"
    )
    project.shell("git init")
    fleet.start().add_worker("w", "--slots", 1)
    assert project.muster("run", "--", *PYTEST, "--ff").outcomes == {"test_a": "passed"}
    assert project.muster("run", "--", *PYTEST).outcomes == {"test_a": "failed"}
