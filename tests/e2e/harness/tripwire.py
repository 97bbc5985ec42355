"""Kills a node's agent, or cuts the node's power, straight after a chosen write of the agent's record."""

import contextlib
import socket
import threading
from pathlib import Path

from nodelab import disk
from nodelab.util import run

LIBRARY = "/usr/lib/tripwire.so"
SOCKET = "/var/lib/lab/tripwire"


class Tripwire:
    """In force for the length of a `with` block."""

    def __init__(self, node):
        self.node = node
        self.writes = 0
        self.tripped = False
        self.crashed_boots = set()
        self._fault = self._at = None
        self._listener = socket.socket(socket.AF_UNIX)
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def arm(self, fault, at):
        """Counts writes from now. After number `at` comes the fault, which is "kill" or "crash"."""
        self.writes, self.tripped, self._fault, self._at = 0, False, fault, at

    def __enter__(self):
        run("cc", "-shared", "-fPIC", "-o", self.node.disk.path(LIBRARY), Path(__file__).with_suffix(".c"))
        self.node.write(f"/etc/systemd/system/{disk.AGENT_UNIT}.d/tripwire.conf",
                        f"[Service]\nEnvironment=LD_PRELOAD={LIBRARY}\nRestartSec=0\n")
        self.node.disk.path(SOCKET).parent.mkdir(exist_ok=True)
        self._listener.bind(str(self.node.disk.path(SOCKET)))
        self._listener.listen()
        self._thread.start()
        self.node.sh(f"systemctl daemon-reload; systemctl restart {disk.AGENT_UNIT}")
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()

    def _serve(self):
        while True:
            try:
                agent, _ = self._listener.accept()
            except OSError:
                return
            with agent:
                self.writes += 1
                if self.writes == self._at:
                    self._trip(agent)

    def _trip(self, agent):
        self.tripped = True
        if self._fault == "kill":
            # A shutdown may have got there first.
            with contextlib.suppress(BrokenPipeError):
                agent.send(b"k")
        else:
            self.crashed_boots.add(self.node.boot_id())
            self.node.power_off()
            self.node.power_on(wait=False)
