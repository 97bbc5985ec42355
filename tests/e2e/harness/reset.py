"""Returns a used lab to a clean fleet.

Nodes get a fresh disk and a new Node object. That is as quick as tidying up after a test, and
cannot miss anything.
"""

import shutil

from nodelab import control_plane, kube, layout
from nodelab.coordinator import Coordinator
from nodelab.service import Cgroup
from nodelab.util import in_parallel, wait_for

# Owners come before what they own, and resources before the policies that they name.
KINDS = [
    "NodeWright", "Skyhook", "DeploymentPolicy", "skyhook.nvidia.com/v1alpha1/DeploymentPolicy",
    "MaintenancePolicy", "NodeAssignment", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job",
    "PodDisruptionBudget", "Pod", "ControllerRevision", "Secret", "ConfigMap", "Node",
]


def reset(fleet, node_count=None, tree=layout.CHECKOUT, systemd=layout.SYSTEMD):
    """With a count, the other nodes stay off and out of `fleet.nodes`, which saves their boots.

    The daemons are those that were built in `tree`.
    """
    for replica in Cgroup().path.glob("coordinator*"):
        Cgroup(replica.name).destroy()
    every_node = fleet.find_nodes()
    in_parallel(lambda node: _wipe(node, tree, systemd),
                every_node[:max(len(fleet.nodes), node_count or len(every_node))])
    fleet.nodes = every_node[:node_count]
    delete_objects(fleet.api, KINDS)
    fleet.api.delete("Lease", None, layout.NAMESPACE)
    for namespace in ("default", layout.NAMESPACE):
        fleet.api.delete("Event", None, namespace)

    fleet.registry.start()
    fleet.registry.service.clear_log()
    fleet.coordinator = Coordinator(tree=tree)
    fleet.coordinator.service.clear_log()
    control_plane.clear_audit_log()
    fleet.start_fleet()


def _wipe(node, tree, systemd):
    node.wipe(tree, systemd)
    # OpenSSL 3.0 spends a tenth of a second on Debian's authorities at each pull, and no test needs them.
    shutil.rmtree(node.disk.path("/etc/ssl/certs"), ignore_errors=True)
    node.write("/etc/ssl/certs/ca-certificates.crt", layout.CA.read_text())
    node.reconnect()


def delete_objects(api, kinds):
    wait_for("the last test's objects to go", lambda: _delete_once(api, kinds),
             lambda found: not found, interval=0)


def _delete_once(api, kinds):
    """Returns what it found to delete."""
    found = []
    for kind in kinds:
        for metadata in _leftovers(api, kind):
            name, namespace = metadata["name"], metadata.get("namespace")
            found.append(f"{kind} {name}")
            # Admission guards a policy until it has seen its resources go; the next pass gets it.
            with kube.ignoring(422):
                api.delete(kind, name, namespace, gracePeriodSeconds=0,
                           propagationPolicy="Background")
            if metadata.get("finalizers"):
                with kube.ignoring(404):
                    api.patch(kind, name, {"metadata": {"finalizers": None}}, namespace)
    return found


def _leftovers(api, kind):
    with kube.ignoring(404):
        return [body["metadata"] for body in api.list(kind)
                if body["metadata"].get("namespace") != "kube-system"
                and body["metadata"]["name"] != "kube-root-ca.crt"]
    return []
