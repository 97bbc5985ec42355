"""A node stays cordoned until it is healthy, and its neighbours are told of the visit."""

import pytest

from harness import PREFIX, status, wait_for
from harness.batches import cordon_holds, hold, in_pick_order, release, wait_for_node_status, wait_until_gone
from harness.manifests import API_VERSION
from harness.reboots import reboot_package
from harness.why import Answer
from nodelab import kube, kubelet
from test_status import wait_for_event

ATTACHMENT = "storage.k8s.io/v1/VolumeAttachment"
SLICE = "resource.k8s.io/v1/ResourceSlice"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
MARKS = {
    DO_NOT_DISRUPT: "true",
    "karpenter.sh/do-not-repair": "true",
    "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true",
    "nodeset.slinky.slurm.net/node-cordon-reason": "NodeWright maintenance for tune",
}
LIFECYCLE = ("MaintenancePlanned", "MaintenanceInProgress", "DrainInProgress", "Drained")
LOSE_A_GPU = f"if flag lossy; then echo 7 >{kubelet.GPUS}; fi"


@pytest.fixture
def create(fleet):
    """Creates an object that belongs to no namespace, and deletes it after the test."""
    made = []

    def create(kind, name, **body):
        version, _, short = kind.rpartition("/")
        made.append((kind, name))
        fleet.api.request("POST", kube.path_of(kind),
                          {"apiVersion": version or "v1", "kind": short, "metadata": {"name": name}, **body})

    yield create
    for kind, name in made:
        with kube.ignoring(404):
            fleet.api.patch(kind, name, {"metadata": {"finalizers": None}})
            fleet.api.delete(kind, name)


def set_policy(create, **health):
    create(f"{API_VERSION}/MaintenancePolicy", "default", spec={"health": health})


def marks_on(node):
    return {key: value for key, value in node.get()["metadata"]["annotations"].items() if key in MARKS}


def lifecycle_of(body):
    return [name for name in LIFECYCLE if (status.condition(body, name) or {}).get("status") == "True"]


def wait_for_lifecycle(node, *names):
    wait_for(f"{node} to show {names}", lambda: lifecycle_of(node.get()), lambda seen: seen == list(names))


def wait_for_fault(node, text):
    wait_for(f"{node} to wait as {text}", lambda: node.wait_for_wait("WaitingForHealth"),
             lambda said: said.endswith(f"healthy: {text}"))


@pytest.mark.slow
def test_a_lost_gpu_stops_the_rollout_until_the_node_recovers_or_is_accepted(fleet, create):
    first, second = in_pick_order(fleet.nodes)[:2]
    for node in (first, second):
        kubelet.set_gpus(fleet.api, node, 8)
        node.set_flag("lossy")
    rollout = fleet.roll_out("tune", reboot_package(fleet, {"config": LOSE_A_GPU}), nodes=[first, second])

    wait_for_fault(first, "it has 7 of 8 nvidia.com/gpu")
    Answer(fleet, "tune", {first: "WaitingForHealth", second: "WaitingForBatch"})
    set_policy(create, timeout="1s")
    rollout.wait_to_say("RolloutStopped", first.name, "7 of 8 nvidia.com/gpu")
    Answer(fleet, "tune", {first: "NodeUnhealthy", second: "RolloutStopped"}, failed=1)
    wait_for_event(fleet, first, "Warning", "State", "NodeUnhealthy", "7 of 8")
    assert fleet.history.ever_cordoned() == {first.name} and first.is_cordoned()

    fleet.coordinator.stop()
    kubelet.set_gpus(fleet.api, first, 8)
    wait_for("the uncordon", lambda: not first.is_cordoned())
    fleet.coordinator.start()

    Answer(fleet, "tune", {second: "NodeUnhealthy"}).follow("NodeUnhealthy", roles=("look", "instead"))
    rollout.wait_until_complete()
    assert not second.is_cordoned() and status.annotation(second.get(), "acceptHealth") is None
    assert first.boot_count() == second.boot_count() == 2


def publish_devices(fleet, node, count):
    fleet.api.patch(SLICE, node.name, {"spec": {"devices": [{"name": f"gpu-{i}"} for i in range(count)]}})


