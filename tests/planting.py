"""Builds a program with one piece of its source changed."""

import json
import shlex
import subprocess

from paths import BIN_DIR, ROOT


def plant(program, name, right, wrong, folder):
    """Gives the path of a copy of `program`, in whose source file `name` a text is replaced."""
    source = (ROOT / name).read_text()
    assert right in source
    (folder / "bug.cc").write_text(source.replace(right, wrong))
    build = BIN_DIR.parent
    entries = json.loads((build / "compile_commands.json").read_text())
    words = shlex.split(next(entry for entry in entries if entry["file"].endswith(name))["command"])
    subprocess.run([*words[: words.index("-o")], "-w", "-c", "bug.cc"], cwd=folder, check=True)
    # The linker then has no need of the right object in its library.
    link = subprocess.check_output(
        ["ninja", "-t", "commands", "-s", f"bin/{program}"], cwd=build, text=True
    )
    planted = link.replace(f"-o bin/{program}", f"{folder}/bug.o -o {folder}/planted")
    subprocess.run(planted, shell=True, cwd=build, check=True)
    return folder / "planted"
