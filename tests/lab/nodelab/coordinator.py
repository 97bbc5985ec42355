"""The coordinator, restarted whenever it exits, as a Deployment would do."""

import contextlib
import os
import signal

from . import layout, pki
from .service import Service
from .util import wait_for

ACCOUNT = "nodewright-coordinator"

# The shell takes SIGTERM only once the coordinator has ended.
RESTART_LOOP = """
trap 'stopping=1' TERM
while [ -z "$stopping" ]; do
    "$@"
    echo "lab: the coordinator exited with $?"
    [ -n "$stopping" ] || sleep 0.2
done
"""


class Coordinator:
    """One replica. "coordinator-2" is another, which listens one port higher."""

    def __init__(self, name="coordinator", tree=layout.CHECKOUT):
        self.program = tree / "build/nodewright-coordinator"
        self.service = Service(name)
        offset = int(name.partition("-")[2] or 1) - 1
        self.probe_port, self.metrics_port = 8081 + offset, 8443 + offset
        moved = [f"--probe-port=:{self.probe_port}", f"--metrics-port=:{self.metrics_port}"]
        self.ports = moved if offset else []

    def start(self, *options):
        if not self.service.is_running():
            self.service.start("sh", "-c", RESTART_LOOP, "-", self.program,
                               "--kubeconfig", pki.kubeconfig_path(ACCOUNT),
                               "--namespace", layout.NAMESPACE, *self.ports, *options)
        self.service.wait_until("the coordinator to run", self.pid, timeout=10)

    def stop(self):
        """Sends SIGTERM and waits. It stays down until started."""
        self.service.terminate()

    def kill(self):
        """Sends SIGKILL. It stays down until started."""
        self.service.kill()

    def crash(self):
        """Sends SIGKILL, and returns once it runs again."""
        old = wait_for("the coordinator to run", self.pid)
        os.kill(old, signal.SIGKILL)
        wait_for("the coordinator to run again", self.pid, lambda pid: pid not in (None, old))

    def pid(self):
        for pid in self.service.cgroup.pids():
            with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline") as cmdline:
                if os.path.basename(cmdline.read().split("\0")[0]) == self.program.name:
                    return pid
        return None

    def log(self):
        return self.service.log()
