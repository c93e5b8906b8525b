"""The seeded edits that bench/reuse makes to a project."""

from __future__ import annotations

import ast
import os
import random
from pathlib import Path
from typing import Callable, NamedTuple

OPERATORS = {"+": "-", "-": "+", "==": "!=", "!=": "==", "<": ">", ">": "<", "<=": ">", ">=": "<"}
OPERATORS.update({"and": "or", "or": "and", "is": "is not", "is not": "is", "in": "not in"})
CONFTEST = """\
import pytest

@pytest.fixture(autouse=True)
def planted_{0}(request):
    assert len(request.node.name) % 16 != {0}
"""


class Edit(NamedTuple):
    path: Path
    content: bytes | None  # None for no file.
    keeps_time: bool = False

    def apply(self) -> Edit:
        """Returns the edit that undoes it."""
        before = self.path.stat() if self.path.exists() else None
        undo = Edit(self.path, self.path.read_bytes() if before else None)
        if self.content is None:
            self.path.unlink()
        else:
            self.path.write_bytes(self.content)
        if self.keeps_time and before:
            os.utime(self.path, ns=(before.st_atime_ns, before.st_mtime_ns))
        return undo


class _Change(NamedTuple):
    kind: str
    start: int
    end: int
    text: str


def _changes(source: bytes) -> list[_Change]:
    starts = [0]
    for line in source.splitlines(keepends=True):
        starts.append(starts[-1] + len(line))

    def span(node: ast.expr) -> tuple[int, int]:
        assert node.end_lineno and node.end_col_offset is not None
        start = starts[node.lineno - 1] + node.col_offset
        return start, starts[node.end_lineno - 1] + node.end_col_offset

    def operator(left: ast.expr, right: ast.expr) -> None:
        start, end = span(left)[1], span(right)[0]
        if new := OPERATORS.get(source[start:end].decode().strip()):
            found.append(_Change("operator", start, end, f" {new} "))

    def visit(node: ast.AST, in_function: bool) -> None:
        constant = "constant" if in_function else "module constant"
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            new = not node.value if isinstance(node.value, bool) else node.value + 1
            found.append(_Change(constant, *span(node), repr(new)))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            found.append(_Change(constant, *span(node), repr(node.value + "x")))
        elif isinstance(node, ast.Return) and node.value:
            found.append(_Change("return", *span(node.value), "None"))
        elif isinstance(node, ast.BinOp):
            operator(node.left, node.right)
        elif isinstance(node, ast.Compare):
            operator(node.left, node.comparators[0])
        elif isinstance(node, ast.BoolOp):
            operator(*node.values[:2])
        docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not docstring and not isinstance(node, ast.JoinedStr):
            for child in ast.iter_child_nodes(node):
                visit(child, in_function or isinstance(node, ast.FunctionDef))

    found: list[_Change] = []
    visit(ast.parse(source), False)
    return found


class Editor:
    """Each kind of edit gives None where the file that it drew has no place for one."""

    def __init__(self, files: list[Path], sources: Path, tests: list[Path], seed: int) -> None:
        self._random = random.Random(seed)
        self._tests = tests
        self._sources = [one for one in files if sources in one.parents and one.suffix == ".py"]
        self._readmes = [one for one in files if one.stem == "README"]
        folders = {sources, *(test.parent for test in tests)}
        self._data = [one for one in files if folders & set(one.parents) and one.suffix != ".py"]
        self._kinds: dict[str, Callable[[], Edit | None]] = {
            "a constant in a function": lambda: self._code("constant"),
            "a constant of a module": lambda: self._code("module constant"),
            "an operator": lambda: self._code("operator"),
            "a return value": lambda: self._code("return"),
            "code, at the same size and time": lambda: self._code("operator", keeps_time=True),
            "a data file": lambda: self._edit_data(keeps_time=False),
            "data, at the same size and time": lambda: self._edit_data(keeps_time=True),
            "a data file deleted": self._delete_data,
            "a conftest.py": self._conftest,
            "a shadowing module": self._shadow,
            "a comment in a test file": lambda: self._comment(self._tests),
            "a README": lambda: self._comment(self._readmes),
        }

    def draw(self) -> tuple[str, Edit]:
        while True:
            kind = self._random.choice(list(self._kinds))
            for _ in range(20):
                if edit := self._kinds[kind]():
                    return kind, edit

    def _file(self, files: list[Path]) -> Path | None:
        present = [one for one in files if one.is_file()]
        return self._random.choice(present) if present else None

    def _code(self, kind: str, keeps_time: bool = False) -> Edit | None:
        if not (path := self._file(self._sources)):
            return None
        source = path.read_bytes()
        changes = [one for one in _changes(source) if one.kind == kind]
        changes = [one for one in changes if not keeps_time or len(one.text) == one.end - one.start]
        if not changes:
            return None
        _, start, end, text = self._random.choice(changes)
        return Edit(path, source[:start] + text.encode() + source[end:], keeps_time)

    def _edit_data(self, keeps_time: bool) -> Edit | None:
        if not (path := self._file(self._data)):
            return None
        data = path.read_bytes()
        letters = [at for at in range(len(data)) if data[at : at + 1].isalpha()]
        if not letters:
            return None
        at = self._random.choice(letters)
        text = data[at : at + 1].swapcase() + (b"" if keeps_time else b"x")
        return Edit(path, data[:at] + text + data[at + 1 :], keeps_time)

    def _delete_data(self) -> Edit | None:
        path = self._file(self._data)
        return Edit(path, None) if path else None

    def _conftest(self) -> Edit:
        path = self._random.choice(self._tests).with_name("conftest.py")
        before = path.read_bytes() if path.exists() else b""
        return Edit(path, before + CONFTEST.format(self._random.randrange(16)).encode())

    def _shadow(self) -> Edit | None:
        """An empty module, beside a test file, with the name of one that the file imports."""
        test = self._random.choice(self._tests)
        names = set()
        for node in ast.walk(ast.parse(test.read_bytes())):
            if isinstance(node, ast.Import):
                names.add(node.names[0].name.partition(".")[0])
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.add(node.module.partition(".")[0])
        if not names:
            return None
        path = test.with_name(self._random.choice(sorted(names)) + ".py")
        return None if path.exists() else Edit(path, b"")

    def _comment(self, files: list[Path]) -> Edit | None:
        path = self._file(files)
        return Edit(path, path.read_bytes() + b"\n# A remark.\n") if path else None
