"""What the Helm chart renders from its values. None of this needs the lab."""

import re
import subprocess

import pytest
import yaml

from harness.chart import CHART, ENV, REPOSITORY, Release, by_name
from nodelab import layout

PREVIOUS_VALUES = layout.CHECKOUT / "tests/e2e/previous-chart/values.yaml"
VERSION = re.search(r"^VERSION := (.*)", (layout.CHECKOUT / "Makefile").read_text(), re.M)[1]


@pytest.fixture(scope="module")
def default():
    return Release()


def test_the_plain_manifests_are_what_the_chart_renders(default):
    """After a change to the chart, run packaging/render-workloads."""
    def without_additions(body):
        return body | {"metadata": body["metadata"] | {"labels": None, "annotations": None},
                       "spec": body.get("spec", {}) | {"conversion": None}}

    plain = {}
    for path in [*layout.CHECKOUT.glob("crds/*.yaml"), *layout.CHECKOUT.glob("packaging/*.yaml")]:
        plain |= by_name(path.read_text())
    del plain["Namespace", "nodewright", None]

    assert plain.keys() == default.objects.keys()
    for name, body in plain.items():
        assert without_additions(body) == without_additions(default.objects[name])


def test_the_chart_has_the_version_of_the_build(default):
    assert default.images() == {f"{REPOSITORY}:{VERSION}"}
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["version"] == VERSION


def test_a_packaged_chart_needs_nothing_else_of_the_repository(default, tmp_path):
    subprocess.run([layout.BIN / "helm", "package", CHART, f"--destination={tmp_path}"], check=True)

    assert Release(chart=tmp_path / f"nodewright-{VERSION}.tgz").objects == default.objects


def test_only_crds_and_policies_outlast_the_release(default):
    kept = {True: set(), False: set()}
    for body in default.objects.values():
        policy = body["metadata"].get("annotations", {}).get("helm.sh/resource-policy")
        kept[policy == "keep"].add(body["kind"])

    assert kept[True] == {"CustomResourceDefinition", "ValidatingAdmissionPolicy",
                          "ValidatingAdmissionPolicyBinding"}
    assert not kept[True] & kept[False]
    assert "helm.sh/hook" not in default.text


