"""`nodewright-agent apply` judges a manifest as the API server does."""

import copy
import functools
import json
import operator

import yaml

from harness import PREFIX
from harness.manifests import API_VERSIONS
from nodelab import kube, layout

SELECTOR = {"matchLabels": {"example.com/pool": "gpu"},
            "matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}
TOOL = {
    "name": "tool", "image": "example.com/tool", "version": "1.0.0", "containerSHA": "sha256:" + "0" * 64,
    "interrupt": {"type": "service", "services": ["dbus"]}, "dependsOn": {"base": "1.0.0"},
    "configMap": {"a.conf": "text"}, "configInterrupts": {"*.conf": {"type": "reboot"}},
    "env": [{"name": "A", "value": "b"},
            {"name": "C", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k", "optional": True}}}],
    "stageTimeout": "5m", "gracefulShutdown": "5s", "uninstall": {"enabled": True, "apply": True},
    "resources": {"cpuRequest": "500m", "cpuLimit": 1, "memoryRequest": "1Gi", "memoryLimit": "2Gi"},
}
# It is paused, so that nothing runs when it is accepted.
RESOURCE = {
    "apiVersion": API_VERSIONS["NodeWright"], "kind": "NodeWright",
    "metadata": {"name": "tune", "labels": {"team": "a"}, "annotations": {PREFIX + "pause": "true"}},
    "spec": {
        "nodeSelectors": SELECTOR, "podNonInterruptLabels": {"matchLabels": {"a": "b"}},
        "interruptionBudget": {"percent": 10},
        "deploymentPolicyOptions": {"resetBatchStateOnCompletion": True},
        "priority": 5, "sequencing": "all", "serial": True, "runtimeRequired": True,
        "drainConfig": {"force": True, "timeout": "5m", "gracePeriod": "5s"},
        "additionalTolerations": [{"key": "a", "operator": "Exists", "tolerationSeconds": 5}],
        "packages": {"base": {"image": "example.com/base", "version": "1.0.0"}, "tool": TOOL},
    },
}
POLICY = {
    "apiVersion": API_VERSIONS["NodeWright"], "kind": "DeploymentPolicy", "metadata": {"name": "slow"},
    "spec": {"default": {"budget": {"count": 1}, "strategy": {"linear": {"delta": 2, "safetyLimit": 50}}},
             "compartments": [{"name": "gpu", "selector": SELECTOR, "budget": {"percent": 5}}]},
}
ABSENT = object()
PACKAGE = ("spec", "packages", "tool")
EXPRESSION = ("spec", "nodeSelectors", "matchExpressions", 0)

# What no change of a type or a name reaches: bounds, patterns and the rules that relate fields.
EDITS = [(RESOURCE, path, value) for path, values in {
    ("apiVersion",): [PREFIX + "v1", API_VERSIONS["Skyhook"]],
    ("status",): [{"status": 5}, {"state": "complete"}],
    ("metadata", "name"): ["a-", "a..b", "A", "a.b"],
    ("metadata", "labels"): [{"a b": "c"}, {"a": "b c"}, {"a": ""}, {"a" * 64: "b"}, {"A.com/b": "c"}],
    ("metadata", "annotations", "A.com/b"): ["c d"],
    ("metadata", "annotations", "a b"): ["c"],
    ("spec", "interrupt"): [{"type": "reboot"}],
    ("spec", "interruptionBudget"): [{"percent": 101}, {"count": 1, "percent": 1},
                                     {"count": 1, "percent": None}],
    ("spec", "deploymentPolicy"): ["slow", ""],
    ("spec", "drainConfig", "timeout"): ["-5m", "5", "0", "1h30m", "1d", "1.5h"],
    ("spec", "packages", "Tool"): [{"image": "a", "version": "1.0.0"}],
    ("spec", "packages", "base", "dependsOn"): [{"tool": "1.0.0"}, {"other": "1.0.0"}],
    (*EXPRESSION, "operator"): ["Exists", "NotIn", "in"],
    (*EXPRESSION, "values"): [[], ["a b"], [""], ["a" * 64]],
    (*PACKAGE, "image"): ["", "a:1", "a:5000/b", "a@sha256:0", "a b"],
    (*PACKAGE, "version"): [1.5, True, "v1", "1.02.3", "1.0.0-rc.1+a", "1.0.0.0"],
    (*PACKAGE, "stageTimeout"): ["-1s", "0"],
    (*PACKAGE, "resources", "cpuLimit"): [0.5, "100m", "-1", "1e3", "0"],
    (*PACKAGE, "resources", "memoryLimit"): ["1Mi", "2GB", "3G"],
}.items() for value in values] + [(POLICY, path, value) for path, values in {
    ("spec", "default", "strategy", "fixed"): [{}],
    ("spec", "default", "budget", "percent"): [5],
    ("spec", "default", "after"): [["gpu"], ["cpu"], ["__default__"], ["gpu"] * 101],
    ("spec", "default", "soak"): ["24h", "1d", "-1h", "0"],
    ("spec", "default", "approval"): ["Manual", "manual"],
    ("spec", "stopScope"): ["Rollout", "All"],
    ("spec", "compartments", 0, "name"): ["__default__", ""],
    ("spec", "compartments"): [[{"name": name, "selector": SELECTOR, "budget": {"count": 1}}
                                for name in "ab"]],
}.items() for value in values]


def paths_in(value, path=()):
    if not isinstance(value, dict | list):
        return
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield (*path, key), member
        yield from paths_in(member, (*path, key))


def every_edit():
    yield from EDITS
    for base in (RESOURCE, POLICY):
        yield base, ("misspelt",), 1
        for path, value in paths_in(base):
            if path[0] in ("apiVersion", "kind") or path[:2] == ("metadata", "annotations"):
                continue
            if path[-2:] == ("secretKeyRef", "name"):  # The server lets it be absent. Nothing could run that.
                continue
            for other in ("Some text", -1, [1], ABSENT):
                yield base, path, other
            if isinstance(value, dict):
                yield base, (*path, "misspelt"), 1


def edited(base, path, value):
    manifest = copy.deepcopy(base)
    parent = functools.reduce(operator.getitem, path[:-1], manifest)
    if value is ABSENT:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return manifest


def server_accepts(api, manifest):
    with kube.ignoring(400, 422):
        return bool(api.request("POST", kube.path_of(manifest["kind"]), manifest, dryRun="All",
                                fieldValidation="Strict"))
    return False


def agent_answers(node, manifests):
    for number, manifest in enumerate(manifests):
        node.write(f"/manifests/{number:04}", json.dumps(manifest))
    script = "cd /manifests; for file in *; do nodewright-agent apply $file 2>&1; done; true"
    return node.run("sh", "-c", script, timeout=300).stdout.splitlines()


def test_apply_refuses_what_the_api_server_refuses_and_names_the_field(fleet, node):
    edits = [(base, (), None) for base in (RESOURCE, POLICY)] + list(every_edit())
    manifests = [edited(*edit) if edit[1] else edit[0] for edit in edits]
    verdicts = [server_accepts(fleet.api, manifest) for manifest in manifests]
    assert verdicts[:2] == [True, True] and verdicts.count(False) > 250

    answers, differences = agent_answers(node, manifests), []
    for (_, path, value), accepted, answer in zip(edits, verdicts, answers, strict=True):
        if accepted != ("holds no NodeWright" in answer):
            differences.append(f"{path} = {value!r}: the server accepts: {accepted}; apply: {answer}")
        elif not accepted and not any(f": {top}" in answer for top in (path[0], "metadata.name")):
            differences.append(f"{path} = {value!r}: no field is named: {answer}")
    assert not differences, "\n".join(differences)


def test_a_field_that_is_written_twice_is_refused(fleet, node):
    node.write("/manifest.yaml", yaml.safe_dump(RESOURCE) + "  priority: 6\n")

    result = node.run("nodewright-agent", "apply", "/manifest.yaml", check=False)
    assert result.returncode == 1 and '"priority" is written twice' in result.stderr


def keywords_in(schema):
    inner = [*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")]
    return set(schema).union(*(keywords_in(each) for each in inner if each))


def test_the_schemas_ask_for_nothing_that_apply_does_not_check():
    checked = {"type", "properties", "additionalProperties", "items", "required", "enum", "minimum",
               "maximum", "minLength", "pattern", "x-kubernetes-int-or-string", "anyOf"}
    idle = {"description", "default", "nullable", "format", "x-kubernetes-list-type", "x-kubernetes-map-type"}
    for name in ("nodewright", "deploymentpolicy"):
        crd = yaml.safe_load((layout.BUILD.parent / f"crds/{name}.yaml").read_text())
        spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        assert keywords_in(spec) <= checked | idle
