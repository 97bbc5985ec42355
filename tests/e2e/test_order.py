"""A canary, its soak and an approval; `pause --all`; and what GitOps makes of them."""

import json

from harness import PREFIX, nodewright, plugin, policy, wait_for
from harness.fleet import ROLLOUT_TIMEOUT, Rollout
from harness.gitops import argo_health, kstatus
from harness.reboots import REBOOT
from harness.why import Answer
from nodelab import kubelet


def add_canary_policy(fleet, canary, soak, **default):
    canary.label({"ring": "canary"})
    rings = policy("rings", {"count": 2}, initialBatch=2)
    rings["spec"]["default"].update(after=["canary"], **default)
    rings["spec"]["compartments"] = [{"name": "canary", "selector": {"matchLabels": {"ring": "canary"}},
                                      "budget": {"count": 1}, "soak": soak}]
    fleet.api.create(rings)


def apply(fleet, manifest):
    """As GitOps does, but with no force."""
    return json.loads(fleet.kubectl("apply", "--server-side", "--field-manager=git", "--filename=-", "-ojson",
                                    input=json.dumps(manifest)).stdout)


def verdicts(body):
    return kstatus(body), argo_health(body)[0]


def test_the_rest_waits_for_the_canary_its_soak_and_an_approval_under_any_leader(fleet):
    a, b, canary = fleet.nodes
    add_canary_policy(fleet, canary, "1h", approval="Manual")
    canary.set_flag("hold")
    manifest = nodewright("tune", {"tuning": fleet.package("tuning", {"apply": "wait_while hold"})},
                          deploymentPolicy="rings")
    rollout = Rollout(fleet.api, "tune")
    assert verdicts(apply(fleet, manifest)) == ("InProgress", "Progressing")

    canary.wait_for_step("apply")
    rollout.wait_to_say("waiting for compartment canary")
    canary.clear_flag("hold")
    soaking = Answer(fleet, "tune", {a: "Soaking", b: "Soaking"})
    assert "soak of compartment canary until 20" in soaking.text
    rollout.wait_to_say("Soaking")
    assert verdicts(rollout.get()) == ("InProgress", "Progressing")
    assert "gave up" in plugin.run("status", "tune", "--wait", "--timeout=300ms", status=1).stderr

    soak = rollout.status()["compartmentStatuses"]["canary"]["soak"]
    fleet.coordinator.stop()
    fleet.coordinator.start()
    fleet.api.patch("DeploymentPolicy", "rings", {"spec": {"default": {"budget": {"count": 3}}}})
    compartments = rollout.wait_until(
        lambda seen: seen["compartmentStatuses"]["__default__"]["ceiling"] == 3)["compartmentStatuses"]
    assert compartments["canary"]["soak"] == soak

    soaking.follow("Soaking", roles=["instead"])
    waiting = Answer(fleet, "tune", {a: "WaitingForApproval", b: "WaitingForApproval"})
    rollout.wait_to_say("WaitingForApproval")
    assert verdicts(rollout.get()) == ("InProgress", "Suspended")
    assert "it has: __default__, canary" in plugin.run("approve", "tune", "--compartment=x", status=1).stderr
    plugin.run("approve", "tune", "--dry-run")
    assert "approvals" not in rollout.status()["rollout"] and a.runs() == b.runs() == []

    waiting.follow("WaitingForApproval")
    plugin.run("status", "tune", "--wait")
    assert verdicts(apply(fleet, manifest)) == ("Current", "Healthy")
    assert "Nothing needs" in plugin.run("approve", "tune").stdout

    rollout.patch({"metadata": {"annotations": {PREFIX + "urgent": None}}})
    plugin.run("reset", "tune", "--confirm")
    canary.wait_for_step("apply", count=2)
    Answer(fleet, "tune", {a: "Soaking", b: "Soaking"})
    assert a.modes_run().count("apply") == b.modes_run().count("apply") == 1


