"""The commands of docs/migration.md against each shape of NVIDIA's chart, and `helm uninstall`."""

import re
import subprocess

import pytest
import yaml

from harness import daemonset, manual, plugin, policy, upstream, wait_for
from harness.reboots import AFTER_REBOOT, reboot_package
from nodelab import cluster, control_plane, coordinator, kube, layout, release

PREVIOUS_CHART = layout.CHECKOUT / "tests/e2e/previous-chart"
OLDEST_CHART = layout.CHECKOUT / "tests/e2e/previous-chart-v0.15"
CHART = [layout.CHECKOUT / "packaging/chart", "--set=image.repository=registry.example/nodewright"]
FIND_RELEASE, *TAKE_OVER = manual.shell_blocks("migration.md", "Taking over")
REMOVE_AGENTS, *GO_BACK = manual.shell_blocks("migration.md", "The way back")
TAINT = "controllerManager.manager.env.runtimeRequiredTaint"
ADMISSION = "admissionregistration.k8s.io/v1"
FINISHED = ("post-interrupt", "complete")


def helm(*args):
    result = subprocess.run(control_plane.helm_command(f"--namespace={layout.NAMESPACE}", *args),
                            capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def bare(fleet, node):
    """A cluster of one node with nothing of ours in it. The tests that follow get a new lab."""
    fleet.history.stop()
    fleet.coordinator.stop()
    daemonset.remove_packaged_agent(node)
    fleet.kubectl("delete", f"--filename={layout.CHECKOUT}/crds")
    for kind in ("ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"):
        for metadata in (body["metadata"] for body in fleet.api.list(kind)):
            if metadata["name"].startswith("nodewright-"):
                fleet.api.delete(kind, metadata["name"], metadata.get("namespace"))
    daemonset.unpack_image()
    yield fleet
    cluster.up(len(fleet.find_nodes()))
    fleet.__init__()


@pytest.fixture
def in_namespace_skyhook(bare):
    bare.kubectl("create", "namespace", "skyhook")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "NAMESPACE", "skyhook")
        yield bare


def agent_settings(api):
    return api.get("ConfigMap", "nodewright-agent-settings", layout.NAMESPACE)["data"]


def names(api, kind, namespace=None):
    return {body["metadata"]["name"] for body in api.list(kind, namespace)}


def saved_kinds(folder):
    return {item["kind"] for item in yaml.safe_load((folder / "before.yaml").read_text())["items"]}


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
            and not body["metadata"]["name"].startswith(("nodeassignments.", "maintenancepolicies."))}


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


def configured_taint(api):
    pod = api.get("Deployment", "nodewright-coordinator", layout.NAMESPACE)["spec"]["template"]["spec"]
    variables = {item["name"]: item.get("value") for item in pod["containers"][0]["env"]}
    taint = variables["RUNTIME_REQUIRED_TAINT"]
    assert {"key": taint.partition("=")[0], "operator": "Exists"} in pod["tolerations"]
    return taint


def start_daemons(fleet, node):
    """The lab's nodes run no pods, so these stand in for the Deployment's and the DaemonSet's."""
    wait_for("the CRDs to be established", fleet.pending_crds, lambda pending: not pending)
    control_plane.log_in_service_account(fleet.api, coordinator.ACCOUNT)
    fleet.coordinator.start(f"--runtime-required-taint={configured_taint(fleet.api)}")
    return daemonset.AgentPod(fleet, node, **agent_settings(fleet.api)).start().wait_until_ready()


def wait_until_deleted(api, pod):
    wait_for(f"pod {pod} to go", lambda: api.find("Pod", pod, layout.NAMESPACE), lambda found: not found)


