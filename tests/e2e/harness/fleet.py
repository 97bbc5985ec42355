"""The lab as a test sees it: nodes, packages and rollouts."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from nodelab import control_plane, kube, kubelet
from nodelab.cluster import Cluster
from nodelab.node import AGENT_UNIT, Node
from nodelab.util import LabError, wait_for

from . import manifests, packages, status

ROLLOUT_TIMEOUT = int(os.environ.get("LAB_TIMEOUT", 90))


class FleetNode(Node):
    """Adds to the host what its steps left on it, and its Node object."""

    def __init__(self, name):
        super().__init__(name)
        self.api = kube.Client()

    def set_flag(self, name):
        """Steps see a flag with `flag NAME` and `wait_while NAME`."""
        self.write(f"{packages.FLAGS}/{name}")

    def clear_flag(self, name):
        self.remove(f"{packages.FLAGS}/{name}")

    def runs(self, mode=None, package=None):
        """The runs of steps on this host, oldest first."""
        trace = self.read(packages.TRACE) if self.exists(packages.TRACE) else ""
        return [run for run in packages.parse_trace(trace)
                if mode in (None, run.mode) and package in (None, run.package)]

    def modes_run(self, package=None):
        return [run.mode for run in self.runs(package=package)]

    def wait_for_step(self, mode, package=None, count=1):
        """Waits until the step has started `count` times."""
        wait_for(f"run {count} of {mode} on {self.name}", lambda: self.modes_run(package),
                 lambda modes: modes.count(mode) >= count, timeout=ROLLOUT_TIMEOUT)

    def modes_by_boot(self, package=None):
        """The modes that ran, as one list for each boot."""
        runs = self.runs(package=package)
        return [[run.mode for run in runs if run.boot_id == boot] for boot in self.boot_ids()]

    def inhibit(self, mode="block", who="flasher", why="writing firmware"):
        """Holds a shutdown inhibitor until `stop_inhibiting`, or the next boot."""
        self.run("systemd-run", "--quiet", "--collect", "--unit=inhibitor", "systemd-inhibit",
                 "--what=shutdown", f"--mode={mode}", f"--who={who}", f"--why={why}", "sleep", "inf")
        wait_for("the inhibitor", lambda: who in self.sh("systemd-inhibit --list"))

    def stop_inhibiting(self):
        # The reboot that this lets through may end the command.
        self.run("systemctl", "stop", "--no-block", "inhibitor", check=False)

    def status_line(self):
        """What `systemctl status` shows of the agent."""
        return self.sh("systemctl show --value --property=StatusText nodewright-agent")

    def report(self):
        """The status of the node's NodeAssignment."""
        return (self.api.find("NodeAssignment", self.name) or {}).get("status", {})

    def wait_for_wait(self, reason):
        """Waits for the agent to report a wait with this reason, and returns its message."""
        return wait_for(f"{self.name} to wait with {reason}",
                        lambda: self.report().get("waiting", {}),
                        lambda seen: seen.get("reason") == reason, ROLLOUT_TIMEOUT)["message"]

    def get(self):
        return self.api.get("Node", self.name)

    def patch(self, patch):
        return self.api.patch("Node", self.name, patch)

    def label(self, labels):
        self.patch({"metadata": {"labels": labels}})

    def register(self):
        """Creates the Node again after its deletion, as restarting the kubelet would."""
        kubelet.register(self.api, self)

    def is_cordoned(self):
        return status.is_cordoned(self.get())

    def status(self, resource, kind="NodeWright"):
        return status.annotation(self.get(), f"status_{resource}", kind)

    def node_state(self, resource, kind="NodeWright"):
        return status.node_state(self.get(), resource, kind)


