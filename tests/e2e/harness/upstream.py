"""What an installation of NVIDIA's operator leaves in a cluster and on its hosts."""

import contextlib
import json

from nodelab import kubelet, layout
from nodelab.util import wait_for

from . import manifests
from .fleet import Rollout
from .status import PREFIXES

VERSION = "v0.22.0"
LEASE = "3c22c1ae.nvidia.com"
FINALIZERS = {"NodeWright": "nodewright.nvidia.com/nodewright",
              "Skyhook": "skyhook.nvidia.com/skyhook"}


def state_text(entries):
    return json.dumps(dict(sorted(entries.items())), separators=(",", ":"))


class Inheritance(Rollout):
    """A resource as that operator kept it. Stop the coordinator while building one."""

    def __init__(self, fleet, name, packages, kind="NodeWright", applied=None, **spec):
        """`applied` gives a package's last applied configMap, where that is not the spec's."""
        super().__init__(fleet.api, name, kind)
        self.packages = packages
        self.nodes = {}
        body = manifests.nodewright(name, packages, kind=kind, **spec)
        body["metadata"] |= {"finalizers": [FINALIZERS[kind]],
                             "annotations": {f"{PREFIXES[kind]}version": VERSION}}
        self.uid = self.api.create(body)["metadata"]["uid"]
        for package, fields in packages.items():
            if data := (applied or {}).get(package, fields.get("configMap")):
                self._leave_config_map(package, data)

    def _leave_config_map(self, package, data):
        prefix, version = PREFIXES[self.kind], self.packages[package]["version"]
        self.api.create({"apiVersion": "v1", "kind": "ConfigMap", "data": data, "metadata": {
            "name": f"{self.name}-{package}-{version}".lower(), "namespace": layout.NAMESPACE,
            "labels": {f"{prefix}name": self.name},
            "annotations": {f"{prefix}name": self.name, f"{prefix}Package.Name": package,
                            f"{prefix}Package.Version": version},
            "ownerReferences": [self._as_owner()]}})

    def _as_owner(self):
        return {"apiVersion": manifests.API_VERSIONS[self.kind], "kind": self.kind, "name": self.name,
                "uid": self.uid, "controller": True}

    def entry(self, package, stage, state, fields=None):
        spec = self.packages[package]
        return {f"{package}|{spec['version']}": {
            "name": package, "version": spec["version"], "image": spec["image"], "stage": stage,
            "state": state, **(fields or {})}}

    def leave_node(self, node, status, cordoned=False, kind=None, **progress):
        """`progress` maps a package to (stage, state), or (stage, state, further fields)."""
        prefix = PREFIXES[kind or self.kind]
        entries = {}
        for package, position in progress.items():
            entries |= self.entry(package, *position)
        keys = {"status": status, "version": VERSION, "cordon": cordoned and "true",
                "nodeState": entries and state_text(entries)}
        node.patch({"spec": {"unschedulable": True} if cordoned else {}, "metadata": {
            "labels": {f"{prefix}status_{self.name}": status},
            "annotations": {f"{prefix}{key}_{self.name}": value
                            for key, value in keys.items() if value}}})
        self.nodes[node] = status, entries

    def leave_status(self, status, batch_state=None, **fields):
        """Call this after leave_node, whose keys it sums up."""
        statuses = {node.name: value for node, (value, _) in self.nodes.items()}
        busy = [name for name, value in statuses.items() if value in ("in_progress", "erroring")]
        done, count = list(statuses.values()).count("complete"), len(statuses)
        complete = status == "complete"
        self.api.patch(self.kind, self.name, subresource="status", patch={"status": {
            "status": status, "observedGeneration": int(complete),
            "completeNodes": f"{done}/{count}", "nodesInProgress": len(busy),
            "nodeStatus": statuses, "nodePriority": dict.fromkeys(busy, kubelet.now()),
            "nodeState": {node.name: entries for node, (_, entries) in self.nodes.items()},
            "nodeBootIds": {node.name: node.boot_id() for node in self.nodes},
            "conditions": [{"type": "Ready", "status": str(complete), "observedGeneration": 1,
                            "reason": "NodesConverged" if complete else "Progressing",
                            "message": f"{done}/{count} nodes complete",
                            "lastTransitionTime": kubelet.now()}],
            "compartmentStatuses": {"__default__": {
                "matched": count, "ceiling": count, "inProgress": 0, "completed": done,
                "progressPercent": done * 100 // count,
                "batchState": batch_state or {"currentBatch": 1}}},
            **fields}})

    def _stage_metadata(self, name, package):
        prefix = PREFIXES[self.kind]
        return {"name": name, "namespace": layout.NAMESPACE,
                "labels": {f"{prefix}name": self.name,
                           f"{prefix}package": f"{package}-{self.packages[package]['version']}"},
                "ownerReferences": [self._as_owner()]}

    def leave_pod(self, node, package, state):
        """A stage as up to v0.17. Returns the pod's name."""
        name = f"{self.name}-{package}-{node.name}"
        self.api.create({"apiVersion": "v1", "kind": "Pod", "spec": stage_pod_spec(node),
                         "metadata": self._stage_metadata(name, package)})
        set_stage_state(self.api, name, state)
        return name

    def leave_job(self, node, package, state):
        """A stage as from v0.18. Returns the name of the Job's pod."""
        metadata = self._stage_metadata(f"{self.name}-{package}-{node.name}", package)
        self.api.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {
            "template": {"metadata": {"labels": metadata["labels"]}, "spec": stage_pod_spec(node)}}})
        [pod] = wait_for("the Job's pod", lambda: [
            pod["metadata"]["name"] for pod in self.api.list("Pod", layout.NAMESPACE)
            if pod["metadata"].get("labels", {}).get("job-name") == metadata["name"]])
        set_stage_state(self.api, pod, state)
        return pod

    def resource_id(self, package):
        return f"{self.name}-{self.uid}-1_{package}_{self.packages[package]['version']}"

    def marker(self, package, name):
        return f"/var/lib/skyhook/{self.name}/interrupts/flags/{self.resource_id(package)}/{name}"

    def wait_until_taken_over(self):
        """Waits for a `complete` of ours. The inherited status has no `installedPackages`."""
        return self.wait_until(lambda seen: "installedPackages" in seen
                               and seen["status"] == "complete")


