"""`helm upgrade` of a release of NVIDIA's chart, the way back, and `helm uninstall`."""

import re
import subprocess

import pytest

from harness import daemonset, policy, upstream, wait_for
from harness.reboots import reboot_package
from nodelab import cluster, control_plane, coordinator, kube, layout

PREVIOUS_CHART = layout.CHECKOUT / "tests/e2e/previous-chart"
UPGRADE = ["upgrade", "nodewright", layout.CHECKOUT / "packaging/chart",
           "--set=image.repository=registry.example/nodewright"]
ADMISSION = "admissionregistration.k8s.io/v1"
FINISHED = ("post-interrupt", "complete")


def helm(*args):
    result = subprocess.run(control_plane.helm_command(f"--namespace={layout.NAMESPACE}", *args),
                            capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def bare(fleet):
    """A cluster with nothing of ours in it. The tests that follow get a new lab."""
    fleet.history.stop()
    fleet.coordinator.stop()
    for node in fleet.nodes:
        daemonset.remove_packaged_agent(node)
    fleet.kubectl("delete", f"--filename={layout.CHECKOUT}/crds")
    for kind in ("ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"):
        for metadata in (body["metadata"] for body in fleet.api.list(kind)):
            if metadata["name"].startswith("nodewright-"):
                fleet.api.delete(kind, metadata["name"], metadata.get("namespace"))
    daemonset.unpack_image()
    yield fleet
    cluster.up(len(fleet.nodes))
    fleet.__init__()


def agent_settings(api):
    return api.get("ConfigMap", "nodewright-agent-settings", layout.NAMESPACE)["data"]


def names(api, kind, namespace=None):
    return {body["metadata"]["name"] for body in api.list(kind, namespace)}


def webhooks(api):
    return set().union(*(names(api, f"{ADMISSION}/{type}WebhookConfiguration")
                         for type in ("Validating", "Mutating")))


def conversions(api):
    return {crd["spec"]["conversion"]["strategy"] for crd in api.list("CustomResourceDefinition")}


def what_scrapers_find(api):
    """The metrics' Service, as far as a scraper relies on it, and the Deployments that it leads to."""
    service = api.get("Service", "nodewright-controller-manager-metrics-service", layout.NAMESPACE)
    spec = service["spec"]
    behind = [body["metadata"]["name"] for body in api.list("Deployment", layout.NAMESPACE)
              if spec["selector"].items() <= body["spec"]["template"]["metadata"]["labels"].items()]
    return service["metadata"]["labels"].items(), (spec["clusterIP"], spec["ports"]), behind


def living_objects(api):
    """The UIDs of users' objects and of their CRDs."""
    return {body["metadata"]["name"]: body["metadata"]["uid"]
            for kind in ("CustomResourceDefinition", "NodeWright", "Skyhook", "DeploymentPolicy")
            for body in api.list(kind)
            if "deletionTimestamp" not in body["metadata"]
            and not body["metadata"]["name"].startswith("nodeassignments.")}


def package_policy(api):
    """The UIDs of the policy and its binding. While those stay, there was no moment without them."""
    return [api.get(f"{ADMISSION}/{kind}", "nodewright-package-policy")["metadata"]["uid"]
            for kind in ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")]


def wait_for_refusal(api, spec, reason):
    """The API server takes a second to put a policy into force."""
    def answer():
        try:
            return api.request("PATCH", kube.path_of("Skyhook", "legacy"), {"spec": spec},
                               kube.PATCH_TYPES["merge"], dryRun="All")["kind"]
        except kube.ApiError as error:
            return str(error)

    wait_for("an edit to be refused", answer, lambda text: reason in text)


def install_previous_release(fleet, node):
    """Leaves revision 2, with a NodeWright and a Skyhook that are complete on the node."""
    # Client-side, as Helm 3 made its releases. The webhook comes last, since nothing answers it.
    helm("install", "nodewright", PREVIOUS_CHART, "--server-side=false", "--set=webhook.enable=false")
    wait_for("the CRDs to be established", fleet.pending_crds, lambda pending: not pending)
    fleet.api.create(policy("careful", initialBatch=1))
    packages = reboot_package(fleet, {"uninstall": ""}, uninstall={"enabled": True})
    rollouts = [upstream.Inheritance(fleet, "tune", packages, nodes=[node], deploymentPolicy="careful"),
                upstream.Inheritance(fleet, "legacy", packages, nodes=[node], kind="Skyhook")]
    for rollout in rollouts:
        rollout.leave_node(node, "complete", tuning=FINISHED)
        rollout.leave_status("complete")
    helm("upgrade", "nodewright", PREVIOUS_CHART, "--set=controllerManager.manager.env.jobStageTimeout=2h",
         "--set=packagePolicy.enabled=true,packagePolicy.deny[0].images[0]=.*/banned")
    assert "pre-delete" in helm("get", "hooks", "nodewright")
    assert webhooks(fleet.api) and "Webhook" in conversions(fleet.api)
    return rollouts


def test_a_release_is_taken_over_given_back_and_removed_with_no_package_touched(bare):
    fleet, api, node = bare, bare.api, bare.nodes[0]
    rollouts = install_previous_release(fleet, node)

    def state():
        return living_objects(api), [node.node_state(rollout.name, rollout.kind) for rollout in rollouts]

    inherited, guard = state(), package_policy(api)
    old_labels, old_address, _ = what_scrapers_find(api)

    with upstream.webhook(api, "skyhook-operator-mutating-webhook", "MutatingWebhookConfiguration"):
        helm(*UPGRADE, "--reuse-values")
        assert webhooks(api) == set()
    assert conversions(api) == {"None"}
    assert names(api, "Deployment", layout.NAMESPACE) == {"nodewright-coordinator"}
    assert "previous.example" not in helm("get", "manifest", "nodewright")
    labels, address, behind = what_scrapers_find(api)
    assert labels >= old_labels and address == old_address and behind == ["nodewright-coordinator"]

    # The lab's nodes run no pods, so these stand in for the Deployment's and the DaemonSet's.
    wait_for("the CRDs to be established", fleet.pending_crds, lambda pending: not pending)
    control_plane.log_in_service_account(api, coordinator.ACCOUNT)
    fleet.coordinator.start()
    pod = daemonset.AgentPod(fleet, node, **agent_settings(api)).start().wait_until_ready()
    for rollout in rollouts:
        assert rollout.wait_until_taken_over()["completeNodes"] == "1/1"
    assert re.search("JOB_STAGE_TIMEOUT=.?2h", node.read("/etc/nodewright/agent.env"))
    wait_for_refusal(api, {"packages": {"tuning": {"image": "r.example/banned"}}}, "matches a deny entry")
    assert package_policy(api) == guard
    assert state() == inherited

    helm(*UPGRADE, "--reuse-values", "--set=agent.uninstall=true")
    pod.configure(**agent_settings(api))
    pod.wait_until_ready()
    assert node.agent_pid() == 0
    fleet.coordinator.stop()
    fleet.kubectl("delete", *(f"--filename={layout.CHECKOUT}/crds/{name}.yaml"
                              for name in ("admission", "node-policy", "nodeassignment")))
    helm("rollback", "nodewright", "2")
    assert names(api, "Deployment", layout.NAMESPACE) == {"nodewright-controller-manager"}
    assert webhooks(api) == {"nodewright-validating-webhook"}
    assert package_policy(api) == guard
    assert state() == inherited

    helm(*UPGRADE, "--reset-then-reuse-values")
    helm("uninstall", "nodewright")
    assert names(api, "Deployment", layout.NAMESPACE) == names(api, "DaemonSet", layout.NAMESPACE) == set()
    assert state() == inherited
    wait_for_refusal(api, {"interruptionBudget": {"count": 1, "percent": 1}}, "count and percent")

    assert fleet.writes("jobs", "create") == []
    assert (node.runs(), node.boot_count(), node.is_cordoned()) == ([], 1, False)
