"""A root folder whose only libraries are those of glibc 2.28, with Python, pip and a shell."""

import os
import shlex
import shutil
import subprocess

import pytest

UNSHARE = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]


class OldSystem:
    def __init__(self, project, conda_prefix):
        if subprocess.run([*UNSHARE, "true"]).returncode != 0:
            pytest.skip("needs root, or user namespaces")
        self._project = project
        self.root = project.scratch / "root"
        (sysroot,) = conda_prefix.glob("*-conda-linux-gnu/sysroot")
        shutil.copytree(sysroot / "lib64", self.root / "lib64", symlinks=True)
        (self.root / "lib").symlink_to("lib64")
        programs = conda_prefix / "bin"
        (self.root / "bin").mkdir()
        (self.root / "bin/sh").symlink_to(programs / "bash")
        (self.root / "etc").mkdir()
        (self.root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n")
        (self.root / "etc/hosts").write_text("127.0.0.1 localhost\n")

        steps = []
        for folder in "/dev", "/proc", "/sys", conda_prefix, project.scratch:
            os.makedirs(f"{self.root}{folder}", exist_ok=True)
            # The root lies inside the scratch folder, and must not be mounted inside itself.
            how = "--bind" if folder == project.scratch else "--rbind"
            steps.append(shlex.join(["mount", how, str(folder), f"{self.root}{folder}"]))
        path = f"PATH={project.scratch}/venv/bin:{programs}:/bin"
        inside = [shutil.which("chroot"), self.root, programs / "env", "-C", project.path, path]
        steps.append(f'exec {shlex.join(map(str, inside))} "$@"')
        self.prefix = [*UNSHARE, "sh", "-ec", "\n".join(steps), "sh"]

    def shell(self, command):
        return self._project.shell(shlex.join([*self.prefix, "sh", "-c", command]))

    def output(self, command):
        done = self.shell(command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
