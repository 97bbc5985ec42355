"""Several resources on one fleet, the switches that hold one back, runtime-required and deletion."""

from harness import PREFIX, plugin, wait_for
from harness.batches import (GATE, cordon_holds, expect_batch, gated_package, hold,
                             in_pick_order, pass_batch, release, switch, wait_for_node_status,
                             wait_until_gone, wait_until_quiet)
from harness.status import annotation, is_cordoned

RUNTIME_REQUIRED = {"key": "nodewright.nvidia.com", "value": "runtime-required", "effect": "NoSchedule"}


def plain_package(fleet, name, script=""):
    """Returns spec.packages with one step and no interrupt."""
    return {name: fleet.package(name, {"config": script})}


def packages_run(node):
    return [run.package for run in node.runs("config")]


def awaits_runtime(body):
    return RUNTIME_REQUIRED in body["spec"].get("taints", [])


def wait_for_taint(node, present):
    wait_for(f"the taint of {node} to {'come' if present else 'go'}", node.get,
             lambda body: awaits_runtime(body) == present)


def keys_of(node, resource):
    metadata = node.get()["metadata"]
    keys = [*metadata["labels"], *metadata.get("annotations", {})]
    return [key for key in keys if key.startswith(PREFIX) and key.endswith(f"_{resource}")] + [
        condition["type"] for condition in node.get()["status"]["conditions"]
        if condition["type"].startswith(f"{PREFIX}{resource}/")]


def test_resources_run_by_priority_then_name_and_wait_for_a_node_or_for_all(fleet):
    slow, quick, outside = fleet.nodes
    hold(slow)
    fleet.coordinator.stop()
    last = fleet.roll_out("alpha", plain_package(fleet, "alpha"), priority=30)
    fleet.roll_out("gamma", plain_package(fleet, "gamma"), priority=20, nodes=[quick])
    fleet.roll_out("beta", plain_package(fleet, "beta"), priority=20, nodes=[slow, quick],
                   sequencing="all")
    fleet.roll_out("zeta", plain_package(fleet, "zeta", GATE), priority=10)
    fleet.coordinator.start()

    wait_for_node_status(quick, "beta", "complete")
    wait_for_node_status(outside, "zeta", "complete")
    expect_batch(fleet, slow)
    assert [packages_run(node) for node in fleet.nodes] == [["zeta"], ["zeta", "beta"], ["zeta"]]
    assert last.status()["status"] == "waiting"
    last.wait_to_say("beta")

    release(slow)
    last.wait_until_complete()
    assert [packages_run(node) for node in fleet.nodes] == [
        ["zeta", "beta", "alpha"], ["zeta", "beta", "gamma", "alpha"], ["zeta", "alpha"]]
    assert outside.runs(package="alpha")[0].start > slow.runs(package="beta")[-1].end


def test_a_pause_stops_a_stage_and_holds_later_resources_and_a_disable_does_neither(fleet, node):
    hold(node)
    packages = gated_package(fleet, steps={"post-interrupt": ""}, gracefulShutdown="100ms")
    rollout = fleet.roll_out("tune", packages, nodes=[node], priority=10)
    later = fleet.roll_out("later", plain_package(fleet, "later"), nodes=[node], priority=20)
    node.wait_for_step("config")

    switch(rollout, "pause", True)
    wait_for("the step to be stopped", lambda: node.run("flock", "--nonblock",
             "/run/lab-tuning-config.lock", "true", check=False).returncode == 0)
    wait_for_node_status(node, "tune", "paused")
    wait_until_quiet(fleet)
    assert packages_run(node) == ["tuning"] and node.is_cordoned()
    assert node.status("later") == "waiting"

    switch(rollout, "pause", False)
    node.wait_for_step("config", count=2)
    switch(rollout, "disable", True)
    rollout.wait_for_status("disabled")
    pass_batch(fleet, node)
    later.wait_until_complete()
    assert node.modes_run("tuning") == ["config", "config", "config-check"] and node.is_cordoned()

    switch(rollout, "disable", False)
    rollout.wait_until_complete()
    assert node.modes_run("tuning")[3:] == ["post-interrupt", "post-interrupt-check"]
    assert not node.is_cordoned()
    assert not any(entry.get("restarts") for entry in fleet.history.package_states(node, "tune"))


