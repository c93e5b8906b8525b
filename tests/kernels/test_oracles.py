"""Checks the references against ml_dtypes and PyTorch, in an environment of their own."""

import os
import subprocess
from pathlib import Path

import pytest
from paths import BIN_DIR


@pytest.mark.parametrize("oracle", ["ml_dtypes", "pytorch"])
def test_the_references_agree_with(conda_bin, oracle):
    python = conda_bin("torch") / "python"
    # The outer pytest's settings, and any runner's descriptors, are not for the inner one.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PYTEST_", "PYTHON", "MUSTER_"))
    }
    checks = sorted(Path(__file__).parent.glob("*oracle_checks.py"))
    alone = ["--noconftest", "-pno:cacheprovider", "-oaddopts="]
    result = subprocess.run(
        [python, "-m", "pytest", "-q", *alone, "-k", oracle, *checks],
        env={**inherited, "REFERENCE_FILTER": str(BIN_DIR / "kernels_reference_filter")},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