def test_the_coordinator_has_no_privilege(default):
    pod = default.pod("Deployment")

    # OpenShift admits no pod that names its user.
    assert pod["securityContext"] == {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    assert not pod.keys() & {"hostNetwork", "hostPID", "volumes"}
    assert default.container("Deployment")["securityContext"] == {
        "allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}


def test_the_agent_goes_to_every_linux_node(default):
    pod = default.pod("DaemonSet")

    assert pod["tolerations"] == [{"operator": "Exists"}]
    assert pod["nodeSelector"] == {"kubernetes.io/os": "linux"}
    assert pod["priorityClassName"] == "system-node-critical"
    assert default.container("DaemonSet")["securityContext"].items() >= {("runAsUser", 0), ("runAsGroup", 0)}


def test_the_coordinator_may_listen_on_a_low_port():
    pod = Release(f"--set={ENV}.metricsPort=:443,{ENV}.plainMetricsPort=:80").pod("Deployment")

    assert pod["securityContext"]["sysctls"] == [
        {"name": "net.ipv4.ip_unprivileged_port_start", "value": "80"}]


def test_another_namespace_replaces_the_usual_one_everywhere():
    release = Release(namespace="2024")

    assert {namespace for _, _, namespace in release.objects} == {None, "default", "2024"}
    assert "system:serviceaccount:2024:nodewright-agent" in release.text
    assert [line.strip() for line in release.text.splitlines()
            if re.search(r"(?<![-\w./])nodewright(?![-\w./])", line)
            and not re.search(r"(app.kubernetes.io/[-a-z]+:|singular:|kubectl|get) nodewright", line)] == []


def test_the_defaults_of_the_previous_chart_change_nothing(default):
    assert Release(f"--values={PREVIOUS_VALUES}").objects == default.objects


def test_the_values_of_the_previous_chart_reach_both_daemons():
    release = Release(
        f"--set={ENV}.runtimeRequiredTaint=booting=yes:NoExecute,{ENV}.reapplyOnReboot=true",
        f"--set={ENV}.copyDirRoot=/opt/a b,{ENV}.agentLogRoot=/logs,{ENV}.logLevel=warn",
        f"--set={ENV}.jobStageTimeout=0,{ENV}.jobBackoffLimit=0,{ENV}.legacyCleanupDelay=1h",
        "--set=imagePullSecret=pull,imagePullSecrets[0].name=more,useHostNetwork=true",
        "--set=controllerManager.selectors.pool=system,controllerManager.tolerations[0].key=dedicated",
        '--set-json=controllerManager.nodeAffinity.matchExpressions=[{"key":"cpu","operator":"Exists"}]',
        "--set=controllerManager.manager.resources.limits.memory=1Gi",
        "--set=rbac.createSkyhookViewerRole=true,rbac.createNodeWrightEditorRole=true")
    shared = {"LOG_LEVEL": "warning", "REAPPLY_ON_REBOOT": "true"}
    pod = release.pod("Deployment")
    roles = {role["metadata"]["name"]: role["rules"][0]["verbs"] for role in release.all("ClusterRole")
             if role["metadata"]["name"].endswith("-role")}

    assert release.agent_settings() == shared | {
        "COPY_DIR_ROOT": "/opt/a b", "AGENT_LOG_ROOT": "/logs",
        "JOB_STAGE_TIMEOUT": "0", "JOB_BACKOFF_LIMIT": "0"}
    assert release.coordinator_settings() == shared | {
        "RUNTIME_REQUIRED_TAINT": "booting=yes:NoExecute", "LEGACY_CLEANUP_DELAY": "1h",
        "METRICS_PORT": ":8443", "PROBE_PORT": ":8081", "PUBLISH_LEGACY_METRICS": "true",
        "IMAGE_PULL_SECRET": "pull"}
    assert [item["key"] for item in pod["tolerations"]] == [
        "booting", "skyhook.nvidia.com", "node.kubernetes.io/unschedulable", "dedicated"]
    assert pod["hostNetwork"] and pod["nodeSelector"]["pool"] == "system"
    assert "nodeAffinity" in pod["affinity"]
    assert pod["imagePullSecrets"] == [{"name": "pull"}, {"name": "more"}]
    assert release.pod("DaemonSet")["imagePullSecrets"] == pod["imagePullSecrets"]
    assert release.container("Deployment")["resources"]["limits"] == {"memory": "1Gi"}
    assert roles.keys() == {"skyhook-viewer-role", "nodewright-editor-role"}
    assert "patch" in roles["nodewright-editor-role"] and "patch" not in roles["skyhook-viewer-role"]


def test_settings_win_over_the_previous_values_and_stay_text(default):
    release = Release('--set-json=agent.settings={"JOB_BACKOFF_LIMIT":1000000,"NO_PROXY":"#: {{ x"}',
                      "--set=agent.settings.LOG_LEVEL=debug",
                      "--set=agent.apiServer=https://api.example:6443,agent.uninstall=now",
                      "--set=coordinator.settings.READY_TIMEOUT=1h", "--set-json=image.tag=20250101")

    assert release.agent_settings() == default.agent_settings() | {
        "LOG_LEVEL": "debug", "JOB_BACKOFF_LIMIT": "1000000", "NO_PROXY": "#: {{ x",
        "API_SERVER": "https://api.example:6443", "UNINSTALL": "now"}
    assert release.coordinator_settings() == default.coordinator_settings() | {"READY_TIMEOUT": "1h"}
    assert release.images() == {f"{REPOSITORY}:20250101"}


@pytest.mark.parametrize("daemons", [["agent"], ["coordinator"], ["agent", "coordinator"]], ids="+".join)
def test_the_pull_secret_for_packages_goes_to_the_coordinator_from_either_daemons_settings(default, daemons):
    release = Release("--set=imagePullSecret=ours",
                      *(f"--set={daemon}.settings.IMAGE_PULL_SECRET=theirs" for daemon in daemons))

    assert release.agent_settings() == default.agent_settings()
    assert release.coordinator_settings()["IMAGE_PULL_SECRET"] == "theirs"
    assert release.pod("DaemonSet")["imagePullSecrets"] == [{"name": "ours"}]


def test_the_service_and_the_probes_follow_the_ports(default):
    def ports(release):
        return ({port["name"]: port["containerPort"] for port in release.container("Deployment")["ports"]},
                {port["name"]: port["targetPort"] for port in release.all("Service")[0]["spec"]["ports"]})

    moved = Release(f"--set={ENV}.metricsPort=[::]:9443,{ENV}.plainMetricsPort=:8080,{ENV}.probePort=0",
                    "--set=useHostNetwork=true")
    given = Release(f"--set={ENV}.plainMetricsPort=:8080",
                    '--set-json=metricsService.ports=[{"name":"tls","port":443,"targetPort":"https"}]')

    assert ports(default) == ({"https": 8443, "probes": 8081}, {"metrics": 8443})
    assert ports(moved) == ({"https": 9443, "http": 8080}, {"metrics": 9443, "metrics-http": 8080})
    assert ports(given)[1] == {"tls": "https", "metrics-http": 8080}
    assert default.container("Deployment")["livenessProbe"]["httpGet"]["port"] == "probes"
    assert "livenessProbe" not in moved.container("Deployment")
    assert moved.all("Deployment")[0]["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0


def test_what_scrapers_refer_to_keeps_its_overridden_name():
    release = Release("--set=fullnameOverride=sky,metrics.addServiceAccountBinding=true",
                      "--set=metrics.serviceAccountNamespace=watch,metricsService.annotations.a=b")
    binding = release.objects["ClusterRoleBinding", "sky-metrics-reader-rolebinding", None]
    service = release.objects["Service", "sky-controller-manager-metrics-service", "nodewright"]

    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": "prometheus", "namespace": "watch"}]
    assert (release.objects["ClusterRole", binding["roleRef"]["name"], None]["rules"]
            == release.objects["ClusterRole", "nodewright-metrics-reader", None]["rules"])
    assert service["metadata"]["annotations"] == {"a": "b"}


def test_a_digest_wins_over_the_tag():
    digest = "sha256:" + "0" * 64

    assert Release(f"--set=image.tag=old,image.digest={digest}").images() == {f"{REPOSITORY}@{digest}"}


@pytest.mark.parametrize("replicas, least, budgets",
                         [(2, 1, [1]), (3, "50%", [2]), (1, 1, []), (2, "51%", [])])
def test_the_disruption_budget_always_spares_a_replica(replicas, least, budgets):
    release = Release(f"--set=controllerManager.replicas={replicas}",
                      f"--set=controllerManager.podDisruptionBudget.minAvailable={least}")

    assert [budget["spec"]["minAvailable"] for budget in release.all("PodDisruptionBudget")] == budgets