class Rollout:
    """A NodeWright or a Skyhook in the cluster."""

    def __init__(self, api, name, kind="NodeWright"):
        self.api = api
        self.name = name
        self.kind = kind

    def get(self):
        return self.api.get(self.kind, self.name)

    def patch(self, patch):
        return self.api.patch(self.kind, self.name, patch)

    def delete(self):
        self.api.delete(self.kind, self.name)

    def status(self):
        return self.get().get("status", {})

    def condition(self, type):
        return status.condition(self.get(), type)

    def batch_state(self, compartment="__default__"):
        return self.status()["compartmentStatuses"][compartment]["batchState"]

    def wait_for_status(self, value, timeout=ROLLOUT_TIMEOUT):
        return wait_for(f"{self.name} to be {value}", self.status,
                        lambda seen: seen.get("status") == value, timeout, interval=0.1)

    def wait_until(self, accepts, timeout=ROLLOUT_TIMEOUT):
        """Returns the first status that the function accepts."""
        return wait_for(f"the status of {self.name}", self.status, accepts, timeout, interval=0.1)

    def edit(self, package, **fields):
        """Merges fields into one of spec.packages."""
        return self.patch({"spec": {"packages": {package: fields}}})

    def wait_until_complete(self, timeout=ROLLOUT_TIMEOUT):
        """Waits for `complete` at the present generation, so it is safe straight after an edit."""
        generation = self.get()["metadata"]["generation"]
        return wait_for(f"{self.name} to be complete at generation {generation}", self.status,
                        lambda seen: seen.get("status") == "complete"
                        and seen.get("observedGeneration", 0) >= generation, timeout, interval=0.1)

    def wait_to_say(self, *phrases, timeout=ROLLOUT_TIMEOUT):
        """Waits for a True condition with all the phrases in its reason and message."""
        def texts():
            return [f"{condition['reason']}: {condition['message']}"
                    for condition in self.status().get("conditions", [])
                    if condition["status"] == "True"]

        wait_for(f"{self.name} to say {phrases}", texts,
                 lambda seen: any(all(phrase in text for phrase in phrases) for text in seen),
                 timeout, interval=0.1)

    def retry(self, compartment="__default__"):
        """Resets the batch state, which gives failed nodes fresh attempts."""
        self.api.patch(self.kind, self.name, subresource="status", type="json", patch=[{
            "op": "replace", "path": f"/status/compartmentStatuses/{compartment}/batchState",
            "value": {"currentBatch": 1}}])

    def wait_for_condition(self, type, timeout=ROLLOUT_TIMEOUT):
        """Returns the condition once it is True."""
        def find(seen):
            return status.condition({"status": seen}, type) or {}

        return find(wait_for(f"{self.name} to have {type}", self.status,
                             lambda seen: find(seen).get("status") == "True", timeout,
                             interval=0.1))


class Fleet(Cluster):
    node_class = FleetNode
    history = None  # The History of the running test.

    def crashes(self):
        """Both daemons are restarted and go on, so a test would not notice that one had crashed."""
        journals = [node.journal_text("--output=cat", f"UNIT={AGENT_UNIT}") for node in self.nodes]
        return re.findall(r"status=\d+/(?:SEGV|ABRT|BUS|FPE)|the coordinator exited with 13[4569]",
                          "\n".join([*journals, self.coordinator.log()]))

    def kubectl(self, *args, input="", check=True):
        """Returns a CompletedProcess. Use `api` unless kubectl is the point: it is far quicker."""
        result = subprocess.run(control_plane.kubectl_command(*args), input=input,
                                capture_output=True, text=True, timeout=120)
        if check and result.returncode != 0:
            raise LabError(f"kubectl {' '.join(args)} failed:\n{result.stderr}")
        return result

    def package(self, name, steps, version="1.0.0", files=None, **fields):
        """Builds and pushes a package (see write_package); returns its entry for spec.packages."""
        with tempfile.TemporaryDirectory() as directory:
            packages.write_package(Path(directory), name, version, steps, files)
            image = self.registry.push(directory, f"{name}:{version}")
        return {"image": image, "version": version, **fields}

    def roll_out(self, name, packages, kind="NodeWright", **spec):
        """Creates a resource (see manifests.nodewright)."""
        self.api.create(manifests.nodewright(name, packages, kind=kind, **spec))
        return Rollout(self.api, name, kind)

    def run_pod(self, name, node, **options):
        """Creates a pod (see manifests.pod), and returns it once it is Ready."""
        namespace = self.api.create(manifests.pod(name, node, **options))["metadata"]["namespace"]
        return wait_for(f"pod {name} to be Ready", lambda: self.api.get("Pod", name, namespace),
                        kubelet.is_ready)

    def writes(self, resource=None, verb=None, user=None):
        """The test's audit Events so far. `user` may be the bare name of a service account."""
        return [event for event in control_plane.audit_events()
                if resource in (None, event.get("objectRef", {}).get("resource"))
                and verb in (None, event["verb"])
                and user in (None, event["user"].get("username", "").rpartition(":")[2])]
