"""Slurm's own daemons on loopback, with a key, ports and folders of their own."""

import getpass
import os
import secrets
import socket
import subprocess
import tempfile
from pathlib import Path

from .loopback import free_port
from .project import wait_for

NODES = ["n1", "n2", "n3"]

# A job of the partition `urgent` pre-empts others. Each node has two GPUs, which are plain devices.
CONFIGURATION = """
ClusterName=muster
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MessageTimeout=60
ReturnToService=2
KillOnBadExit=1
WaitTime=1
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
{nodes}
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


class SlurmCluster:
    def __init__(self):
        # pytest's own folders are too deep for a socket's name.
        self._folder = tempfile.TemporaryDirectory(prefix="slurm-")
        self.folder = Path(self._folder.name)
        self.env = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self._daemons = []

    def start(self):
        folder, host = self.folder, socket.gethostname().split(".")[0]
        nodes = "\n".join(
            f"NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={free_port()} "
            "CPUs=2 Gres=gpu:2"
            for name in NODES
        )
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(
                host=host, port=free_port(), user=getpass.getuser(), folder=folder, nodes=nodes
            )
        )
        (folder / "gres.conf").write_text("Name=gpu File=/dev/zero\nName=gpu File=/dev/full\n")
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(secrets.token_bytes(64))
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self._spawn("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists)
        self._spawn("slurmctld", "-D")
        for name in NODES:
            (folder / name).mkdir()
            self._spawn("slurmd", "-D", "-N", name)
        self.await_idle()

    def _spawn(self, program, *arguments):
        with (self.folder / "log").open("a") as log:
            command = [f"/usr/sbin/{program}", *arguments]
            self._daemons.append(subprocess.Popen(command, env=self.env, stdout=log, stderr=log))

    def call(self, *command):
        env = {**self.env, "PATH": os.environ["PATH"]}
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout.split()

    def jobs(self, *filters):
        return self.call("squeue", "--noheader", "--format=%i", *filters)

    def await_idle(self):
        def idle():
            ended = [daemon.args for daemon in self._daemons if daemon.poll() is not None]
            assert not ended, (self.folder / "log").read_text()
            return self.call("sinfo", "-hN", "-pusual", "--format=%t") == ["idle"] * len(NODES)

        wait_for(idle)

    def reset(self):
        self.call("scancel", "--me")
        wait_for(lambda: not self.jobs())
        self.call("scontrol", "update", f"NodeName={','.join(NODES)}", "State=RESUME")
        self.await_idle()

    def close(self):
        for daemon in reversed(self._daemons):
            daemon.kill()
            daemon.wait()
        self._folder.cleanup()
