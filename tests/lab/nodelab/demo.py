"""The demo: the reboot example, rolled out to three nodes."""

import json
import signal
import sys
import time

import yaml

from . import cluster, control_plane, layout
from .util import LabError, run, say

EXAMPLES = layout.CHECKOUT / "crds/examples"
PREFIX = "nodewright.nvidia.com/"
TIMEOUT_SECONDS = 180
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def heading(text):
    print(f"\n== {text}")


def kubectl(*args, input=""):
    print(run(*control_plane.kubectl_command(*args), input=input), end="")


def apply_example(lab):
    """Returns the NodeWright's name."""
    image = lab.registry.push(EXAMPLES / "shell", "shell:1.0.0")
    documents = list(filter(None, yaml.safe_load_all((EXAMPLES / "reboot.yaml").read_text())))
    [resource] = [document for document in documents if document["kind"] == "NodeWright"]
    for package in resource["spec"]["packages"].values():
        package["image"] = image
    kubectl("apply", "--filename=-", input=yaml.safe_dump_all(documents))
    return resource["metadata"]["name"]


def describe(node, body, name):
    annotations = body["metadata"].get("annotations", {})
    entries = json.loads(annotations.get(f"{PREFIX}nodeState_{name}", "{}")).values()
    return "{:8}{:11}{:13}{:13}{}".format(
        node.name,
        f"boot {node.boot_count()}" if node.is_up() else "rebooting",
        "cordoned" if body["spec"].get("unschedulable") else "schedulable",
        annotations.get(f"{PREFIX}status_{name}", "-"),
        ", ".join(f"{entry['name']}: {entry['stage']} {entry['state']}" for entry in entries))


def follow(lab, name):
    """Prints a line for each change to a node, until the rollout is complete."""
    start, shown = time.monotonic(), {}
    while True:
        status = lab.api.get("NodeWright", name).get("status", {})
        elapsed = time.monotonic() - start
        for body in lab.api.list("Node"):
            node = lab.node(body["metadata"]["name"])
            line = describe(node, body, name)
            if shown.get(node) != line:
                shown[node] = line
                print(f"{elapsed:5.1f} s  {line}".rstrip())
        if status.get("status") == "complete":
            return
        if status.get("status") == "erroring" or elapsed > TIMEOUT_SECONDS:
            raise LabError(f"the rollout did not complete:\n{yaml.safe_dump(status)}")
        time.sleep(0.05)


def show():
    heading("Starting a cluster of three nodes")
    lab = cluster.up(3)
    kubectl("get", "nodes")

    heading("Applying crds/examples/reboot.yaml")
    name = apply_example(lab)

    heading("Following the nodes through their stages and reboots")
    follow(lab, name)
    print()
    kubectl("get", "nodewright", name)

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