def lease(seconds):
    return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
            "metadata": {"name": LEASE, "namespace": layout.NAMESPACE},
            "spec": {"holderIdentity": "controller-manager-7d9f_1c2e", "leaseDurationSeconds": seconds,
                     "renewTime": kubelet.now("%Y-%m-%dT%H:%M:%S.%fZ")}}


@contextlib.contextmanager
def webhook(api, name, kind="ValidatingWebhookConfiguration", group="nodewright.nvidia.com",
            resource="nodewrights"):
    """Registered, with its Service gone, so it refuses every edit of the resources."""
    version = "admissionregistration.k8s.io/v1"
    api.create({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "webhooks": [{
        "name": f"check-{group}", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "failurePolicy": "Fail",
        "clientConfig": {"service": {"namespace": layout.NAMESPACE, "name": "webhook-service"}},
        "rules": [{"apiGroups": [group], "apiVersions": ["v1alpha1"], "resources": [resource],
                   "operations": ["CREATE", "UPDATE"]}]}]})
    try:
        yield
    finally:
        api.delete(f"{version}/{kind}", name)


def stage_pod(resource, package, kind="NodeWright"):
    """Options for Fleet.run_pod."""
    return {"namespace": layout.NAMESPACE, "restartPolicy": "Never",
            "labels": {f"{PREFIXES[kind]}name": resource, f"{PREFIXES[kind]}package": package},
            "tolerations": [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]}


# What the kubelet says of an init container.
RUNNING = {"running": {}}
SUCCEEDED = {"terminated": {"exitCode": 0}}
CRASH_LOOPING = {"waiting": {"reason": "CrashLoopBackOff"}}


def stage_pod_spec(node):
    """The stage is the init container."""
    return {"nodeName": node.name, "restartPolicy": "OnFailure",
            "initContainers": [{"name": "stage", "image": "previous.example/agent"}],
            "containers": [{"name": "pause", "image": "previous.example/pause"}],
            "tolerations": [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]}


def set_stage_state(api, pod, state):
    wait_for(f"pod {pod} to start", lambda: api.get("Pod", pod, layout.NAMESPACE), kubelet.is_ready)
    api.patch("Pod", pod, {"status": {"initContainerStatuses": [
        {"name": "stage", "image": "previous.example/agent", "imageID": "", "ready": False,
         "restartCount": 0, "state": state}]}}, layout.NAMESPACE, "status")


def crd(kind):
    """A CRD with the names of that operator's, and a schema that keeps whatever it is given."""
    group, plural = PREFIXES[kind].rstrip("/"), f"{kind.lower()}s"
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{group}"},
            "spec": {"group": group, "scope": "Cluster",
                     "names": {"kind": kind, "plural": plural},
                     "versions": [{"name": "v1alpha1", "served": True, "storage": True,
                                   "subresources": {"status": {}},
                                   "schema": {"openAPIV3Schema": {
                                       "type": "object",
                                       "properties": {"spec": anything, "status": anything}}}}]}}
