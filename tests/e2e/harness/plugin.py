"""Runs this build's kubectl plugin, by default as the lab's administrator."""

import json
import os
import pty
import subprocess

from nodelab import layout, pki
from nodelab.util import LabError

from .fleet import ROLLOUT_TIMEOUT

BINARY = layout.BUILD / "kubectl-nodewright"


def environment(**changes):
    """Nothing of the caller's gets in, such as a proxy or a kubeconfig. None removes a variable."""
    variables = {"PATH": layout.SYSTEM_PATH, "KUBECONFIG": pki.kubeconfig_path("admin"), **changes}
    return {name: str(value) for name, value in variables.items() if value is not None}


def run(*args, input="", status=0, env=None):
    """Returns a CompletedProcess. Raises unless it exits with `status`, or that is None."""
    result = subprocess.run([BINARY, *map(str, args)], input=input, env=environment(**env or {}),
                            capture_output=True, text=True, timeout=ROLLOUT_TIMEOUT)
    if status not in (None, result.returncode):
        raise LabError(f"{result.args[1:]} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


def data(*args, **options):
    """What it prints with `-o json`."""
    return json.loads(run(*args, "-ojson", **options).stdout)


def start(*args, env=None):
    """For a verb that waits: returns a Popen with piped text, which the caller ends."""
    return subprocess.Popen([BINARY, *map(str, args)], env=environment(**env or {}), text=True,
                            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def on_terminal(*args, env=None):
    """All that it writes to a terminal, escape sequences included."""
    ours, theirs = pty.openpty()
    output = b""
    with subprocess.Popen(["timeout", "--foreground", str(ROLLOUT_TIMEOUT), BINARY, *map(str, args)],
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
