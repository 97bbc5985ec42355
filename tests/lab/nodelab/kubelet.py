"""A stand-in for the kubelet of a container node. It reports, and runs no containers.

Like the real one it registers its Node only as it starts, which is once for each boot.
"""

import contextlib
import datetime
import threading

from . import control_plane, kube
from .disk import AGENT_ACCOUNT, FIRST_TOKEN
from .registry import ARCHITECTURE
from .util import LabError, say

HEARTBEAT_SECONDS = 2
RETRY_SECONDS = 0.5
LEASE_NAMESPACE = "kube-node-lease"

# With "true", a deleted pod lingers for its whole grace period, like one that ignores SIGTERM.
USE_GRACE_PERIOD = "lab.nodewright.test/use-grace-period"

# On a node that has this unit, the stand-in reports and ends pods only while the unit is active.
UNIT = "lab-kubelet.service"

# A node that has this file reports the number in it as nvidia.com/gpu. A step may write it too.
GPUS = "/etc/lab-gpus"
GPU_RESOURCE = "nvidia.com/gpu"


def now(form="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.datetime.now(datetime.timezone.utc).strftime(form)


def is_ready(body):
    return any(condition["type"] == "Ready" and condition["status"] == "True"
               for condition in body.get("status", {}).get("conditions", []))


def gpus(node):
    with contextlib.suppress(OSError, ValueError):
        return {GPU_RESOURCE: str(int(node.read(GPUS)))}
    return {}


def set_gpus(api, node, count):
    """Gives the node that many GPUs, and reports them at once."""
    node.write(GPUS, f"{count}\n")
    api.patch("Node", node.name, {"status": {"capacity": gpus(node), "allocatable": gpus(node)}},
              subresource="status")


def status_is_current(node, body):
    status = body.get("status", {})
    return (is_ready(body) and status["nodeInfo"]["bootID"] == node.boot_id()
            and gpus(node).items() <= status.get("allocatable", {}).items())


def node_status(node):
    resources = {"cpu": "8", "memory": "32Gi", "pods": "250"} | gpus(node)
    return {
        "capacity": resources,
        "allocatable": resources,
        "addresses": [{"type": "InternalIP", "address": node.address},
                      {"type": "Hostname", "address": node.name}],
        "nodeInfo": {"bootID": node.boot_id(), "machineID": node.machine_id(),
                     "operatingSystem": "linux", "architecture": ARCHITECTURE},
        "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady",
                        "message": "The lab's kubelet is running",
                        "lastHeartbeatTime": now(), "lastTransitionTime": now()}],
    }


def running_pod_status(pod):
    return {
        "phase": "Running",
        "startTime": now(),
        "conditions": [{"type": name, "status": "True", "lastTransitionTime": now()}
                       for name in ("PodScheduled", "Initialized", "ContainersReady", "Ready")],
        "containerStatuses": [
            {"name": container["name"], "image": container["image"], "imageID": "", "ready": True,
             "started": True, "restartCount": 0, "state": {"running": {"startedAt": now()}}}
            for container in pod["spec"]["containers"]],
    }


def create_node(api, node, status=None):
    """Returns the Node, or None if there was one already."""
    with kube.ignoring(409):
        return api.create({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": node.name, "labels": {"kubernetes.io/hostname": node.name,
                                                       "kubernetes.io/os": "linux",
                                                       "kubernetes.io/arch": ARCHITECTURE}},
            "status": status,
        })


def register(api, node):
    """Creates the Node unless it exists, and stands in for the pod that brings a first token."""
    if create_node(api, node, node_status(node)) or not node.exists(FIRST_TOKEN):
        node.disk.hand_over_token(control_plane.request_token(api, AGENT_ACCOUNT, "Node", node.name))


class Kubelet:
    """Runs for the length of a `with` block."""

    def __init__(self, node):
        self.node = node
        self.api = kube.Client("kubelet", node.netns, timeout=5)
        self.stopped = threading.Event()
        self.registered = False
        self.pod_watch = None

    def __enter__(self):
        for job in (self._report_node, self._follow_pods):
            threading.Thread(target=self._repeat, args=[job], daemon=True).start()

    def __exit__(self, *_):
        self.stopped.set()
        if self.pod_watch:
            self.pod_watch.interrupt()

    def _repeat(self, job):
        while not self.stopped.is_set():
            try:
                job() if self._is_alive() else self.stopped.wait(RETRY_SECONDS)
            except (kube.ApiError, *kube.CONNECTION_ERRORS) as error:
                if not self.stopped.wait(RETRY_SECONDS):
                    say(f"kubelet: {error!r}")

    def _is_alive(self):
        if not self.node.exists(f"/etc/systemd/system/{UNIT}"):
            return True
        with contextlib.suppress(LabError):
            return self.node.run("systemctl", "is-active", UNIT, check=False).returncode == 0

    def _report_node(self):
        name = self.node.name
        if not self.registered:
            register(self.api, self.node)
            self.registered = True
        if body := self.api.find("Node", name):
            if not status_is_current(self.node, body):
                self.api.patch("Node", name, {"status": node_status(self.node)},
                               subresource="status", type="strategic")
            self._renew_lease()
        self.stopped.wait(HEARTBEAT_SECONDS)

    def _renew_lease(self):
        name = self.node.name
        self.api.request("PATCH", kube.path_of("Lease", name, LEASE_NAMESPACE), {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": name},
            "spec": {"holderIdentity": name, "leaseDurationSeconds": 40,
                     "renewTime": now("%Y-%m-%dT%H:%M:%S.%fZ")},
        }, "application/apply-patch+yaml", fieldManager="kubelet", force="true")

    def _follow_pods(self):
        self.pod_watch = self.api.watch("Pod", fieldSelector=f"spec.nodeName={self.node.name}")
        for change, pod in self.pod_watch:
            if self.stopped.is_set():
                return
            if change != "DELETED":
                self._sync_pod(pod)

    def _sync_pod(self, pod):
        metadata = pod["metadata"]
        if "deletionTimestamp" in metadata:
            lingers = metadata.get("annotations", {}).get(USE_GRACE_PERIOD) == "true"
            delay = metadata["deletionGracePeriodSeconds"] if lingers else 0
            threading.Thread(target=self._end_pod, args=[metadata, delay], daemon=True).start()
        elif pod["status"]["phase"] == "Pending" or self._was_marked_unready(pod):
            with kube.ignoring(404, 409):
                self.api.patch("Pod", metadata["name"], {
                    "metadata": {"resourceVersion": metadata["resourceVersion"]},
                    "status": running_pod_status(pod),
                }, metadata["namespace"], "status", type="strategic")

    @staticmethod
    def _was_marked_unready(pod):
        """The node controller does that to the pods of a silent node; a test's own edit stays."""
        return pod["status"]["phase"] == "Running" and not is_ready(pod) and any(
            entry["manager"] == "kube-controller-manager" and entry.get("subresource") == "status"
            for entry in pod["metadata"].get("managedFields", []))

    def _end_pod(self, metadata, delay):
        path = kube.path_of("Pod", metadata["name"], metadata["namespace"])
        while not self.stopped.wait(delay):
            with contextlib.suppress(*kube.CONNECTION_ERRORS):
                with kube.ignoring(404, 409):
                    self.api.request("DELETE", path, {"gracePeriodSeconds": 0,
                                                      "preconditions": {"uid": metadata["uid"]}})
                return
            delay = RETRY_SECONDS
