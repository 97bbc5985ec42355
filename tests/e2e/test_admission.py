"""What the API server accepts, refuses and fills in, given our CRDs and admission policies."""

import contextlib
import json
import subprocess

import pytest

from harness import wait_for
from harness.reset import reset
from nodelab import kube, layout

pytestmark = pytest.mark.hosts

CRDS = layout.CHECKOUT / "crds"
GROUPS = {"NodeWright": "nodewright.nvidia.com", "Skyhook": "skyhook.nvidia.com"}
NAME = "admission"
DIGEST = "sha256:" + "0" * 64

both_groups = pytest.mark.parametrize("kind", GROUPS)


def table(columns, rows):
    return pytest.mark.parametrize(columns, rows.values(), ids=rows.keys())


# Manifests

def resource(spec, kind="NodeWright", name=NAME):
    return {"apiVersion": f"{GROUPS[kind]}/v1alpha1", "kind": kind, "metadata": {"name": name},
            "spec": spec}


def policy(spec, kind="NodeWright"):
    default = {"budget": {"count": 1}, "strategy": {"fixed": {}}}
    return {**resource({"default": default, **spec}, kind), "kind": "DeploymentPolicy"}


def package(**fields):
    return {"image": "registry.example.com/shell", "version": "1.0.0", **fields}


def tool(**fields):
    """A spec with one package, named "tool"."""
    return {"packages": {"tool": package(**fields)}}


def depending(**graph):
    return {"packages": {name: package(dependsOn={other: "1.0.0" for other in others})
                         for name, others in graph.items()}}


def interrupting(glob):
    return tool(configMap={"sysctl.conf": "", "unit-7.service": ""},
                configInterrupts={glob: {"type": "noop"}})


def limited(*values):
    fields = ["cpuRequest", "cpuLimit", "memoryRequest", "memoryLimit"]
    return tool(resources=dict(zip(fields, values)))


def expression(operator, *values, key="zone"):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


def compartment(name, **fields):
    return {"name": name, "selector": {"matchLabels": {"zone": name.strip("_")}},
            "budget": {"count": 1}, **fields}


def default(budget={"count": 1}, strategy={"fixed": {}}):
    return {"default": {"budget": budget, "strategy": strategy}}


# Requests

def path_of(body, name=None, subresource=None):
    return kube.path_of(f"{body['apiVersion']}/{body['kind']}", name, None, subresource)


def dry_create(api, body):
    return api.request("POST", path_of(body), body, dryRun="All", fieldValidation="Strict")


def patch(api, body, change, subresource=None, type="merge", **query):
    return api.request("PATCH", path_of(body, NAME, subresource), change, kube.PATCH_TYPES[type],
                       fieldValidation="Strict", **query)


def dry_edit(api, body, spec):
    return patch(api, body, {"spec": spec}, dryRun="All")


def dry_delete(api, body):
    return api.request("DELETE", path_of(body, NAME), dryRun="All")


def refusal(request, *args):
    """The reason for which the request is refused, or "" if it is accepted."""
    try:
        request(*args)
    except kube.ApiError as error:
        if error.status != 422:
            raise
        return json.loads(str(error).partition(" 422 ")[2])["message"]
    return ""


@pytest.fixture(scope="module")
def api(lab):
    """A clean API server with no coordinator, so that a status stays as a test wrote it."""
    reset(lab)
    lab.coordinator.stop()
    return lab.api


@pytest.fixture
def store(api):
    """Creates an object for the length of the test."""
    def remove(body):
        with kube.ignoring(404):
            patch(api, body, {"metadata": {"finalizers": None}})
            wait_for("the object to go",
                     lambda: not refusal(api.request, "DELETE", path_of(body, NAME)))

    def create(body, status=None):
        api.create(body)
        stack.callback(remove, body)
        if status:
            patch(api, body, {"status": status}, "status")
        return body

    with contextlib.ExitStack() as stack:
        yield create


# The spec of a resource

