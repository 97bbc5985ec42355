"""The API server puts a change to its admission policies into force up to a second after it is stored."""

import contextlib
import uuid

from nodelab import kube
from nodelab.util import wait_for

VERSION = "admissionregistration.k8s.io/v1"


def wait_for_policies(api):
    """Policies come into force in order, so this stores one more and waits for that."""
    name = f"probe-{uuid.uuid4()}"
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"],
                                                    "resources": ["configmaps"], "operations": ["CREATE"]}]},
            "validations": [{"expression": f"object.metadata.name != '{name}'"}]},
        "ValidatingAdmissionPolicyBinding": {"policyName": name, "validationActions": ["Deny"]},
    }

    def is_admitted():
        with kube.ignoring(422):
            return api.request("POST", kube.path_of("ConfigMap", None, "default"),
                               {"metadata": {"name": name}}, dryRun="All")

    for kind, spec in specs.items():
        api.create({"apiVersion": VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
    wait_for("the admission policies to be in force", is_admitted, lambda admitted: not admitted)
    for kind in specs:
        api.delete(f"{VERSION}/{kind}", name)


@contextlib.contextmanager
def updates_refused(api, name, rule, expression, message):
    """Stores a policy against the updates that match the rule and do not meet the expression."""
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [{"apiVersions": ["*"], "operations": ["UPDATE"], **rule}]},
            "validations": [{"expression": expression, "message": message}]},
        "ValidatingAdmissionPolicyBinding": {"policyName": name, "validationActions": ["Deny"]}}

    try:
        for kind, spec in specs.items():
            api.create({"apiVersion": VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
        yield
    finally:
        for kind in specs:
            api.delete(f"{VERSION}/{kind}", name)


@contextlib.contextmanager
def node_updates_refused(api, node, name, expression, message, probe):
    """Refuses the updates of a Node that do not meet the expression, as the merge patch `probe` must not."""
    rule = {"apiGroups": [""], "resources": ["nodes"], "resourceNames": [node.name]}

    def is_admitted():
        with kube.ignoring(422):
            return api.request("PATCH", kube.path_of("Node", node.name), probe, kube.PATCH_TYPES["merge"],
                               dryRun="All")

    try:
        with updates_refused(api, name, rule, expression, message):
            wait_for("the refusal to start", lambda: not is_admitted())
            yield
    finally:
        wait_for("the refusal to end", is_admitted)
