"""Real `dask scheduler` and `dask worker` processes on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Cluster:
    address: str
    folder: Path
    processes: list

    def add_worker(self):
        """Start a one-thread worker that nothing restarts, and return its process."""
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", str(self.folder)]
        return self.start("worker", self.address, *options)

    def start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        if arguments[0] == "scheduler":
            command += ["--dashboard-address", "127.0.0.1:0"]
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
        process = subprocess.Popen(command, cwd=self.folder, env=environment, stderr=subprocess.DEVNULL)
        self.processes.append(process)
        return process


@contextmanager
def dask_cluster(folder, workers=2):
    """Yield a Cluster. Its `processes` are the scheduler, then the workers."""
    pytest.importorskip("distributed")
    cluster, contact = Cluster("", folder, []), folder / "scheduler.json"
    try:
        scheduler = cluster.start("scheduler", "--port", "0", "--scheduler-file", str(contact))
        while not (contact.exists() and contact.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        cluster.address = json.loads(contact.read_text())["address"]
        for _ in range(workers):
            cluster.add_worker()
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()