@both_groups
@table("spec, reason", {
    "count and percent": ({"interruptionBudget": {"count": 0, "percent": 0}},
                          "spec.interruptionBudget: count and percent are both set; remove one"),
    "count and policy": ({"interruptionBudget": {"count": 0}, "deploymentPolicy": "slow"},
                         "spec.interruptionBudget: cannot be combined with spec.deploymentPolicy"),
    "percent and policy": ({"interruptionBudget": {"percent": 5}, "deploymentPolicy": "slow"},
                           "spec.interruptionBudget: cannot be combined"),
    "percent over 100": ({"interruptionBudget": {"percent": 101}}, "interruptionBudget.percent"),
    "negative count": ({"interruptionBudget": {"count": -1}}, "spec.interruptionBudget.count"),
    "priority 0": ({"priority": 0}, "spec.priority"),
    "unknown sequencing": ({"sequencing": "some"}, 'supported values: "node", "all"'),
    "negative drain timeout": ({"drainConfig": {"timeout": "-1s"}},
                               "spec.drainConfig.timeout: must be a duration that is not negative"),
    "negative grace period": ({"drainConfig": {"gracePeriod": "-0.5s"}},
                              "spec.drainConfig.gracePeriod: must be a duration"),
    "duration with no unit": ({"drainConfig": {"timeout": "30"}}, "such as 30s"),
    "negative stage timeout": (tool(stageTimeout="-1h"), "tool.stageTimeout: must be a duration"),
    "stage timeout in days": (tool(stageTimeout="1d"), "tool.stageTimeout: must be a duration"),
    "empty duration": (tool(gracefulShutdown=""), "tool.gracefulShutdown: must be a duration"),
    **{f"interval {value}": (tool(verify={"interval": value}), "tool.verify.interval: must be a duration of")
       for value in ["1d", "-1h", "999ms", "0.01m"]},
    **{f"package named {name!r}": ({"packages": {name: package()}}, ": rename the package")
       for name in ["a", "cuda12", "Tool", "to_ol", "tool-", "a" * 44, "to\nol"]},
    "name unlike key": (tool(name="other"), "spec.packages.tool.name: differs from the key"),
    **{f"version {version!r}": (tool(version=version), "tool.version: must be a semantic version")
       for version in ["", "latest", "1.02.3", "1.2.3.4", "1.2-rc1", "1.2.3-01", "1.2.3-", "V1"]},
    "no version": ({"packages": {"tool": {"image": "shell"}}}, "tool.version: Required"),
    "no image": ({"packages": {"tool": {"version": "1"}}}, "tool.image: Required"),
    "space in image": (tool(image="a b"), "spec.packages.tool.image"),
    "digest in image": (tool(image=f"shell@{DIGEST}"), "has a digest; move it to containerSHA"),
    "empty digest": (tool(image="shell@"), "spec.packages.tool.image: has a digest"),
    "short containerSHA": (tool(containerSHA="sha256:abc"), "spec.packages.tool.containerSHA"),
    "unknown interrupt": (tool(interrupt={"type": "halt"}), "tool.interrupt.type: Unsupported"),
    "interrupt with no type": (tool(interrupt={}), "tool.interrupt.type: Required"),
    **{f"config interrupt {glob}": (interrupting(glob), f".configInterrupts.{glob}: matches no key")
       for glob in ["grub.conf", "*.cfg", "sysctl.con?", "sys*l", "s.s*", "(sysctl)*", "[*",
                    "unit-[^7]*", r"sysctl\*"]},
    "config interrupt with no configMap": (tool(configInterrupts={"*": {"type": "noop"}}),
                                           "configInterrupts.*: matches no key of configMap"),
    "some resources": (limited("1", "1"), "spec.packages.tool.resources: set all of"),
    "one resource zero": (limited("0", "1", "1Gi", "1Gi"), "tool.resources: set all of"),
    "negative resource": (limited("-1", "1", "1Gi", "1Gi"), "resources: values must be positive"),
    "cpu limit too low": (limited(2, "1500m", "1Gi", "1Gi"), "cpuLimit: must be at least cpuReq"),
    "memory limit too low": (limited(1, 1, "1Gi", "1G"), "memoryLimit: must be at least memoryReq"),
    "uninstall not enabled": (tool(uninstall={"apply": True}),
                              "spec.packages.tool.uninstall.apply: needs uninstall.enabled"),
    "missing dependency": (depending(tool=["base"]), "tool.dependsOn.base: is not a package"),
    **{f"dependency at {version!r}": (
        {"packages": {"base": package(), "tool": package(dependsOn={"base": version})}},
        'spec.packages.tool.dependsOn.base: must be "1.0.0"') for version in ["", "v1.0.0", "2"]},
    "cycle of one": (depending(tool=["tool"]), "tool.dependsOn.tool: forms a cycle"),
    "cycle of two": (depending(tool=["base"], base=["tool"]), "dependsOn.base: forms a cycle"),
    "hundreds of faults": ({"packages": {f"tool{n}": package() for n in range(200)}}, ": rename"),
})
def test_a_bad_spec_is_refused_with_the_field_and_the_fix(api, kind, spec, reason):
    assert reason in refusal(dry_create, api, resource(spec, kind))


