"""`plan`, `history` and `undo`, held against what the hosts then do."""

import json
import re
import shlex

import pytest

from harness import PREFIX, nodewright, plugin, policy, wait_for
from harness.batches import hold, in_pick_order, release, wait_until_quiet
from harness.fleet import Rollout
from harness.reboots import REBOOT

STEPS = {"apply": "", "upgrade": "", "post-interrupt": "", "config": "wait_while hold",
         "uninstall": "wait_while hold"}
RBAC = "/apis/rbac.authorization.k8s.io/v1"


def manifest(*objects):
    """As jq writes them."""
    return "".join(json.dumps(each, indent=2) + "\n" for each in objects)


def restart(*services):
    return {"type": "service", "services": list(services)}


def stored_by_admin(fleet):
    """A review of one's own rights is sent like a write, but stores nothing."""
    return [event["requestURI"] for event in fleet.writes(user="admin")
            if "dryRun=All" not in event["requestURI"]
            and event["objectRef"]["resource"] != "selfsubjectaccessreviews"]


class Evidence:
    """What a host does from now on."""

    def __init__(self, node):
        self.node = node
        self.boots = node.boot_count()
        self.earlier = len(node.runs())
        node.write("/restarted")

    def runs(self):
        return self.node.runs()[self.earlier:]

    def seen(self):
        boots = self.node.boot_ids()[self.boots - 1:]
        stages = {}
        for run in self.runs():
            if not run.mode.endswith("-check"):
                stages.setdefault(run.package, []).append((run.mode, boots.index(run.boot_id)))
        return {"stages": stages, "reboots": len(boots) - 1, "restarts": self.node.read("/restarted").split()}


def foretold(steps):
    """In the shape of Evidence.seen: each stage has the number of reboots before it."""
    result = {"stages": {}, "reboots": 0, "restarts": []}
    for step in steps:
        if "stage" in step:
            result["stages"].setdefault(step["package"], []).append((step["stage"], result["reboots"]))
        else:
            result["reboots"] += step["interrupt"]["type"] == "reboot"
            result["restarts"] += step["interrupt"].get("services", [])
    return result


def apply_as_planned(fleet, *objects):
    """Plans, applies, and compares. Returns the plan."""
    stored = stored_by_admin(fleet)
    [plan] = plugin.data("plan", "-f", "-", input=manifest(*objects))["resources"]
    assert stored_by_admin(fleet) == stored

    hosts = {node.name: Evidence(node) for node in fleet.nodes}
    earlier_cordons = len(fleet.history.cordons())
    hold(*fleet.nodes)
    for each in objects:
        fleet.kubectl("apply", "-f", "-", input=manifest(each))
        if each is not objects[-1]:
            # Policies have a watch of their own, and the first batch is sized by the one that has come.
            wait_until_quiet(fleet)

    def started():
        return {name for name, host in hosts.items() if host.runs()}

    admitted = set()
    for batch in plan["compartments"][0]["batches"]:
        admitted |= set(batch)
        wait_for(f"{batch} to start", started, lambda seen: seen >= admitted)
        if admitted != set(hosts):
            wait_until_quiet(fleet)
        assert started() == admitted
        release(*(hosts[name].node for name in batch))
    Rollout(fleet.api, "tune").wait_until_complete()

    steps = {name: group["steps"] for group in plan["groups"] for name in group["nodes"]}
    cordoned = set().union(*fleet.history.cordons()[earlier_cordons:])
    for name, host in hosts.items():
        assert host.seen() == foretold(steps.get(name, [])), name
        assert (name in cordoned) == any(step.get("drainFirst") for step in steps.get(name, [])), name
    return plan


def outline(plan):
    return plan["working"], plan["drained"], plan["rebooted"], len(plan["groups"])


@pytest.mark.slow
def test_plan_agrees_with_what_then_happens(fleet):
    for node in fleet.nodes:
        for name in ("one", "two"):
            node.write(f"/etc/systemd/system/{name}.service",
                       f"[Service]\nType=oneshot\nExecStart=sh -c 'echo {name} >>/restarted'\n")
    fleet.package("tuning", STEPS, version="2.0.0")
    tuning = fleet.package("tuning", STEPS, interrupt=REBOOT, configMap={"loud": "1", "quiet": "1"},
                           configInterrupts={"loud": restart("two")}, uninstall={"enabled": True})
    extra = fleet.package("extra", STEPS, interrupt=restart("one"), configMap={"loud": "1"},
                          configInterrupts={"loud": restart("one")})
    packages = {"tuning": tuning, "extra": extra}
    tune = nodewright("tune", packages, deploymentPolicy="growing")
    growing = policy("growing")
    growing["spec"]["default"]["strategy"] = {"exponential": {}}

    on_two = nodewright("tune", packages, in_pick_order(fleet.nodes)[:2], deploymentPolicy="growing")
    install = apply_as_planned(fleet, growing, on_two)
    assert install["new"] and outline(install) == (2, 2, 2, 1)

    # The file drops the selector too, so one node starts from nothing.
    tuning["version"] = "2.0.0"
    upgrade = apply_as_planned(fleet, tune)
    assert upgrade["changes"] == ["tuning: 1.0.0 -> 2.0.0"] and outline(upgrade) == (3, 3, 3, 2)
    assert list(map(len, upgrade["compartments"][0]["batches"])) == [1, 2]

    tuning["configMap"]["loud"] = extra["configMap"]["loud"] = "2"
    text = plugin.run("plan", "-f-", input=manifest(tune)).stdout
    assert "  restart one, two (for extra, tuning)\n" in text
    assert outline(apply_as_planned(fleet, tune)) == (3, 3, 0, 1)

    del tuning["configMap"]["quiet"]
    growing["spec"]["default"]["strategy"] = {"fixed": {"initialBatch": 3}}
    assert outline(apply_as_planned(fleet, growing, tune)) == (3, 0, 0, 1)

    tuning["uninstall"]["apply"] = True
    assert outline(apply_as_planned(fleet, tune)) == (3, 3, 3, 1)