def test_a_canary_that_loses_a_gpu_in_its_soak_stops_the_rollout(fleet):
    a, b, canary = fleet.nodes
    kubelet.set_gpus(fleet.api, canary, 8)
    add_canary_policy(fleet, canary, "1h")
    rollout = fleet.roll_out("tune", {"tuning": fleet.package("tuning", {"apply": ""}, interrupt=REBOOT)},
                             deploymentPolicy="rings")

    def set_soak(soak):
        fleet.api.patch("DeploymentPolicy", "rings", type="json",
                        patch=[{"op": "replace", "path": "/spec/compartments/0/soak", "value": soak}])

    wait_for("the agent to watch its node", lambda: canary.report().get("soaking"), timeout=ROLLOUT_TIMEOUT)
    kubelet.set_gpus(fleet.api, canary, 7)
    rollout.wait_to_say(f"in which {canary} is unhealthy")
    set_soak("2s")
    assert "tune has stopped" in plugin.run("status", "tune", "--wait", status=1).stderr
    answer = Answer(fleet, "tune", {canary: "UnhealthyInSoak", a: "WaitingForCompartment",
                                    b: "WaitingForCompartment"}, failed=1)
    assert "7 of 8 nvidia.com/gpu" in answer.text and "kubectl nodewright retry tune" in answer.text
    assert a.runs() == b.runs() == [] and not canary.is_cordoned()

    kubelet.set_gpus(fleet.api, canary, 8)
    wait_for("the GPU to be back", lambda: "soakFaults" not in canary.report())
    assert rollout.condition("RolloutStopped")
    answer.follow("UnhealthyInSoak")
    a.wait_for_step("apply")
    assert canary.boot_count() == 2
    wait_for("the watch to end", lambda: "soaking" not in canary.report())


def test_undo_of_a_failed_upgrade_keeps_the_history_and_lets_the_next_apply_through(fleet, node):
    def manifest(version, steps="", **fields):
        package = fleet.package("tuning", {"apply": "", "upgrade": steps}, version=version, **fields)
        return nodewright("tune", {"tuning": package})

    node.configure_agent(JOB_BACKOFF_LIMIT=0)
    rollout = Rollout(fleet.api, "tune")
    apply(fleet, manifest("1.0.0", configMap={"old": "x"}))
    rollout.wait_until_complete()
    apply(fleet, manifest("2.0.0", "exit 7"))
    rollout.wait_for_condition("Stalled")
    assert verdicts(rollout.get()) == ("Failed", "Degraded") and "7" in argo_health(rollout.get())[1]
    assert Answer(fleet, "tune", {node: "StepFailed"}, failed=1).commands(
        "StepFailed", ["instead"]) == ["kubectl nodewright undo tune"]

    assert plugin.run("undo", "tune", "--confirm").stderr == ""
    rollout.wait_until_complete()
    applied = apply(fleet, manifest("2.0.1"))["spec"]["packages"]["tuning"]
    assert applied["version"] == "2.0.1" and "configMap" not in applied

    def rows():
        return [(row["revision"], row["spec"]["packages"]["tuning"]["version"])
                for row in plugin.data("history", "tune")["revisions"]]

    wait_for("every row", rows, lambda seen: seen == [(1, "1.0.0"), (2, "2.0.0"), (3, "1.0.0"), (4, "2.0.1")])


def test_pause_all_also_holds_what_comes_later_and_resume_all_leaves_other_pauses(fleet, node):
    package = fleet.package("tuning", {"apply": ""})
    assert "no resource" in plugin.run("pause", "--all", "--confirm", status=1).stderr
    own = fleet.roll_out("own", {"tuning": package}, kind="Skyhook", priority=900)
    own.wait_until_complete()
    plugin.run("pause", "own", "--confirm")
    plugin.run("pause", "--all", "--confirm")

    later = fleet.roll_out("later", {"other": fleet.package("other", {"apply": ""})})
    later.wait_for_status("paused")
    assert verdicts(own.get())[1] == verdicts(later.get())[1] == "Suspended"
    assert node.runs(package="other") == []

    assert "own stays paused" in Answer(fleet, "later", {node: "Paused"}).follow("Paused")
    later.wait_until_complete()
    assert own.status()["status"] == "paused"