def many_packages():
    names = ["tool-" + "".join(chr(ord("a") + int(digit)) for digit in str(n)) for n in range(300)]
    return {"packages": {
        name: {**interrupting("*.conf")["packages"]["tool"],
               **limited(1, 2, "1Gi", "2Gi")["packages"]["tool"],
               "dependsOn": {other: "1.0.0" for other in names[max(0, n - 10):n]}}
        for n, name in enumerate(names)}}


@both_groups
@table("spec", {
    "nothing": {},
    "budget of zero": {"interruptionBudget": {"count": 0}},
    "null beside percent": {"interruptionBudget": {"count": None, "percent": 100}},
    "empty budget and policy": {"interruptionBudget": {"count": None}, "deploymentPolicy": "slow"},
    "budget and empty policy": {"interruptionBudget": {"count": 1}, "deploymentPolicy": ""},
    "null drain settings": {"drainConfig": {"timeout": None, "gracePeriod": None, "force": None}},
    **{f"duration {value}": {"drainConfig": {"timeout": value}, **tool(stageTimeout=value)}
       for value in ["0", "-0s", "1h30m", "+1.5h", ".5s", "10µs"]},
    **{f"interval {value}": tool(verify={"interval": value}) for value in ["0", "0s", "1000ms", ".5h", "1m"]},
    "negative graceful shutdown": tool(gracefulShutdown="-1s"),
    **{f"package named {name}": {"packages": {name: package(name=name)}}
       for name in ["ab", "cuda12-tools", "a" * 43]},
    **{f"version {version}": tool(version=version)
       for version in ["1", "1.2", "v0.0.0", "1.2.3-rc.0.01a+build.007", "20240101.1.0"]},
    "registry with a port": tool(image="localhost:5000/team/shell", containerSHA=DIGEST),
    "service with no units": tool(interrupt={"type": "service"}),
    "reboot with units": tool(interrupt={"type": "reboot", "services": ["cron"]}),
    **{f"config interrupt {glob}": interrupting(glob)
       for glob in ["sysctl.conf", "*", "*.conf", "s*l*f", "unit-?.*", "unit-[0-9]*", "[^s]*",
                    r"sysctl\.*"]},
    "no resources": limited(),
    "zero resources": limited("0", 0, "0Mi", "0"),
    "equal resources": limited("1000m", 1, 1073741824, "1Gi"),
    "diamond": depending(top=["left", "right"], left=["base"], right=["base"], base=[]),
    "agent image": tool(agentImageOverride="registry.example.com/agent:7"),
    "every source of a variable": tool(env=[
        {"name": "A", "value": "$(B)"},
        *({"name": "B", "valueFrom": source} for source in [
            {"secretKeyRef": {"name": "s", "key": "k", "optional": True}},
            {"configMapKeyRef": {"key": "k"}},
            {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}},
            {"resourceFieldRef": {"containerName": "c", "resource": "limits.cpu", "divisor": "1m"}},
            {"fileKeyRef": {"volumeName": "v", "path": "p", "key": "k"}}])]),
    "toleration": {"additionalTolerations": [{"key": "gpu", "operator": "Equal", "value": "a",
                                              "effect": "NoExecute", "tolerationSeconds": 5}]},
    "300 packages": many_packages(),
    "1000 files": tool(configMap={f"file-{n}.conf": "x" * 900 for n in range(1000)},
                       configInterrupts={f"*-{n}.conf": {"type": "noop"} for n in range(20)}),
})
def test_a_spec_at_the_edge_of_the_rules_is_accepted(api, kind, spec):
    assert refusal(dry_create, api, resource(spec, kind)) == ""