def go_back(fleet, agent_pod, folder):
    manual.run(folder, FIND_RELEASE, REMOVE_AGENTS)
    agent_pod.configure(**agent_settings(fleet.api))
    agent_pod.wait_until_ready()
    assert agent_pod.node.agent_pid() == 0
    fleet.coordinator.stop()

    annotations = agent_pod.node.get()["metadata"]["annotations"]
    agent_pod.node.patch({"metadata": {"annotations": {  # As after a drain that removed a pod.
        key.replace("/stamp_", "/lastEvent_"): "" for key in annotations if "/stamp_" in key}}})

    manual.run(folder, FIND_RELEASE, "REVISION=2", *GO_BACK)
    left = str(agent_pod.node.get()["metadata"]["annotations"])
    assert "stamp_" not in left and "lastEvent_" not in left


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
         f"--set={TAINT}=booting=yes:NoSchedule",
         "--set=packagePolicy.enabled=true,packagePolicy.deny[0].images[0]=.*/banned")
    assert "pre-delete" in helm("get", "hooks", "nodewright")
    assert webhooks(fleet.api) and "Webhook" in conversions(fleet.api)
    return rollouts


@pytest.mark.slow
def test_a_release_is_taken_over_given_back_and_removed_with_no_package_touched(bare, node, tmp_path):
    fleet, api = bare, bare.api
    rollouts = install_previous_release(fleet, node)
    stage = rollouts[0].leave_job(node, "tuning", upstream.RUNNING)

    def state():
        return living_objects(api), [node.node_state(rollout.name, rollout.kind) for rollout in rollouts]

    inherited, guard = state(), package_policy(api)
    old_labels, old_address, _ = what_scrapers_find(api)

    with upstream.webhook(api, "skyhook-operator-mutating-webhook", "MutatingWebhookConfiguration"):
        manual.run(tmp_path, FIND_RELEASE, *TAKE_OVER)
        assert webhooks(api) == set()
    assert saved_kinds(tmp_path) == {"Node", "NodeWright", "Skyhook", "DeploymentPolicy"}
    assert conversions(api) == {"None"}
    assert names(api, "Deployment", layout.NAMESPACE) == {"nodewright-coordinator"}
    assert "previous.example" not in helm("get", "manifest", "nodewright")
    labels, address, behind = what_scrapers_find(api)
    assert labels >= old_labels and address == old_address and behind == ["nodewright-coordinator"]
    assert configured_taint(api) == "booting=yes:NoSchedule"

    # The Job makes no more attempts, and the one under way runs to its end.
    assert names(api, "batch/v1/Job", layout.NAMESPACE) == set()
    pod = start_daemons(fleet, node)
    rollouts[0].wait_to_say(node.name, stage)
    assert "deletionTimestamp" not in api.get("Pod", stage, layout.NAMESPACE)["metadata"]
    upstream.set_stage_state(api, stage, upstream.SUCCEEDED)
    wait_until_deleted(api, stage)

    for rollout in rollouts:
        assert rollout.wait_until_taken_over()["completeNodes"] == "1/1"
    assert re.search("JOB_STAGE_TIMEOUT=.?2h", node.read("/etc/nodewright/agent.env"))
    wait_for_refusal(api, {"packages": {"tuning": {"image": "r.example/banned"}}}, "matches a deny entry")
    assert package_policy(api) == guard
    assert state() == inherited

    go_back(fleet, pod, tmp_path)
    assert names(api, "Deployment", layout.NAMESPACE) == {"nodewright-controller-manager"}
    assert webhooks(api) == {"nodewright-validating-webhook"}
    assert package_policy(api) == guard
    assert state() == inherited

    helm("upgrade", "nodewright", *CHART, "--reuse-values")
    helm("uninstall", "nodewright")
    assert names(api, "Deployment", layout.NAMESPACE) == names(api, "DaemonSet", layout.NAMESPACE) == set()
    assert state() == inherited
    wait_for_refusal(api, {"interruptionBudget": {"count": 1, "percent": 1}}, "count and percent")

    assert len(fleet.writes("jobs", "create")) == 1
    assert (node.runs(), node.boot_count(), node.is_cordoned()) == ([], 1, False)