def test_ignored_and_tainted_nodes_are_passed_over_until_they_are_eligible(fleet):
    ignored, tainted, tolerated = in_pick_order(fleet.nodes)
    gpu = {"key": "gpu", "value": "big", "effect": "NoSchedule"}
    spot = {"key": "spot", "effect": "NoSchedule"}
    ignored.label({PREFIX + "ignore": "true"})
    tainted.patch({"spec": {"taints": [gpu, spot]}})
    tolerated.patch({"spec": {"taints": [gpu]}})
    tolerated.label({PREFIX + "ignore": "True"})
    rollout = fleet.roll_out("tune", gated_package(fleet), interruptionBudget={"count": 1},
                             additionalTolerations=[gpu])

    wait_for_node_status(tolerated, "tune", "complete")
    rollout.wait_for_status("blocked")
    rollout.wait_to_say("NodesIgnored", ignored.name)
    rollout.wait_to_say("TaintNotTolerable", tainted.name)
    assert ignored.runs() == tainted.runs() == []
    assert fleet.history.ever_cordoned() == {tolerated.name}

    rollout.patch({"spec": {"additionalTolerations": [gpu, {"key": "spot", "operator": "Exists"}]}})
    wait_for_node_status(tainted, "tune", "complete")
    ignored.label({PREFIX + "ignore": None})
    rollout.wait_until_complete()
    assert [packages_run(node) for node in fleet.nodes] == [["tuning"]] * 3


def test_the_runtime_required_taint_goes_node_by_node_or_becomes_a_lasting_cordon(fleet):
    new, inspected, unselected = fleet.nodes
    for node in (inspected, unselected):
        node.patch({"spec": {"taints": [RUNTIME_REQUIRED]}})
    hold(new, inspected)
    inspected.set_flag("hold-audit")
    fleet.roll_out("audit", plain_package(fleet, "audit", "wait_while hold-audit"), nodes=[inspected],
                   priority=300, runtimeRequired=True, runtimeRequiredCordonAfter=True)
    inspected.wait_for_step("config", "audit")
    rollout = fleet.roll_out("tune", gated_package(fleet), nodes=[new, inspected],
                             runtimeRequired=True, autoTaintNewNodes=True)

    new.wait_for_step("config")
    touched = next(body for body in fleet.history.nodes.versions(new.name)
                   if PREFIX in str(body["metadata"].get("annotations")))
    assert awaits_runtime(touched) and annotation(touched, "autoTaint_nodewright.nvidia.com") == "true"
    assert awaits_runtime(new.get())
    release(new)
    wait_for_taint(new, False)
    assert not new.is_cordoned()

    inspected.clear_flag("hold-audit")
    wait_for_node_status(inspected, "audit", "complete")
    expect_batch(fleet, inspected)
    assert awaits_runtime(inspected.get())
    release(inspected)
    rollout.wait_until_complete()
    wait_for_taint(inspected, False)
    versions = fleet.history.nodes.versions(inspected.name)
    tainted_from = next(n for n, body in enumerate(versions) if awaits_runtime(body))
    assert all(awaits_runtime(body) or is_cordoned(body) for body in versions[tainted_from:])
    assert annotation(inspected.get(), "runtimeRequiredCordon") == "true"

    rollout.edit("tuning", **gated_package(fleet, version="1.0.1")["tuning"])
    rollout.wait_until_complete()
    assert inspected.is_cordoned() and not awaits_runtime(new.get())

    inspected.patch({"spec": {"unschedulable": False}})
    wait_for("the lasting cordon's annotation to go",
             lambda: not annotation(inspected.get(), "runtimeRequiredCordon"))
    assert not inspected.is_cordoned() and awaits_runtime(unselected.get())


def test_a_node_stays_tainted_for_a_deleted_resource_and_says_how_to_go_on(fleet, node):
    node.configure_agent(JOB_BACKOFF_LIMIT=0)
    node.patch({"spec": {"taints": [RUNTIME_REQUIRED]}})
    base = fleet.roll_out("base", plain_package(fleet, "base", ""), priority=1, runtimeRequired=True)
    failing = fleet.roll_out("harden", plain_package(fleet, "harden", "exit 1"), runtimeRequired=True)
    base.wait_until_complete()
    failing.wait_for_status("erroring")

    failing.delete()
    wait_until_gone(failing)
    fleet.coordinator.crash()
    said = wait_for("the node to say why", lambda: plugin.run("node", "status").stderr,
                    lambda text: "awaited harden" in text)
    assert said in plugin.run("why", "base").stderr
    wait_for("the event", lambda: fleet.kubectl("get", "events", "--field-selector=type=Warning").stdout,
             lambda text: "awaited harden" in text)
    assert awaits_runtime(node.get())

    fleet.kubectl(*said.partition(": kubectl ")[2].split())
    wait_for("the node to be rid of the explanation", node.get,
             lambda body: "RuntimeRequiredTaintHeld" not in str(body["status"]))
    assert not awaits_runtime(node.get()) and not annotation(node.get(), "runtimeRequiredBy")