@pytest.mark.parametrize("image", ["shell:1.0.0", "shell:", "localhost:5000/shell:latest"])
def test_only_a_skyhook_may_have_a_tag_in_its_image(api, image):
    assert "spec.packages.tool.image: has a tag; remove it" in refusal(
        dry_create, api, resource(tool(image=image)))
    assert refusal(dry_create, api, resource(tool(image=image), "Skyhook")) == ""


def test_one_refusal_names_every_fault(api):
    reason = refusal(dry_create, api, resource(tool(version="new", stageTimeout="soon")))
    assert "tool.version" in reason and "tool.stageTimeout" in reason


@table("body, warning", {
    "long name": (resource({}, name="n" * 51), "metadata.name: is too long"),
    "path as a key": (resource(tool(configMap={"etc/a": ""})), "packages.tool.configMap: a key"),
})
def test_what_would_fail_on_a_node_draws_a_warning(lab, body, warning):
    result = lab.kubectl("create", "--dry-run=server", "-f-", input=json.dumps(body))
    assert warning in result.stderr


# Selectors

def selecting(selector):
    """Each field that holds a selector, and a manifest with the selector there."""
    for kind in GROUPS:
        for field in ["nodeSelectors", "podNonInterruptLabels"]:
            yield f"spec.{field}", resource({field: selector}, kind)
        yield "spec.compartments[a].selector", policy(
            {"compartments": [compartment("a", selector=selector)]}, kind)


@table("selector, reason", {
    **{f"key {key[:9]!r}": ({"matchLabels": {key: "a"}}, f'"{key}" is not a label key')
       for key in ["", "a b", "a/b/c", "Example.com/a", "k" * 64, "p" * 254 + "/a"]},
    "key of an expression": (expression("Exists", key="-a"), '"-a" is not a label key'),
    "long value": ({"matchLabels": {"zone": "v" * 64}}, 'a value for "zone" is not a label value'),
    "value of an expression": (expression("In", "a", "b c"), 'a value for "zone" is not a label'),
    "unknown operator": (expression("Gt", "1"), 'the operator for "zone" must be In, NotIn'),
    "no values": (expression("NotIn"), 'NotIn for "zone" needs values'),
    "needless values": (expression("Exists", "a"), 'Exists for "zone" takes no values'),
})
def test_a_bad_selector_is_refused_wherever_it_stands(api, selector, reason):
    for field, body in selecting(selector):
        assert f"{field}: {reason}" in refusal(dry_create, api, body)


@table("selector", {
    "empty": {},
    "empty value": {"matchLabels": {"node-role.kubernetes.io/worker": ""}},
    "longest": {"matchLabels": {"p" * 253 + "/" + "K" * 63: "V" * 63}},
    "both parts": {"matchLabels": {"a_b.c": "1"}, **expression("DoesNotExist")},
    "5000 nodes by name": expression("In", *(f"node-{n}.example.com" for n in range(5000))),
})
def test_a_good_selector_is_accepted_wherever_it_stands(api, selector):
    for _, body in selecting(selector):
        assert refusal(dry_create, api, body) == ""


# Policies

