"""The objects that tests create, as dicts."""

from nodelab.kubelet import USE_GRACE_PERIOD

API_VERSION = "nodewright.nvidia.com/v1alpha1"
API_VERSIONS = {"NodeWright": API_VERSION, "Skyhook": "skyhook.nvidia.com/v1alpha1"}


def nodewright(name, packages, nodes=None, kind="NodeWright", **spec):
    """Selects the given nodes, or all."""
    if nodes:
        spec["nodeSelectors"] = {"matchExpressions": [
            {"key": "kubernetes.io/hostname", "operator": "In",
             "values": [node.name for node in nodes]}]}
    return {"apiVersion": API_VERSIONS[kind], "kind": kind, "metadata": {"name": name},
            "spec": {"packages": packages, **spec}}


def policy(name, budget=None, kind="NodeWright", **fixed):
    """A policy in the group of `kind`, with the `fixed` strategy. The default budget is no limit."""
    return {"apiVersion": API_VERSIONS[kind], "kind": "DeploymentPolicy", "metadata": {"name": name},
            "spec": {"default": {"budget": budget or {"percent": 100},
                                 "strategy": {"fixed": fixed}}}}


def maintenance_policy(**spec):
    return {"apiVersion": API_VERSION, "kind": "MaintenancePolicy", "metadata": {"name": "default"},
            "spec": spec}


def pod(name, node, labels=None, linger=None, namespace="default", bare=False, **spec):
    """Once deleted, the pod ends at once, or after `linger` seconds.

    Unless it is `bare` it has a controller, of a kind that neither collects nor replaces it.
    """
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    if not bare:
        metadata["ownerReferences"] = [{"apiVersion": "lab.nodewright.test/v1", "kind": "Workload",
                                        "name": name, "uid": f"workload-{name}", "controller": True}]
    if linger:
        metadata["annotations"] = {USE_GRACE_PERIOD: "true"}
        spec["terminationGracePeriodSeconds"] = linger
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata,
            "spec": {"nodeName": node.name, "containers": [{"name": "main", "image": "workload"}],
                     **spec}}
