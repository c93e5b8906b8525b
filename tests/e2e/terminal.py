import os
import pty
import select

from .project import PATIENCE


class AtTerminal:
    """muster with a terminal for its input and output."""

    def __init__(self, project, *arguments):
        self._ours, theirs = pty.openpty()
        self.process = project.spawn(*arguments, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        self.shown = b""

    def read_until(self, text):
        while text not in self.shown:
            assert select.select([self._ours], [], [], PATIENCE)[0], self.shown
            self.shown += os.read(self._ours, 1 << 16)

    def type(self, text):
        os.write(self._ours, text)

    def close(self):
        os.close(self._ours)