@both_groups
@table("spec, reason", {
    "no default": ({"default": None}, "spec.default: Required"),
    "no default strategy": (default(strategy=None), "spec.default.strategy: Required"),
    "empty budget": (default({}), "spec.default.budget: set exactly one of count and percent"),
    "two budgets": ({"compartments": [compartment("a", budget={"count": 1, "percent": 1})]},
                    "spec.compartments[a].budget: set exactly one"),
    "count 0": (default({"count": 0}), "spec.default.budget.count"),
    "percent 0": (default({"percent": 0}), "spec.default.budget.percent"),
    "empty strategy": (default(strategy={}), "spec.default.strategy: set exactly one of fixed"),
    "two strategies": ({"compartments": [compartment("a", strategy={"fixed": {}, "linear": {}})]},
                       "spec.compartments[a].strategy: set exactly one"),
    **{f"{field} {value}": (default(strategy={name: {field: value}}), f"strategy.{name}.{field}")
       for name, field, value in [
           ("fixed", "initialBatch", 0), ("fixed", "batchThreshold", 101),
           ("linear", "failureThreshold", 0), ("linear", "delta", 0),
           ("exponential", "safetyLimit", 0), ("exponential", "growthFactor", 1)]},
    "reserved name": ({"compartments": [compartment("__default__")]}, "name: is reserved"),
    "empty name": ({"compartments": [compartment("")]}, "spec.compartments[0].name"),
    "repeated name": ({"compartments": [compartment("a"), compartment("a", selector={})]},
                      "spec.compartments[a].name: is used twice"),
    "equal selectors": ({"compartments": [compartment(name, selector={}) for name in "ab"]},
                        "spec.compartments[b].selector: equals that of another compartment"),
    "after nothing": ({"compartments": [compartment("a", after=["default"])]},
                      "spec.compartments[a].after: names a compartment that does not exist"),
    "after itself": ({"compartments": [compartment("a", after=["a"])]},
                     "spec.compartments[a].after: names the compartment itself"),
    "after in a cycle": ({"compartments": [compartment(f"c{n}", after=[f"c{(n + 1) % 12}"])
                                           for n in range(12)]},
                         "spec.compartments[c0].after: leads into a cycle"),
    "soak in days": ({"compartments": [compartment("a", soak="1d")]}, "spec.compartments[a].soak: is not a"),
})
def test_a_bad_policy_is_refused_with_the_field_and_the_fix(api, kind, spec, reason):
    assert reason in refusal(dry_create, api, policy(spec, kind))


@table("compartments", {
    "none": [],
    "one meaning in two spellings": [compartment("a"),
                                     compartment("b", selector=expression("In", "a"))],
    "200 of them": [compartment(f"rack-{n}") for n in range(200)],
    "200 in a row": [compartment(f"rack-{n}", after=[f"rack-{n - 1}" if n else "__default__"], soak="1h")
                     for n in range(200)],
})
def test_distinct_compartments_are_accepted(api, compartments):
    assert refusal(dry_create, api, policy({"compartments": compartments})) == ""


@both_groups
def test_a_policy_cannot_be_deleted_while_a_resource_needs_it(api, store, kind):
    def wait_until_kept(kept):
        return wait_for("the guard to see the resource", lambda: refusal(dry_delete, api, used),
                        lambda reason: bool(reason) == kept, timeout=45)

    used = store(policy({}, kind))
    user = store(resource({"deploymentPolicy": NAME}, kind))
    assert f"{kind} {NAME} names this policy in spec.deploymentPolicy" in wait_until_kept(True)

    patch(api, user, {"spec": {"deploymentPolicy": "another"}})
    wait_until_kept(False)

    # A resource that is being deleted needs its policy only if it has something to uninstall.
    patch(api, user, {"metadata": {"finalizers": ["example.com/hold"]}})
    api.request("DELETE", path_of(user, NAME))
    patch(api, user, {"spec": {"deploymentPolicy": NAME, **tool(uninstall={"enabled": True})}})
    wait_until_kept(True)
    patch(api, user, {"spec": tool(uninstall={"enabled": False})})
    wait_until_kept(False)


# Updates

