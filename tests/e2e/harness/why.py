"""Reads what `kubectl nodewright why` says, and does as it says."""

import shlex
import subprocess
import tempfile
from pathlib import Path

from nodelab import layout, network
from nodelab.util import wait_for

from . import plugin
from .fleet import ROLLOUT_TIMEOUT

ROUTINE = {"PullingImage", "Draining", "Rebooting", "Working", "WaitingForPlace", "WaitingForBatch"}


class Answer:
    """Waits until the nodes have these causes, and no other node has any."""

    def __init__(self, fleet, resource, causes, *args, failed=None):
        wanted = {str(node): cause for node, cause in causes.items()}

        # A wait that the agent retries can lapse for a moment, so the text must agree with the data.
        def ask():
            self.data, self.text = plugin.data("why", resource, *args), None
            nodes = [node for group in self.data["causes"] for node in group["nodes"]]
            if ({node["name"]: node["cause"] for node in nodes} == wanted
                    and failed in (None, sum(node["failed"] for node in nodes))):
                self.text = plugin.run("why", resource, *args).stdout
            return self.data, self.text

        def agree(_):
            return self.text and {line.strip() for line in self.text.splitlines()}.issuperset(
                command for cause in set(wanted.values()) - ROUTINE for command in self.commands(cause))

        self.fleet = fleet
        wait_for(f"{resource} to wait for {wanted}", ask, agree, ROLLOUT_TIMEOUT, interval=0.1)

    def commands(self, cause, roles=("look", "fix")):
        [group] = [group for group in self.data["causes"] if group["cause"] == cause]
        commands = [command for advice in group["remedy"] if advice["role"] in roles
                    for command in advice["commands"]]
        assert commands, group
        return commands

    def follow(self, cause, roles=("look", "fix"), edit="", files=None):
        """Pastes the commands into a shell, and returns their output. The editor is the sed script `edit`."""
        with tempfile.TemporaryDirectory() as directory:
            for name, text in (files or {}).items():
                Path(directory, name).write_text(text)
            return "".join(self._paste(command, directory, edit) for command in self.commands(cause, roles))

    def _paste(self, command, directory, edit):
        words = shlex.split(command)
        if words[0] == "ssh":
            # Nodes have no sshd, and their commands run as root. A reboot may cut its own short.
            remote = " ".join(words[2:]).replace("sudo ", "")
            return self.fleet.node(words[1]).run("sh", "-c", remote, check="reboot" not in remote).stdout

        assert words[0] == "kubectl"
        env = plugin.environment(PATH=f"{layout.BUILD}:{layout.BIN}:{layout.SYSTEM_PATH}",
                                 KUBECACHEDIR=layout.STATE / "kubectl", KUBE_EDITOR=f"sed -i {edit}")
        result = subprocess.run(network.command(network.CONTROL, ["bash", "-o", "pipefail", "-c", command]),
                                cwd=directory, env=env, text=True, stdin=subprocess.DEVNULL,
                                capture_output=True, timeout=ROLLOUT_TIMEOUT)
        assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
        return result.stdout
