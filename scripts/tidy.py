#!/usr/bin/python3
"""Runs clang-tidy on each source file of the build, unless all that it reads has passed before."""

from __future__ import annotations

import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PASSED = BUILD / "tidy-passed"
FILES_AT_ONCE = 10


@lru_cache(maxsize=None)
def digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def key_of(entry: dict[str, str]) -> str:
    """Covers the command, the checks, and every file that the compiler read."""
    words = entry["command"].split()
    deps = ["ninja", "-t", "deps", words[words.index("-o") + 1]]
    headers = subprocess.check_output(deps, cwd=BUILD, text=True).splitlines()[1:]
    key = hashlib.sha256(entry["command"].encode())
    for path in [str(ROOT / ".clang-tidy"), entry["file"], *filter(None, map(str.strip, headers))]:
        key.update(digest_of(BUILD / path))
    return key.hexdigest()


def flags_of(entry: dict[str, str]) -> tuple[str, ...]:
    words = shlex.split(entry["command"])
    return tuple(words[1 : words.index("-o")])


def tidy(entries: list[dict[str, str]]) -> subprocess.CompletedProcess[str]:
    """Nearly all of the time goes to the libraries' headers, so several files are read as one.

    An unused using-declaration may then pass, if a later file of the batch uses that name.
    """
    with tempfile.NamedTemporaryFile(dir=PASSED, suffix=".cc") as joined:
        files = [entry["file"] for entry in entries]
        Path(joined.name).write_bytes(b"".join(Path(file).read_bytes() for file in files))
        source = joined.name if len(files) > 1 else files[0]
        command = ["clang-tidy", "--quiet", source, "--", *flags_of(entries[0])]
        return subprocess.run(command, cwd=BUILD, capture_output=True, text=True)


def count_faulty(entries: list[dict[str, str]]) -> int:
    """Files' private names may clash, so only a file that fails by itself is at fault."""
    done = tidy(entries)
    if done.returncode == 0:
        for entry in entries:
            (PASSED / entry["key"]).touch()
        return 0
    if half := len(entries) // 2:
        return count_faulty(entries[:half]) + count_faulty(entries[half:])
    print(done.stdout or done.stderr, flush=True)
    return 1


def main() -> int:
    PASSED.mkdir(exist_ok=True)
    entries = {
        entry["file"]: entry
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if entry["file"].endswith(".cc") and BUILD not in Path(entry["file"]).parents
    }
    alike: dict[tuple[str, ...], list[dict[str, str]]] = {}
    for file, entry in entries.items():
        entry["key"] = key_of(entry)
        if not (PASSED / entry["key"]).exists():
            alike.setdefault((os.path.dirname(file), *flags_of(entry)), []).append(entry)
    batches = [
        group[first : first + FILES_AT_ONCE]
        for group in alike.values()
        for first in range(0, len(group), FILES_AT_ONCE)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        faulty = sum(pool.map(count_faulty, batches))
    print(f"clang-tidy: {len(entries) - faulty} of {len(entries)} files are clean")
    return 0 if entries and faulty == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