ENABLED = {"enabled": True}
APPLIED = {"enabled": True, "apply": True}
PRESENT = {"installedPackages": ["other|1.0.0", "tool|1.0.0"]}
GONE = {"installedPackages": ["other|1.0.0", "tool|2.0.0"]}
INHERITED = {"nodeState": {"a": {}, "b": {"tool|1.0.0": {"stage": "config", "state": "complete"}}}}
REMOVE = {"packages": {"tool": None}}
LOWER = tool(version="0.9.0")
NOT_REMOVED = "spec.packages.tool: is still on some nodes; set uninstall.apply"
NOT_LOWERED = "spec.packages.tool.version: cannot be lowered from 1.0.0 yet; set uninstall.apply"


@both_groups
@table("uninstall, status, edit, reason", {
    "remove with no uninstall": ({}, PRESENT, REMOVE, ""),
    "remove while present": (ENABLED, PRESENT, REMOVE, NOT_REMOVED),
    "remove all while present": (ENABLED, PRESENT, {"packages": None}, NOT_REMOVED),
    "remove while uninstalling": (APPLIED, PRESENT, REMOVE, NOT_REMOVED),
    "remove by an inherited status": (ENABLED, INHERITED, REMOVE, NOT_REMOVED),
    "remove once gone": (APPLIED, GONE, REMOVE, ""),
    "remove before any node has it": (ENABLED, None, REMOVE, ""),
    "lower with no uninstall": ({}, PRESENT, LOWER, ""),
    "lower and disable": (ENABLED, PRESENT, tool(version="0.9", uninstall=None), NOT_LOWERED),
    "lower without apply": (ENABLED, GONE, LOWER, NOT_LOWERED),
    "lower while uninstalling": (APPLIED, PRESENT, LOWER, NOT_LOWERED),
    "lower once gone": (APPLIED, GONE, LOWER, ""),
    "lower to no version": (ENABLED, PRESENT, tool(version="old"), "must be a semantic version"),
})
def test_a_package_with_an_uninstall_is_not_abandoned(api, store, kind, uninstall, status, edit,
                                                      reason):
    seen = refusal(dry_edit, api, store(resource(tool(uninstall=uninstall), kind), status), edit)
    assert reason in seen if reason else seen == ""


@table("older, newer", {f"{older} < {newer}": (older, newer) for older, newer in [
    ("1.9.0", "1.10.0"), ("v1.0.0", "2"), ("1", "v1.0.1"), ("1.0.0-rc.1", "1.0"),
    ("1.0.0-rc", "1.0.0-rc.1"), ("1.0.0-rc.9", "1.0.0-rc.10"), ("1.0.0-99", "1.0.0--"),
    ("1.0.0-a.b", "1.0.0-a-b"), ("1.0.0-rc10", "1.0.0-rc9"), ("1.0.0-z", "1.0.0+a-b"),
    ("1.0.99999999999999999999", "1.0.100000000000000000000")]})
def test_versions_are_ordered_as_semantic_versions(api, store, older, newer):
    body = store(resource(tool(version=older, uninstall=ENABLED)))
    patch(api, body, {"spec": tool(version=newer)})
    assert "cannot be lowered" in refusal(dry_edit, api, body, tool(version=older))


@pytest.mark.parametrize("version", ["1", "v1.0.0", "1.0.0+build"])
def test_another_spelling_of_a_version_is_no_downgrade(api, store, version):
    body = store(resource(tool(uninstall=ENABLED)), PRESENT)
    assert refusal(dry_edit, api, body, tool(version=version)) == ""


@both_groups
def test_cancelling_an_uninstall_draws_a_warning(lab, store, kind):
    def warnings(uninstall):
        edit = json.dumps({"spec": {"priority": 1, **tool(uninstall=uninstall)}})
        return lab.kubectl("patch", kind, NAME, "--dry-run=server", "--type=merge",
                           "--patch", edit).stderr

    store(resource(tool(uninstall=APPLIED), kind))
    assert "tool.uninstall.apply: the uninstall is cancelled" in warnings({"apply": False})
    assert warnings(APPLIED) == ""


def edit_warnings(lab, kind, packages):
    edit = json.dumps({"spec": {"priority": 1, "packages": packages}})
    return lab.kubectl("patch", kind, NAME, "--dry-run=server", "--type=merge", "--patch", edit).stderr


