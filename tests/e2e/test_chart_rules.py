"""The values that the chart refuses, and those that it must not. None of this needs the lab."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from harness.chart import CHART, ENV, Release, template
from nodelab import layout
from nodelab.util import run

RULES = yaml.safe_load((CHART / "rules.yaml").read_text())
SCHEMA = json.loads((CHART / "values.schema.json").read_text())
SAMPLES = yaml.safe_load((layout.CHECKOUT / "tests/unit/chart/samples.yaml").read_text())
DAEMONS = ("agent", "coordinator")

# What the pod or systemd provides, and what only a command at a terminal reads.
NOT_FOR_VALUES = {"NODE_NAME", "NAMESPACE", "KUBECONFIG", "KUBERNETES_SERVICE_HOST",
                  "KUBERNETES_SERVICE_PORT", "HOME", "JOURNAL_STREAM", "TMPDIR", "TZ"}

with_each_helm = pytest.mark.parametrize("helm", ["helm", "helm-3.14"])


def nest(flat):
    """Values from their dotted names."""
    values = {}
    for name, value in flat.items():
        *parents, key = name.split(".")
        section = values
        for parent in parents:
            section = section.setdefault(parent, {})
        section[key] = value
    return values


def complaints(helm, flat, *options):
    result = template(*options, helm=helm, values=nest(flat))
    assert result.returncode != 0
    return re.findall(r"^ *- (.*)(?<!validation failed)$", result.stderr, re.M)


def assert_complaints(lines, expected):
    """Each pattern matches a line, and each line a pattern."""
    assert [pattern for pattern in expected if not any(re.search(pattern, line) for line in lines)] == []
    assert [line for line in lines if not any(re.search(pattern, line) for pattern in expected)] == []


def test_the_rules_have_the_variables_that_the_daemons_read():
    sources = "".join(path.read_text() for folder in ("agent", "common")
                      for path in (layout.CHECKOUT / folder).rglob("*.c"))
    arguments = "".join(re.findall(r"(?:getenv|setting|variable|_load)\w*\((?=([^()]*))", sources))
    of_agent = set(re.findall(r'"([A-Z][A-Z_]+|\w+_proxy)"', arguments))
    of_coordinator = set(re.findall(r"\$(\w+)", run(layout.BUILD / "nodewright-coordinator", "--help")))

    assert set(RULES["agent"]) == of_agent - NOT_FOR_VALUES
    assert set(RULES["coordinator"]) == of_coordinator - NOT_FOR_VALUES - {"REQUIRED_SIGNATURES"}


def test_each_rule_has_samples_a_place_in_the_schema_and_a_line_in_the_docs():
    rules = {f"{daemon}.{name}": rule for daemon in DAEMONS for name, rule in RULES[daemon].items()}
    env = SCHEMA
    for key in ENV.split("."):
        env = env["properties"][key]
    docs = "".join((layout.CHECKOUT / "docs" / page).read_text()
                   for page in ("agent.md", "images.md", "rollouts.md"))

    assert sorted(name for row in SAMPLES for name in row["settings"]) == sorted(rules)
    assert ({rule["env"] for rule in rules.values() if "env" in rule}
            == {key for key, shape in env["properties"].items() if shape})
    assert [name for name in rules if f"`{name.split('.')[1].upper()}`" not in docs] == []


JUDGE = """
{{- $rules := include "nodewright.rules" . | fromJson }}
{{- $taken := list }}
{{- range .Values.cases }}
  {{- $values := dict .daemon (dict "settings" (dict .name .value)) }}
  {{- $context := dict "root" (dict "Values" $values "Files" $.Files) "rules" $rules }}
  {{- $taken = append $taken (include "nodewright.checkSettings" $context | empty) }}
{{- end }}
taken: {{ toJson $taken }}
"""


@with_each_helm
def test_the_chart_takes_and_refuses_what_the_samples_say(helm, tmp_path):
    """The suite chart-rules holds the daemons to the same samples. One run of Helm judges them all."""
    shutil.copytree(CHART, tmp_path / "chart", ignore=shutil.ignore_patterns("sources", "values.*", "*.txt"))
    for path in (tmp_path / "chart/templates").glob("*.yaml"):
        path.unlink()
    (tmp_path / "chart/templates/judge.yaml").write_text(JUDGE)
    cases = [dict(zip(("daemon", "name"), setting.split(".")), value=value, good=verdict == "good")
             for row in SAMPLES for setting in row["settings"]
             for verdict in ("good", "bad", "useless") for value in row.get(verdict, [])]

    result = template(helm=helm, chart=tmp_path / "chart", values={"cases": cases})

    assert result.returncode == 0, result.stderr
    verdicts = yaml.safe_load(result.stdout)["taken"]
    assert [case for case, taken in zip(cases, verdicts, strict=True) if taken != case["good"]] == []


@with_each_helm
def test_bad_settings_are_refused_together_each_by_name_and_cause(helm):
    assert_complaints(complaints(helm, {
        "agent.settings": {"SILENCE_TIMEOUT": "banana", "SILENCE_TIMOUT": "1h", "NODE_NAME": "other",
                           "READY_TIMEOUT": "1h", "TOKEN_LIFETIME": "1m", "REAPPLY_ON_REBOOT": True,
                           "IMAGE_PULL_SECRET": "pull", "UNINSTALL": False},
        "agent.settings.HTTPS_PROXY": "http://user:se/cret@proxy:3128",
        "agent.apiServer": "api.example",
        "agent.uninstall": True,
        "coordinator.settings": {"LOG_LEVEL": "warn", "PROBE_PORT": "localhost:8081",
                                 "IMAGE_PULL_SECRET": "other", "REQUIRED_SIGNATURES": "[]"},
        ENV: {"jobStageTimeout": 30, "copyDirRoot": "relative", "logLevel": "loud",
              "runtimeRequiredTaint": f"{'a' * 54}:NoSchedule", "metricsPort": "10.0.0.1:8443",
              "plainMetricsPort": ":8443"},
    }), [
        'agent.settings.SILENCE_TIMEOUT is "banana", but must be a duration',
        "agent.settings.SILENCE_TIMOUT is no setting of the agent, which has .* SILENCE_TIMEOUT",
        "agent.settings.NODE_NAME cannot be set",
        'agent.settings.HTTPS_PROXY is "...@proxy:3128", but must be like http://host:port',
        "agent.settings.READY_TIMEOUT .* belongs under coordinator.settings",
        'agent.settings.TOKEN_LIFETIME is "1m", but must be 10m or more',
        'REAPPLY_ON_REBOOT is "true" for the agent and "false" for the coordinator',
        'agent.settings.IMAGE_PULL_SECRET is "pull", but coordinator.settings.IMAGE_PULL_SECRET is "other"',
        "coordinator.settings.REQUIRED_SIGNATURES cannot be set: .* signatures",
        'agent.settings.UNINSTALL is "false", but agent.uninstall is "true"',
        'agent.apiServer is "api.example", but must be like https://host:port',
        'coordinator.settings.LOG_LEVEL is "warn", but must be error, warning',
        'coordinator.settings.PROBE_PORT is "localhost:8081", but the kubelet probes',
        f'{ENV}.jobStageTimeout is "30", but must be a duration',
        f'{ENV}.copyDirRoot is "relative", but must be an absolute path',
        f'{ENV}.logLevel is "loud"',
        f"{ENV}.runtimeRequiredTaint is .*, but must have a key of 1 to 53 characters",
        f'{ENV}.metricsPort is "10.0.0.1:8443", but a pod\'s address is not known',
        f"{ENV}.metricsPort and {ENV}.plainMetricsPort must differ",
    ])


@with_each_helm
def test_what_the_api_server_or_the_kernel_would_refuse_later_is_refused_now(helm):
    assert_complaints(complaints(helm, {
        "agent.nodeSelector": {"a/b/c": "x", "pool": "a b", "kubernetes.io/os": "windows"},
        "agent.resources": {"requests": {"memory": "16MB", "cpus": 1, "nvidia.com/gpu": 1}},
        "controllerManager.selectors": {"pool": "x" * 64},
        "controllerManager.tolerations": [
            {"value": "x"}, {"key": "a", "operator": "Exists", "value": "x"},
            {"key": "a", "tolerationSeconds": 0}, {"key": "a=b"}],
        "controllerManager.nodeAffinity.matchExpressions": [
            {"key": "a", "operator": "In"}, {"key": "a", "operator": "Exists", "values": ["x"]},
            {"key": "a", "operator": "Gt", "values": ["1", "2"]},
            {"key": "-a", "operator": "In", "values": ["?"]}],
        "controllerManager.manager.resources.limits": {"memory": "67M", "cpu": 0.049},
        "controllerManager.serviceAccount.annotations": {"a b": "c"},
        "metricsService.annotations": {"/a": "c"},
        "metricsService.ports": [{"name": "Web", "port": 80, "targetPort": "8080", "nodePort": 30080},
                                 {"name": "a", "port": 80, "appProtocol": "a b"},
                                 {"name": "a", "port": 81, "nodePort": 30080}],
        "metrics": {"serviceAccountName": "Prometheus", "serviceAccountNamespace": "a.b"},
        "imagePullSecrets": [{"name": "good"}, {"name": "a/b"}],
        "nameOverride": "sky-",
        "useHostNetwork": True,
        f"{ENV}.metricsPort": ":443",
    }), [
        'a key of agent.nodeSelector is "a/b/c"', 'agent.nodeSelector.pool is "a b"',
        'agent.nodeSelector.kubernetes.io/os is "windows"',
        'agent.resources.requests.memory is "16MB", but must be a quantity', "requests.cpus is no resource",
        "requests.nvidia.com/gpu .* equal limit", "selectors.pool is .* at most 63",
        r"tolerations\[0\] has no key", r"tolerations\[1\] .* no value", r"tolerations\[2\] .* NoExecute",
        r'tolerations\[3\].key is "a=b"',
        r"matchExpressions\[0\] .* must have values", r"matchExpressions\[1\] .* no values",
        r"matchExpressions\[2\] .* one value", r'matchExpressions\[3\].key is "-a"',
        r'matchExpressions\[3\] is "\?"',
        "limits.memory is 67M, but must be at least the request of 64Mi", "limits.cpu is 0.049, .* 50m",
        'serviceAccount.annotations is "a b"', 'metricsService.annotations is "/a"',
        r'ports\[0\].name is "Web"', r'ports\[0\].targetPort is "8080"', r"ports\[[02]\] has a nodePort",
        r"ports\[1\] has the port 80/TCP", r"ports\[2\] has the name a",
        r'ports\[1\].appProtocol is "a b"', r"ports\[2\] has the nodePort 30080/TCP",
        'serviceAccountName is "Prometheus"', 'serviceAccountNamespace is "a.b"',
        r'imagePullSecrets\[1\].name is "a/b"', 'nameOverride is "sky-"',
        'metricsPort is ":443", but with useHostNetwork a port below 1024 needs root',
    ])


@with_each_helm
def test_a_misspelt_key_or_a_wrong_type_is_refused_at_any_depth(helm):
    misspelt = ["imagePullSecrt", "image.tags", "agent.apiserver", "agent.resources.limit",
                "coordinator.setting", "controllerManager.replica", "controllerManager.manager.environment",
                "controllerManager.podDisruptionBudget.maxUnavailable", "controllerManager.serviceAccount.id",
                "controllerManager.nodeAffinity.matchFields", f"{ENV}.jobStageTimout", "metrics.enable",
                "metricsService.port", "rbac.createNodewrightViewerRole", "packagePolicy.denied"]

    assert_complaints(complaints(helm, dict.fromkeys(misspelt, "1") | {
        "controllerManager.tolerations": [{"key": "a", "efect": "NoSchedule", "operator": "exists"}],
        "controllerManager.podDisruptionBudget.minAvailable": "101%",
        "metricsService.ports": [{"name": "a", "port": 65536}],
        "agent.settings.BOOT_WAIT": 1.5,
    }, "--set=image.repository=registry.example/nodewright:1.0"),
        [rf"ropert(y|ies) '?{name.split('.')[-1]}\b" for name in [*misspelt, "efect"]]
        + [r"0.operator", "minAvailable", r"0.port", "BOOT_WAIT", "repository"])


@pytest.mark.parametrize("option, complaint", [("--set=image.repository=", "make image"),
                                               ("--namespace=default", "namespace of its own")])
def test_a_release_needs_an_image_and_a_namespace(option, complaint):
    result = template(option)

    assert result.returncode != 0 and complaint in result.stderr


@with_each_helm
def test_values_for_the_previous_charts_and_the_example_in_the_docs_are_taken(helm):
    page = (layout.CHECKOUT / "docs/configuration.md").read_text()
    example = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    for_gke = nest({"fullnameOverride": "skyhook-operator", "limitRange": None, "global.a": 1,
                    "enabled": True, "webhooks.enable": True,
                    "controllerManager.manager.resources.limits.memory": "4000Mi",
                    ENV: {"copyDirRoot": "/etc/skyhook", "reapplyOnReboot": "true", "agentImage": "a"}})
    previous = [f"--values={path}" for path in layout.CHECKOUT.glob("tests/e2e/previous-chart*/values.yaml")]

    assert Release(helm=helm, values=for_gke).agent_settings()["COPY_DIR_ROOT"] == "/etc/skyhook"
    assert Release(helm=helm, values=example).agent_settings()["SILENCE_TIMEOUT"] == "90m"
    assert len(previous) == 2 and Release(*previous, helm=helm).all("Deployment")


@with_each_helm
def test_a_value_that_is_null_counts_as_not_set(helm):
    """Helm drops a null only where the chart has a default. A key with nothing after it is null too."""
    blank = ["imagePullSecrets", "nameOverride", "fullnameOverride", f"{ENV}.plainMetricsPort",
             "agent.settings.HTTPS_PROXY", "agent.settings.LOG_LEVEL", "agent.settings.UNINSTALL",
             "coordinator.settings.PROBE_PORT", "agent.settings.IMAGE_PULL_SECRET", "signatures"]
    values = nest(dict.fromkeys(blank) | {"agent.settings.NO_SUCH_SETTING": "1"})

    release = Release("--set=agent.settings.NO_SUCH_SETTING=null", helm=helm, values=values)

    assert release.objects == Release(helm=helm).objects


@with_each_helm
def test_counts_and_the_uninstall_may_be_given_as_text(helm):
    options = "controllerManager.replicas=3,agent.maxUnavailable=2,agent.uninstall=true"

    assert (Release(f"--set-string={options}", helm=helm).objects
            == Release(f"--set={options}", helm=helm).objects)
    assert_complaints(complaints(helm, {"controllerManager.replicas": "3x", "agent.maxUnavailable": "0"}),
                      ["replicas", "maxUnavailable"])


def test_a_request_for_no_gpu_is_within_a_limit_of_none():
    resources = {"requests": {"nvidia.com/gpu": 0}, "limits": {"nvidia.com/gpu": 0}}

    release = Release(values=nest({"agent.resources": resources}))

    assert release.container("DaemonSet")["resources"]["limits"] == resources["limits"]


# Signatures

def new_key(algorithm, *options):
    """Returns the private key and the public one."""
    private = subprocess.check_output(["openssl", "genpkey", "-quiet", "-algorithm", algorithm, *options])
    return private.decode(), subprocess.check_output(["openssl", "pkey", "-pubout"], input=private).decode()


@pytest.fixture(scope="module")
def key_pair():
    return new_key("EC", "-pkeyopt", "ec_paramgen_curve:P-256")


def coordinator_takes(signatures):
    """With good settings it gets as far as the missing kubeconfig."""
    result = subprocess.run([layout.BUILD / "nodewright-coordinator", "--kubeconfig=/nonexistent"],
                            env={"REQUIRED_SIGNATURES": signatures}, capture_output=True, text=True)
    assert ("/nonexistent" in result.stderr) != ("REQUIRED_SIGNATURES" in result.stderr), result.stderr
    return "/nonexistent" in result.stderr


@with_each_helm
def test_keys_reach_the_coordinator_as_their_files_have_them(helm, key_pair, tmp_path):
    _, key = key_pair
    keys = [key, key.strip(), key.replace("\n", "\r\n"), "\ufeff" + key.replace("\n", "\r\n").strip(),
            f"Made by $(NAMESPACE), for $$5 & <more>\n{key}\n\n", key.replace("\n", " \n"),
            new_key("EC", "-pkeyopt", "ec_paramgen_curve:P-521")[1],
            *(new_key("RSA", "-pkeyopt", f"rsa_keygen_bits:{bits}")[1] for bits in (1024, 2048))]
    others = [{"repository": name, "keys": [key]} for name in (
        "*", "localhost", "localhost:5000/a", "Registry.Example", "[fd00::1]:5000/a_b/c--d.e", "docker.io/a")]
    options = []
    for index, text in enumerate(keys):
        (tmp_path / f"{index}.pub").write_bytes(text.encode())
        options.append(f"--set-file=signatures[0].keys[{index}]={tmp_path}/{index}.pub")

    release = Release(*options, helm=helm, values={"signatures": [{"repository": "r.example/a"}, *others]})

    # The kubelet reads $$ as $, and expands $(NAME).
    variable = re.sub(r"\$(\$|\(\w+\))", lambda found: "$" if found[1] == "$" else "expanded",
                      release.coordinator_settings()["REQUIRED_SIGNATURES"])
    assert json.loads(variable) == [{"repository": "r.example/a", "keys": keys}, *others]
    assert coordinator_takes(variable)


@with_each_helm
def test_signatures_that_would_stop_the_coordinator_are_refused_and_no_key_is_quoted(helm, key_pair):
    private, key = key_pair
    begin, first, second, end = key.splitlines(keepends=True)
    repositories = {"acme/tools": "start with the host", "https://r.example": "start with the host",
                    "": "start with the host", "r.example/": "start with the host",
                    "r.example/*": "have no wildcard", "r.example/a:1.0": "have no tag",
                    "r.example/Acme": "be like", "r.example/a/": "be like",
                    "r.example/" + "a" * 497: "have at most 506"}
    keys = {private: "be a public key", key + key: "hold only one key", "": "be the text",
            "cosign.pub": "be the text .* --set-file", key.replace("\n", " "): "keep the lines",
            begin + first + second: "keep the lines",
            begin + first + end: "be a whole key", begin + second + end: "be a whole key",
            key + " " * 8192: "have at most 8192", new_key("ED25519")[1]: "be an ECDSA or an RSA key"}
    cases = [({"repository": name, "keys": [key]}, rf"repository is .*, but must {must}")
             for name, must in repositories.items()]
    cases += [({"repository": f"r.example/{index}", "keys": [key, text]}, rf"keys\[1\] must {must}")
              for index, (text, must) in enumerate(keys.items())]
    twins = [{"repository": name, "keys": [key]} for name in ("docker.io/a", "Index.Docker.io:443/a")]

    lines = complaints(helm, {"signatures": twins + [rule for rule, _ in cases]})

    assert_complaints(lines, [r"signatures\[1\] has the repository of signatures\[0\]"] + [
        rf"signatures\[{index}\]\.{pattern}" for index, (_, pattern) in enumerate(cases, len(twins))])
    assert not any(text.splitlines()[1] in "".join(lines) for text in key_pair)
    assert [rules for rules in [twins, *([rule] for rule, _ in cases)]
            if coordinator_takes(json.dumps(rules))] == []


def test_signatures_have_a_shape_and_a_size(key_pair):
    _, key = key_pair
    shapes = [{"repository": "*"}, {"repository": "*", "keys": []}, {"repository": "*", "keys": key},
              {"repository": "*", "keys": [key] * 17}, {"repository": "*", "keys": [key], "keyless": True}]
    most = [{"repository": f"r.example/{index}", "keys": [key] * 16} for index in range(64)]

    assert_complaints(complaints("helm", {"signatures": shapes}),
                      ["0'.*keys", "1/keys.*minItems", "2/keys.*array", "3/keys.*maxItems", "4'.*keyless"])
    assert_complaints(complaints("helm", {"signatures": most}), ["at most 131000"])