@pytest.mark.slow
@pytest.mark.variant
def test_a_release_of_v0_15_is_taken_over_in_mid_rollout_with_its_taint(in_namespace_skyhook, node, tmp_path):
    fleet, api = in_namespace_skyhook, in_namespace_skyhook.api
    helm("install", "skyhook", OLDEST_CHART, "--server-side=false", "--set=webhook.enable=false")
    fleet.kubectl("wait", "--for=condition=Established", "crds", "--all")
    node.patch({"spec": {"taints": [
        {"key": "skyhook.nvidia.com", "value": "runtime-required", "effect": "NoSchedule"}]}})
    rollout = upstream.Inheritance(fleet, "tune", reboot_package(fleet), kind="Skyhook", runtimeRequired=True)
    rollout.leave_node(node, "in_progress", cordoned=True, tuning=("config", "in_progress"))
    rollout.leave_status("in_progress")
    stage = rollout.leave_pod(node, "tuning", upstream.SUCCEEDED)
    helm("upgrade", "skyhook", OLDEST_CHART, "--set=webhook.enable=true")
    fleet.kubectl("create", "deployment", "neighbour", "--namespace=skyhook", "--image=operator")
    fleet.kubectl("label", "deployment/neighbour", "--namespace=skyhook", "control-plane=controller-manager")

    manual.run(tmp_path, FIND_RELEASE, *TAKE_OVER)

    assert saved_kinds(tmp_path) == {"Node", "Skyhook"}
    assert (webhooks(api), conversions(api)) == (set(), {"None"})
    assert names(api, "Deployment", "skyhook") == {"nodewright-coordinator", "neighbour"}
    assert api.get("Deployment", "neighbour", "skyhook")["spec"]["replicas"] == 1
    assert configured_taint(api) == "skyhook.nvidia.com=runtime-required:NoSchedule"

    pod = start_daemons(fleet, node)
    wait_until_deleted(api, stage)
    rollout.wait_until_taken_over()
    assert node.modes_by_boot() == [["config", "config-check"], AFTER_REBOOT]
    wait_for("the node to be in service", lambda: node.get()["spec"],
             lambda spec: not spec.get("taints") and not spec.get("unschedulable"))
    assert plugin.data("why", "tune")["causes"] == []

    helm("upgrade", "skyhook", *CHART, f"--set={TAINT}=chosen=yes:NoSchedule")
    assert configured_taint(api) == "chosen=yes:NoSchedule"
    helm("upgrade", "skyhook", *CHART, "--reset-values")
    assert configured_taint(api) == "skyhook.nvidia.com=runtime-required:NoSchedule"

    finished = node.node_state("tune", "Skyhook")
    go_back(fleet, pod.start(), tmp_path)
    assert names(api, "Deployment", "skyhook") == {"skyhook-skyhook-operator-controller-manager", "neighbour"}
    assert len(webhooks(api)) == 2
    assert (rollout.get()["metadata"]["uid"], node.node_state("tune", "Skyhook")) == (rollout.uid, finished)


@pytest.mark.variant
def test_an_upgrade_from_the_last_release_adds_the_policy_for_evictions_and_unbinds_values(
        in_namespace_skyhook, node):
    api = in_namespace_skyhook.api
    pull = [f"--set={daemon}.settings.IMAGE_PULL_SECRET=pull" for daemon in ("agent", "coordinator")]

    def has_policy():
        return ["nodewright-own-pods" in names(api, f"{ADMISSION}/ValidatingAdmissionPolicy{suffix}")
                for suffix in ("", "Binding")]

    helm("install", "nodewright", release.ensure() / "packaging/chart", *CHART[1:], *pull)
    assert has_policy() == [False, False]
    assert "nodewright-agent-values" in names(api, "RoleBinding", "skyhook")

    helm("upgrade", "nodewright", *CHART, "--reuse-values")
    assert has_policy() == [True, True]
    assert "nodewright-agent-values" not in names(api, "RoleBinding", "skyhook")
    assert "IMAGE_PULL_SECRET" not in agent_settings(api)
    assert "IMAGE_PULL_SECRET" in str(api.get("Deployment", "nodewright-coordinator", "skyhook")["spec"])

    helm("uninstall", "nodewright")
    assert has_policy() == [True, True]