ENV = {"env": [{"name": "A", "value": "1"}]}
SCRIPT = {"configMap": {"apply.sh": "new"}}


@both_groups
def test_an_edit_that_reaches_no_installed_host_draws_a_warning(lab, store, kind):
    packages = {"tool": package(configMap={"apply.sh": "old"}), "nowhere": package(),
                "gone": package(uninstall=APPLIED)}
    store(resource({"packages": packages}, kind), {"installedPackages": ["gone|1.0.0", "tool|1.0.0"]})

    for fields, field, change in [
            (ENV, "env", "Env"), (ENV | {"reapplyOn": ["Version", "Image"]}, "env", "Env"),
            ({"image": "other"}, "image", "Image"), ({"containerSHA": DIGEST}, "containerSHA", "Image"),
            (SCRIPT, "configMap.apply.sh", "ConfigMap"),
            (SCRIPT | ENV | {"version": "2.0.0"}, "configMap.apply.sh", "ConfigMap")]:
        assert edit_warnings(lab, kind, {"tool": fields}).endswith(
            f"'nodewright-warnings': spec.packages.tool.{field}: this edit does not run apply again on nodes "
            f"that have the package; add {change} to its reapplyOn, "
            f"or run: kubectl nodewright reapply {NAME}\n")

    for fields in [{"env": []}, ENV | {"reapplyOn": ["Env"]}, ENV | {"version": "2.0.0"},
                   ENV | {"configMap": {"a": "1"}, "reapplyOn": ["ConfigMap"]}, {"configMap": {"a": "1"}},
                   SCRIPT | {"version": "2.0.0", "reapplyOn": ["Version"]}, ENV | {"uninstall": APPLIED}]:
        assert edit_warnings(lab, kind, {"tool": fields, "nowhere": ENV, "gone": ENV}) == ""


def test_an_edit_of_hundreds_of_packages_draws_one_short_warning(lab, store):
    names = store(resource(many_packages()))["spec"]["packages"]
    edit = ENV | SCRIPT | {"image": "other", "containerSHA": DIGEST, "reapplyOn": ["Version"]}

    warning = edit_warnings(lab, "NodeWright", dict.fromkeys(names, edit))

    assert warning.count(" and 295 more: this edit") == 4 and len(warning) < 2000


def test_an_object_from_before_the_rules_can_be_managed_but_not_edited(api, store):
    bad_selector = expression("Near")
    bodies = [resource({"nodeSelectors": bad_selector, **tool(version="latest")}),
              policy({"compartments": [compartment("a", selector=bad_selector, budget={})]})]

    def enforce(action):
        for name in ["spec", "selectors", "compartments"]:
            api.patch("admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBinding",
                      f"nodewright-{name}", {"spec": {"validationActions": [action]}})

    try:
        enforce("Audit")
        for body in bodies:
            wait_for("the rules to lift", lambda: not refusal(dry_create, api, body))
            store(body)
    finally:
        enforce("Deny")
    for body in [resource(tool(version="latest")), resource({"nodeSelectors": bad_selector}),
                 policy(default({}))]:
        body["metadata"]["name"] = "probe"
        wait_for("the rules to return", lambda: refusal(dry_create, api, body))

    for body in bodies:
        patch(api, body, {"metadata": {"annotations": {"nodewright.nvidia.com/pause": "true"},
                                       "finalizers": ["example.com/hold"]}})
    patch(api, bodies[0], {"status": {"status": "paused"}}, "status")
    assert refusal(dry_edit, api, bodies[0], {"priority": 1})
    assert refusal(dry_edit, api, bodies[1], {"resetBatchStateOnCompletion": False})


# The schemas

@both_groups
def test_a_resource_gets_its_defaults(api, kind):
    spec = {"drainConfig": {}, "deploymentPolicyOptions": {}, **tool(uninstall={})}
    assert dry_create(api, resource(spec, kind))["spec"] == {
        "priority": 200, "sequencing": "node", "serial": False, "runtimeRequired": False,
        "autoTaintNewNodes": False, "runtimeRequiredCordonAfter": False,
        "drainConfig": {"disableEviction": False, "deleteEmptyDirData": True, "ignoreDaemonSets": True},
        "deploymentPolicyOptions": {"resetBatchStateOnCompletion": True},
        **tool(uninstall={"enabled": False, "apply": False})}


