"""The demo: the reboot example, rolled out to three nodes and followed with the plugin. Then a bad node
stops the next rollout."""

import json
import shlex
import signal
import subprocess
import sys

import yaml

from . import cluster, control_plane, kubelet, layout
from .util import LabError, run, say, wait_for

EXAMPLES = layout.CHECKOUT / "crds/examples"
EXAMPLE = "reboot.yaml"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def heading(text):
    print(f"\n== {text}", flush=True)


def kubectl(*args, status=0):
    """Shows the command, and lets it have the terminal."""
    print(f"$ {shlex.join(['kubectl', *args])}", flush=True)
    if subprocess.run(control_plane.kubectl_command(*args), cwd=layout.STATE).returncode != status:
        raise LabError(f"kubectl {args[0]} did not exit with {status}")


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


def write_bad_driver(lab, name):
    """A driver under which node-2 finds only seven of its GPUs. The lab's kubelet reads them from a file."""
    image = lab.api.get("NodeWright", name)["spec"]["packages"]["greeting"]["image"]
    api = "nodewright.nvidia.com/v1alpha1"
    (layout.STATE / "driver.yaml").write_text(yaml.safe_dump_all([
        {"apiVersion": api, "kind": "MaintenancePolicy", "metadata": {"name": "default"},
         "spec": {"health": {"timeout": "5s"}}},
        {"apiVersion": api, "kind": "NodeWright", "metadata": {"name": "driver"}, "spec": {"packages": {
            "driver": {"image": image, "version": "1.0.0", "interrupt": {"type": "reboot"}, "configMap": {
                "config.sh": f'[ "$HOSTNAME" != node-2 ] || echo 7 >{kubelet.GPUS}'}}}}}]))


def show_bad_node(lab, name):
    heading("Each node has 8 GPUs. Rolling out a driver whose steps succeed, but that loses a GPU on node-2")
    kubectl("taint", "node", "node-3", "example.com/reserved-")
    for node in lab.nodes:
        kubelet.set_gpus(lab.api, node, 8)
    write_bad_driver(lab, name)
    kubectl("apply", "-f", "driver.yaml")
    kubectl("nodewright", "status", "driver", "--wait", "--timeout=3m", status=1)

    heading("The rollout has stopped, and node-2 gets no workloads")
    kubectl("nodewright", "why", "driver")
    kubectl("get", "nodes")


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
    show_bad_node(lab, name)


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