def test_a_quarantine_devices_and_the_policys_rules_keep_the_cordon_even_past_a_deletion(fleet, node, create):
    no_fault = {"type": "GpuMemWatch", "status": "False"}
    set_policy(create, conditions=[no_fault], pods=[
        {"namespace": "default", "selector": {"matchLabels": {"app": "validator"}}},
        {"namespace": "default", "selector": {"matchLabels": {"app": "elsewhere"}},
         "nodeSelector": {"matchLabels": {"pool": "other"}}}])
    create(SLICE, node.name, spec={"driver": "gpu.nvidia.com", "nodeName": node.name,
                                   "pool": {"name": node.name, "generation": 1, "resourceSliceCount": 1}})
    publish_devices(fleet, node, 2)

    # A quarantine from before the visit.
    node.patch({"metadata": {"annotations": {"quarantineHealthEvent": "[{}]"}}})
    hold(node)
    rollout = fleet.roll_out("tune", reboot_package(fleet, {"config": "wait_while hold"}))
    Answer(fleet, "tune", {node: "NodeQuarantined"})
    node.patch({"metadata": {"annotations": {"quarantineHealthEvent": None}}})

    node.wait_for_step("config")
    node.patch({"metadata": {"annotations": {"quarantineHealthEvent": "[{}]"}}})
    publish_devices(fleet, node, 1)
    release(node)
    wait_for_fault(node, "NVSentinel has quarantined it; it has 1 of 2 devices of gpu.nvidia.com; "
                         "it has no condition GpuMemWatch; "
                         'it has no pod in default that matches {"matchLabels":{"app":"validator"}}')

    publish_devices(fleet, node, 2)
    fleet.run_pod("validator", node, labels={"app": "validator"})
    fleet.api.patch("Node", node.name, {"status": {"conditions": [no_fault]}},
                    subresource="status", type="strategic")
    wait_for_fault(node, "NVSentinel has quarantined it")

    rollout.delete()
    wait_until_gone(rollout)
    wait_for_event(fleet, node, "Warning", "Cordon", "LeftCordoned", "NVSentinel")
    assert cordon_holds(node.get()) == set() and marks_on(node) == {}
    cordons = fleet.history.cordons()
    first = cordons.index({node.name})
    assert all(cordons[first:]), "the cordon was lifted"


def attach(fleet, create, node, name):
    """Returns the name that the Node's status has for the volume."""
    create("PersistentVolume", name, spec={
        "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"],
        "csi": {"driver": "disk.example.com", "volumeHandle": name},
        "claimRef": {"namespace": "default", "name": name}})
    create(ATTACHMENT, name, spec={"attacher": "disk.example.com", "nodeName": node.name,
                                   "source": {"persistentVolumeName": name}})
    fleet.api.patch(ATTACHMENT, name, {"status": {"attached": True}}, subresource="status")
    return f"kubernetes.io/csi/disk.example.com^{name}"


def list_volumes(node, *names):
    node.api.patch("Node", node.name, subresource="status", patch={
        "status": {"volumesAttached": [{"name": name, "devicePath": ""} for name in names]}})


def mounts(claim):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]


def test_a_visit_is_marked_for_others_and_its_reboot_waits_for_a_slow_volume(fleet, node, create):
    kept, slow = attach(fleet, create, node, "logs"), attach(fleet, create, node, "data")
    list_volumes(node, kept, slow)
    fleet.run_pod("logger", node, volumes=mounts("logs"),
                  tolerations=[{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}])
    fleet.run_pod("database", node, volumes=mounts("data"), linger=600)
    node.patch({"metadata": {"annotations": {DO_NOT_DISRUPT: "true"},
                             "labels": {"nvidia.com/gpu-driver-upgrade-state": "pod-restart-required"}},
                "spec": {"taints": [{"key": "spot", "effect": "PreferNoSchedule"}]}})
    rollout = fleet.roll_out("tune", reboot_package(fleet))

    Answer(fleet, "tune", {node: "DriverUpgradeInProgress"})
    wait_for_lifecycle(node, "MaintenancePlanned")
    node.label({"nvidia.com/gpu-driver-upgrade-state": "upgrade-done"})
    wait_for_lifecycle(node, "MaintenancePlanned", "MaintenanceInProgress", "DrainInProgress")
    assert marks_on(node) == MARKS

    fleet.api.delete("Pod", "database", "default", gracePeriodSeconds=0)
    assert node.wait_for_wait("WaitingForVolumes").endswith(f"detach: data, {slow}")
    wait_for_lifecycle(node, "MaintenancePlanned", "MaintenanceInProgress", "Drained")

    # As Kubernetes does, the Node stops listing the volume before the detach has ended.
    list_volumes(node, kept)
    wait_for("the attachment alone", lambda: node.wait_for_wait("WaitingForVolumes").endswith("detach: data"))
    assert "data" in Answer(fleet, "tune", {node: "WaitingForVolumes"}).follow("WaitingForVolumes")
    assert node.boot_count() == 1

    fleet.api.delete(ATTACHMENT, "data")
    rollout.wait_until_complete()
    wait_for_node_status(node, "tune", "complete")
    assert node.boot_count() == 2 and not node.is_cordoned() and lifecycle_of(node.get()) == []
    assert marks_on(node) == {DO_NOT_DISRUPT: "true"} and PREFIX + "marks" not in str(node.get()["metadata"])
    for body in fleet.history.nodes.versions(node.name):
        assert not status.is_cordoned(body) or MARKS.items() <= body["metadata"]["annotations"].items()