def test_a_resource_that_nobody_has_seen_does_not_look_up_to_date(api, store):
    store(resource(None))
    stored = api.get("NodeWright", NAME)
    assert stored["spec"]["priority"] == 200
    assert stored["status"]["observedGeneration"] < stored["metadata"]["generation"]
    assert stored["status"]["completeNodes"] == "0/0"


@both_groups
@table("name, extra", {"fixed": ("fixed", {}), "linear": ("linear", {"delta": 1}),
                       "exponential": ("exponential", {"growthFactor": 2})})
def test_a_strategy_gets_its_defaults(api, kind, name, extra):
    def spec(fields, **more):
        return {"default": {**default(strategy={name: fields})["default"], **more},
                "compartments": [compartment("a", strategy={name: fields}, **more), compartment("b", **more)]}

    assert dry_create(api, policy(spec({}), kind))["spec"] == {
        "resetBatchStateOnCompletion": True, "stopScope": "Compartment",
        **spec({"initialBatch": 1, "batchThreshold": 100, "safetyLimit": 100, **extra}, approval="Automatic")}


def test_batch_state_can_be_replaced_by_hand(api, store):
    fresh = {"currentBatch": 1, "consecutiveFailures": 0, "completedNodes": 0, "failedNodes": 0,
             "shouldStop": False, "lastBatchSize": 0, "lastBatchFailed": False}
    body = store(resource({}), {"compartmentStatuses": {"__default__": {
        "matched": 3, "ceiling": 1, "inProgress": 0, "completed": 0, "progressPercent": 0,
        "batchState": {"shouldStop": True}}}})
    change = [{"op": "replace", "path": "/status/compartmentStatuses/__default__/batchState",
               "value": fresh}]
    status = patch(api, body, change, "status", "json")["status"]
    assert status["compartmentStatuses"]["__default__"]["batchState"] == fresh


def undescribed(schema, path):
    for name, field in schema.get("properties", {}).items():
        # The API server supplies the description of an object's own metadata.
        if not field.get("description") and (name != "metadata" or "." in path):
            yield f"{path}.{name}"
        yield from undescribed(field, f"{path}.{name}")
    for nested in (schema.get("items"), schema.get("additionalProperties")):
        if isinstance(nested, dict):
            yield from undescribed(nested, path)


def test_every_field_has_a_description(api):
    schemas = [(crd["spec"]["names"]["kind"], version["schema"]["openAPIV3Schema"])
               for crd in api.list("CustomResourceDefinition")
               if crd["spec"]["group"] in GROUPS.values() for version in crd["spec"]["versions"]]
    assert {kind for kind, _ in schemas} >= {"NodeWright", "Skyhook", "DeploymentPolicy"}
    assert [field for kind, schema in schemas for field in undescribed(schema, kind)] == []


def test_deploymentpolicy_means_the_present_group(lab, store):
    for kind in GROUPS:
        store(policy({}, kind))
    assert lab.kubectl("get", "deploymentpolicy", "--output=name").stdout.split() == [
        f"deploymentpolicy.nodewright.nvidia.com/{NAME}"]


def test_the_examples_are_accepted_without_a_warning(lab, api):
    result = lab.kubectl("create", "--dry-run=server", "--warnings-as-errors",
                         f"--filename={CRDS}/examples")
    assert "nodewright.nodewright.nvidia.com/demo created" in result.stdout


def test_the_legacy_kinds_are_derived_from_the_present_ones(tmp_path):
    subprocess.run([CRDS / "derive-legacy", tmp_path / "skyhook.yaml"], check=True)
    assert (tmp_path / "skyhook.yaml").read_text() == (CRDS / "skyhook.yaml").read_text(), \
        "run crds/derive-legacy"
