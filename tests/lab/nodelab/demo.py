"""The demo: the reboot example, rolled out to three nodes and followed with the plugin."""

import json
import shlex
import signal
import subprocess
import sys

import yaml

from . import cluster, control_plane, layout
from .util import LabError, run, say, wait_for

EXAMPLES = layout.CHECKOUT / "crds/examples"
EXAMPLE = "reboot.yaml"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def heading(text):
    print(f"\n== {text}", flush=True)


def kubectl(*args):
    """Shows the command, and lets it have the terminal."""
    print(f"$ {shlex.join(['kubectl', *args])}", flush=True)
    if subprocess.run(control_plane.kubectl_command(*args), cwd=layout.STATE).returncode != 0:
        raise LabError(f"kubectl {args[0]} failed")


def write_example(lab):
    """Writes it with an image of the lab's registry, and returns the NodeWright's name."""
    image = lab.registry.push(EXAMPLES / "shell", "shell:1.0.0")
    documents = list(filter(None, yaml.safe_load_all((EXAMPLES / EXAMPLE).read_text())))
    [resource] = [document for document in documents if document["kind"] == "NodeWright"]
    for package in resource["spec"]["packages"].values():
        package["image"] = image
    (layout.STATE / EXAMPLE).write_text(yaml.safe_dump_all(documents))
    return resource["metadata"]["name"]


def suggested_fix(name):
    answer = json.loads(run(*control_plane.kubectl_command("nodewright", "why", name, "--output=json")))
    [command] = [command for cause in answer["causes"] for advice in cause["remedy"]
                 if advice["role"] == "fix" and cause["cause"] == "TaintNotTolerable"
                 for command in advice["commands"]]
    return shlex.split(command)[1:]


def show():
    heading("Starting a cluster of three nodes")
    lab = cluster.up(3)
    kubectl("get", "nodes")

    heading(f"What would crds/examples/{EXAMPLE} do?")
    name = write_example(lab)
    kubectl("nodewright", "plan", "-f", EXAMPLE)

    heading("Applying it, with a taint in the way")
    kubectl("taint", "node", "node-3", "example.com/reserved:NoSchedule")
    kubectl("apply", "-f", EXAMPLE)
    wait_for("a stage to run", lambda: any(
        resource.get("running") for assignment in lab.api.list("NodeAssignment")
        for resource in assignment.get("status", {}).get("resources", [])))
    kubectl("nodewright", "why", name)

    heading("Doing as it says, and following the nodes through their stages and reboots")
    kubectl(*suggested_fix(name))
    kubectl("nodewright", "status", name, "--wait", "--timeout=3m")

    heading(f"On node-1: journalctl NODEWRIGHT_NAME={name}")
    print(lab.nodes[0].run("journalctl", "--no-hostname", f"NODEWRIGHT_NAME={name}").stdout, end="")


def main():
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        show()
        return 0
    except (LabError, OSError) as error:
        say(error)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        cluster.down()
        heading("The lab is removed")


if __name__ == "__main__":
    sys.exit(main())