def test_with_reapply_on_reboot_a_rebooted_node_is_tainted_until_it_has_its_packages_again(fleet, node):
    node.configure_agent(REAPPLY_ON_REBOOT="true")
    fleet.coordinator.stop()
    fleet.coordinator.start("--reapply-on-reboot=true")
    packages = {"tuning": fleet.package("tuning", {"apply": "", "config": GATE})}
    rollout = fleet.roll_out("tune", packages, nodes=[node], runtimeRequired=True,
                             autoTaintNewNodes=True)
    rollout.wait_until_complete()
    wait_for_taint(node, False)

    hold(node)
    node.reboot()
    node.wait_for_step("apply", count=2)
    assert awaits_runtime(node.get())

    release(node)
    wait_for_taint(node, False)
    assert node.modes_by_boot() == [["apply", "apply-check", "config", "config-check"]] * 2


def test_deletion_uninstalls_in_batches_once_unpaused_and_leaves_nothing_on_the_nodes(fleet):
    a, b, c = in_pick_order(fleet.nodes)
    packages = gated_package(fleet, steps={"uninstall": GATE}, uninstall={"enabled": True})
    rollout = fleet.roll_out("tune", packages)
    rollout.wait_until_complete()
    assert rollout.get()["metadata"]["finalizers"] == [PREFIX + "nodewright"]

    hold(a, b, c)
    rollout.patch({"spec": {"interruptionBudget": {"count": 2}}})
    switch(rollout, "pause", True)
    rollout.delete()
    assert rollout.wait_for_condition("DeletionBlocked")["reason"] == "PausedWithPendingUninstall"
    expect_batch(fleet)

    switch(rollout, "pause", False)
    expect_batch(fleet, a, b)
    assert [node.is_cordoned() for node in (a, b, c)] == [True, True, False]
    release(a, b, c)
    wait_until_gone(rollout)
    for node in fleet.nodes:
        assert node.modes_run()[2:] == ["uninstall", "uninstall-check"]
        assert not node.is_cordoned() and keys_of(node, "tune") == []


def test_deleting_a_failing_rollout_ends_its_retries_and_lifts_its_cordons(fleet):
    retrying, stuck, _ = fleet.nodes
    stuck.configure_agent(JOB_BACKOFF_LIMIT=0)
    retrying.configure_agent(RETRY_DELAY="100ms", JOB_BACKOFF_LIMIT=100)
    retrying.patch({"spec": {"taints": [RUNTIME_REQUIRED]}})
    stuck.set_flag("stuck")
    plain = fleet.roll_out("plain", gated_package(fleet, "plain", {"config": "exit 1"}),
                           nodes=[retrying], runtimeRequired=True)
    owing = fleet.roll_out("owing", gated_package(
        fleet, "owing", {"apply": "", "config": "exit 1", "uninstall": "! flag stuck"},
        uninstall={"enabled": True}), nodes=[stuck])
    retrying.wait_for_step("config", count=2)
    wait_for_node_status(stuck, "owing", "erroring")

    plain.delete()
    owing.delete()

    wait_until_gone(plain)
    attempts = len(retrying.runs())
    assert not retrying.is_cordoned() and awaits_runtime(retrying.get())
    owing.wait_to_say(stuck.name, "uninstall.sh")
    assert stuck.is_cordoned()

    stuck.clear_flag("stuck")
    owing.retry()
    wait_until_gone(owing)
    assert [run.exit_code for run in stuck.runs("uninstall")] == [1, 0]
    assert not stuck.is_cordoned() and keys_of(stuck, "owing") == []
    assert len(retrying.runs()) == attempts and len(stuck.runs("config")) == 1


def test_an_earlier_resource_can_repair_a_node_on_which_a_later_one_has_failed(fleet, node):
    node.configure_agent(JOB_BACKOFF_LIMIT=0)
    failed = fleet.roll_out("tune", gated_package(fleet, steps={"config": "test -e /etc/repaired"}),
                            nodes=[node], interruptionBudget={"count": 1})
    failed.wait_for_status("erroring")

    repair = gated_package(fleet, "repair", {"config": "touch /etc/repaired"})
    fleet.roll_out("repair", repair, nodes=[node], priority=1).wait_until_complete()
    assert node.is_cordoned() and cordon_holds(node.get()) == {"tune"}
    assert node.status("tune") == "erroring"

    failed.retry()
    failed.wait_until_complete()
    assert [(run.package, run.exit_code) for run in node.runs("config")] == [
        ("tuning", 1), ("repair", 0), ("tuning", 0)]
    assert not node.is_cordoned()
