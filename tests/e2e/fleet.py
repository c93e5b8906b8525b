"""A coordinator and workers, each a process of its own on loopback."""

import itertools
import json
import re

from .loopback import fetch
from .project import wait_for


class Fleet:
    _logs = itertools.count()

    def __init__(self, project):
        self._project = project
        self.address = "127.0.0.1:0"

    def _start(self, ready, *arguments):
        log = self._project.scratch / f"fleet-{next(self._logs)}.log"
        with log.open("w") as file:
            process = self._project.spawn(*arguments, stdout=file, stderr=file)

        def announcement():
            assert process.poll() is None, log.read_text()
            return re.search(ready, log.read_text())

        process.log = log
        return process, wait_for(announcement)

    def start(self, *options):
        """Called again, it takes the same port."""
        self.coordinator, found = self._start(
            r"listening on (\S+), with metrics at (\S+/metrics)",
            *("coordinator", "--listen", self.address, "--metrics-listen", "127.0.0.1:0"),
            *options,
        )
        self.address, self.metrics_url = found.groups()
        self.site = self.metrics_url.removesuffix("/metrics")
        self._project.env["MUSTER_COORDINATOR"] = self.address
        return self

    def restart(self, *options):
        self.coordinator.kill()
        self.coordinator.wait()
        return self.start(*options)

    def await_passes(self, count):
        pattern = r'muster_tests_total{.*outcome="passed".*} (\d+)'
        wait_for(lambda: sum(map(int, re.findall(pattern, self.metrics()))) >= count)

    def leads(self):
        return "\nmuster_leader 1" in self.metrics()

    def add_worker(self, name, *options):
        return self._start("joined", "worker", "--name", name, *options)[0]

    def workers(self):
        listed = json.loads(self._project.muster("workers", "--json").out)
        return {worker["name"]: worker for worker in listed.get("workers", [])}

    def metrics(self):
        return fetch(self.metrics_url)[1]

    def figure(self, name, **labels):
        """The sum of the series that have these labels."""
        lines = re.findall(rf"^{name}(?:{{(.*)}})? (\S+)$", self.metrics(), re.MULTILINE)
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        values = [float(value) for own, value in lines if all(word in own for word in wanted)]
        return sum(values) if values else None
