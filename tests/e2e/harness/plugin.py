"""Runs this build's kubectl plugin, by default as the lab's administrator."""

import json
import os
import pty
import subprocess

from nodelab import layout, network, pki
from nodelab.util import LabError

from .fleet import ROLLOUT_TIMEOUT

BINARY = layout.BUILD / "kubectl-nodewright"


def command(*args):
    """The API server exists only in the lab's network."""
    return network.command(network.CONTROL, [BINARY, *map(str, args)])


def environment(**changes):
    """Nothing of the caller's gets in, such as a proxy or a kubeconfig. None removes a variable."""
    variables = {"PATH": layout.SYSTEM_PATH, "KUBECONFIG": pki.kubeconfig_path("admin"), **changes}
    return {name: str(value) for name, value in variables.items() if value is not None}


def run(*args, input="", status=0, env=None):
    """Returns a CompletedProcess. Raises unless it exits with `status`, or that is None."""
    result = subprocess.run(command(*args), input=input, env=environment(**env or {}),
                            capture_output=True, text=True, timeout=ROLLOUT_TIMEOUT)
    if status not in (None, result.returncode):
        raise LabError(f"{args} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


def data(*args, **options):
    """What it prints with `-o json`."""
    return json.loads(run(*args, "-ojson", **options).stdout)


def start(*args, env=None):
    """For a verb that waits: returns a Popen with piped text, which the caller ends."""
    return subprocess.Popen(command(*args), env=environment(**env or {}), text=True,
                            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def on_terminal(*args, env=None):
    """All that it writes to a terminal, escape sequences included."""
    ours, theirs = pty.openpty()
    output = b""
    with subprocess.Popen(["timeout", "--foreground", str(ROLLOUT_TIMEOUT), *command(*args)],
                          env=environment(**{"TERM": "xterm", **(env or {})}),
                          stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        try:
            while chunk := os.read(ours, 4096):
                output += chunk
        except OSError:  # How Linux says that the other end has closed.
            pass
    os.close(ours)
    return output.decode().replace("\r\n", "\n")
