"""The process behind a powered node: boots it, and boots it again when it reboots.

It runs in the node's network namespace, so its kubelet loses the API server when the node does.
"""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from . import layout, network
from .kubelet import Kubelet
from .node import Node
from .service import Cgroup, cgroup2_mount

EXIT_REBOOT = 133

# Whatever the machine has, nspawn gets to see pure cgroup v2, and a /run folder that goes with it.
PRIVATE_MOUNTS = """
mount --bind "$0" /sys/fs/cgroup
mkdir -p /run/systemd/nspawn
mount -t tmpfs tmpfs /run/systemd/nspawn
exec "$@"
"""


def nspawn_command(node):
    return [
        "unshare", "--mount", "sh", "-ec", PRIVATE_MOUNTS, cgroup2_mount(),
        "systemd-nspawn", "--boot", "--quiet", "--register=no", "--keep-unit", "--settings=no",
        f"--machine={node.name}", f"--directory={node.disk.root}",
        f"--network-namespace-path={network.NAMESPACES / node.netns}",
        "--console=read-only", "--link-journal=no", "--resolv-conf=off", "--timezone=off",
        *([f"--bind={layout.FINDINGS}"] if layout.FINDINGS.exists() else []),
        "--", "systemd.unit=multi-user.target",
    ]


def read_init_pid(notifications, nspawn):
    """Returns the PID of the node's init once nspawn has started it; None if nspawn ends first."""
    while nspawn.poll() is None:
        try:
            lines = notifications.recv(4096).decode().splitlines()
        except TimeoutError:
            continue
        for line in lines:
            if line.startswith("X_NSPAWN_LEADER_PID="):
                return int(line.partition("=")[2])
    return None


def record_boot(node, pid):
    boot_id = Path(f"/proc/{pid}/root/proc/sys/kernel/random/boot_id").read_text().strip()
    with node.boots_path.open("a") as boots:
        boots.write(json.dumps({"id": boot_id, "pid": pid}) + "\n")


def boot(node):
    """Runs the node until it halts, and returns nspawn's exit status."""
    cgroup = Cgroup(f"{node.name}/machine")
    address = layout.NODES / node.name / "notify"
    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifications:
        notifications.bind(str(address))
        notifications.settimeout(0.2)
        nspawn = subprocess.Popen(cgroup.command(nspawn_command(node)), env={
            **os.environ, "NOTIFY_SOCKET": str(address), "SYSTEMD_NSPAWN_LOCK": "0"})
        if pid := read_init_pid(notifications, nspawn):
            record_boot(node, pid)

    # The socket is closed by now: nspawn goes on notifying, and would block on one that nobody reads.
    while nspawn.poll() is None and not node.is_up():
        time.sleep(0.02)
    with Kubelet(node):
        nspawn.wait()
    cgroup.destroy()
    return nspawn.returncode


if __name__ == "__main__":
    while boot(Node(sys.argv[1])) == EXIT_REBOOT:
        pass