@pytest.fixture
def reader(fleet):
    """Flags for a user who may list what `plan` needs, and nothing else."""
    metadata = {"name": "plan-reader"}
    fleet.api.request("POST", f"{RBAC}/clusterroles", {"metadata": metadata, "rules": [{
        "apiGroups": ["", "nodewright.nvidia.com", "skyhook.nvidia.com"], "verbs": ["get", "list"],
        "resources": ["nodes", "nodewrights", "skyhooks", "deploymentpolicies", "nodeassignments"]}]})
    fleet.api.request("POST", f"{RBAC}/clusterrolebindings", {
        "metadata": metadata, "roleRef": {"kind": "ClusterRole", **metadata},
        "subjects": [{"kind": "User", "name": "reader"}]})
    yield ["--as=reader"]
    for plural in ("clusterrolebindings", "clusterroles"):
        fleet.api.request("DELETE", f"{RBAC}/{plural}/plan-reader")


def without_times(text):
    return re.sub(r"\d{4}-\d\d-\d\dT[\d:]+Z", "TIME", text)


def test_plan_says_what_would_not_start_and_needs_only_read_rights(fleet, reader):
    ignored, tainted, free = fleet.nodes
    ignored.label({PREFIX + "ignore": "true"})
    tainted.patch({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}})
    wait_for("a node with no taint", lambda: not free.get()["spec"].get("taints"))
    package = {"image": "example.com/tuning", "version": "1.0.0", "interrupt": REBOOT}
    text = manifest(nodewright("tune", {"tuning": package}, kind="Skyhook"))

    seen = wait_for("the reader's rights",
                    lambda: plugin.run("plan", "-f-", *reader, input=text, status=None),
                    lambda result: result.returncode == 0)
    assert "the API server was not asked" in seen.stderr
    assert "that would block a drain, are not shown" in seen.stderr and "forbidden" in seen.stderr
    assert without_times(seen.stdout) == without_times(plugin.run("plan", "-f-", input=text).stdout)
    assert "1 of 3 nodes would have work: 1 drained, 1 rebooted." in seen.stdout
    assert f"{ignored.name}\n  has the ignore label\n" in seen.stdout
    assert f"{tainted.name}\n  spec.additionalTolerations does not cover the taint gpu\n" in seen.stdout

    for mistake, cause in [({"interupt": REBOOT}, "spec.packages.tuning.interupt"),
                           ({"version": "1.0.x"}, "spec.packages.tuning.version")]:
        for user in ([], reader):
            text = manifest(nodewright("tune", {"tuning": package | mistake}))
            assert cause in plugin.run("plan", "-f-", *user, input=text, status=1).stderr
    assert fleet.api.list("NodeWright") == fleet.api.list("Skyhook") == []


def test_undo_goes_back_and_forth_and_says_how_to_get_past_admission(fleet, node):
    steps = {"apply": "", "upgrade": "", "uninstall": "", "config": 'cat "$SKYHOOK_DIR"/configmaps/* >>/seen'}
    fleet.package("tuning", steps, version="2.0.0")
    package = fleet.package("tuning", steps, configMap={"a": "a"}, uninstall={"enabled": True},
                            stageTimeout="90s", env=[{"name": "A", "value": "1"}])
    rollout = fleet.roll_out("tune", {"tuning": package})
    rollout.wait_until_complete()
    first = rollout.get()["spec"]
    assert "no earlier revision" in plugin.run("undo", "tune", status=1).stderr
    rollout.edit("tuning", configMap={"a": None, "b": "b"}, env=None)
    rollout.wait_until_complete()
    second = rollout.get()["spec"]

    def settle(*numbers):
        rollout.wait_until_complete()
        return wait_for(f"the revisions {numbers}", lambda: plugin.data("history", "tune")["revisions"],
                        lambda seen: tuple(each["revision"] for each in seen) == numbers
                        and seen[-1]["current"])

    assert settle(1, 2)[1]["changes"] == ["tuning: configMap.b, configMap.a, env"]
    assert "2 (current)" in plugin.run("history", "tune").stdout
    detail = plugin.data("history", "tune", "--revision=1")
    assert detail["spec"]["packages"]["tuning"]["configMap"] == {"a": "a"}

    assert "tuning 1.0.0: config\n" in plugin.run("undo", "tune", "--dry-run").stdout
    plugin.run("undo", "tune", input="n\n")
    assert rollout.get()["spec"] == second
    plugin.run("undo", "tune", input="y\n")
    settle(1, 2, 3)
    assert rollout.get()["spec"] == first
    plugin.run("undo", "tune", "--confirm")
    settle(1, 2, 3, 4)
    assert rollout.get()["spec"] == second
    assert node.read("/seen") == "abab"

    rollout.edit("tuning", version="2.0.0")
    settle(*range(1, 6))
    refusal = plugin.run("undo", "tune", "--confirm", status=1).stderr
    assert "cannot be lowered from 2.0.0" in refusal
    for command in [shlex.split(line) for line in refusal.splitlines() if line.startswith("  kubectl ")]:
        if command[1] == "nodewright":
            plugin.run(*command[2:], input="y\n")
        else:
            fleet.kubectl(*command[1:])
        rollout.wait_until_complete()
    settle(*range(1, 8))
    assert rollout.get()["spec"] == second
    assert node.modes_run()[-6::2] == ["uninstall", "apply", "config"]
