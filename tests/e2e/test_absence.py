"""Nodes that vanish, are deselected or are ignored in the middle of their work."""

from harness import PREFIX, plugin, wait_for
from harness.batches import expect_batch, gated_package, hold, in_pick_order, release, wait_until_quiet
from harness.reboots import assert_installed_with_one_reboot, reboot_package
from harness.why import Answer

CHOSEN = {"matchLabels": {"patch": "now"}}
PROTECTED = {"matchLabels": {"app": "training"}}

REBOOT_POWERS_OFF = """
folder=/etc/systemd/system/systemd-reboot.service.d
flag doomed || exit 0
mkdir -p $folder
printf '[Unit]\\nSuccessAction=poweroff-force\\n' >$folder/never-boots.conf
systemctl daemon-reload
"""

DIES_UNANNOUNCED = """
systemctl kill --signal=STOP nodewright-agent.service
systemctl poweroff --force
"""


def roll_out_to_a_host_that_never_boots(fleet):
    a, b, _ = in_pick_order(fleet.nodes)
    a.set_flag("doomed")
    rollout = fleet.roll_out("tune", reboot_package(fleet, {"apply": REBOOT_POWERS_OFF}), nodes=[a, b],
                             interruptionBudget={"count": 1})
    wait_for(f"{a} to go down", lambda: not a.service.is_running(), timeout=90)
    rollout.wait_until(lambda status: "outages" in status["compartmentStatuses"]["__default__"])
    return rollout, a, b


def test_a_node_that_is_deleted_in_its_reboot_has_failed_until_a_retry(fleet):
    rollout, a, b = roll_out_to_a_host_that_never_boots(fleet)
    fleet.coordinator.stop()
    fleet.api.delete("Node", a.name)
    fleet.coordinator.start()

    assert "deleted" in rollout.wait_for_condition("NodesFailed")["message"]
    answer = Answer(fleet, "tune", {a: "NodeLost", b: "BudgetExhausted"}, failed=1)
    assert a.name in plugin.run("status", "tune", "--wait", status=1).stdout
    assert b.runs() == []

    assert f"no longer counted: {a.name}" in answer.follow("NodeLost", roles=["fix"])
    assert rollout.wait_until_complete()["completeNodes"] == "1/1"
    assert_installed_with_one_reboot(b)


def test_a_node_whose_first_step_takes_it_down_at_once_is_lost_too(fleet):
    a, b, _ = in_pick_order(fleet.nodes)
    rollout = fleet.roll_out("tune", reboot_package(fleet, {"apply": DIES_UNANNOUNCED}), nodes=[a, b])
    wait_for(f"{a} to go down", lambda: not a.service.is_running(), timeout=90)

    # The node controller would take most of a minute to say so.
    fleet.api.patch("Node", a.name, {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}},
                    subresource="status")
    rollout.wait_until(lambda status: "outages" in status["compartmentStatuses"]["__default__"])

    fleet.api.delete("Node", a.name)
    assert "deleted" in rollout.wait_for_condition("RolloutStopped")["message"]
    assert b.runs() == []


def test_ignoring_a_node_that_is_down_frees_its_place(fleet):
    rollout, a, b = roll_out_to_a_host_that_never_boots(fleet)
    a.label({PREFIX + "ignore": "true"})
    rollout.wait_until(lambda status: status["nodeStatus"] == {a.name: "blocked", b.name: "complete"})


def test_ignoring_a_node_frees_its_place_while_it_waits_but_not_under_a_step(fleet):
    a, b, c = in_pick_order(fleet.nodes)
    for node in a, b, c:
        fleet.run_pod(f"training-{node}", node, labels=PROTECTED["matchLabels"])
    hold(b, c)
    fleet.roll_out("tune", gated_package(fleet), podNonInterruptLabels=PROTECTED)
    a.wait_for_wait("NonInterruptPodsRunning")

    a.label({PREFIX + "ignore": "true"})
    b.wait_for_wait("NonInterruptPodsRunning")
    fleet.api.delete("Pod", f"training-{b}", "default")
    expect_batch(fleet, b)
    fleet.api.delete("Pod", f"training-{c}", "default")
    b.label({PREFIX + "ignore": "true"})
    expect_batch(fleet, b)
    release(b)
    expect_batch(fleet, c)
    assert a.runs() == []


def test_a_deselected_node_that_has_begun_no_stage_is_let_go(fleet, node):
    fleet.run_pod("training", node, labels=PROTECTED["matchLabels"])
    node.label(CHOSEN["matchLabels"])
    rollout = fleet.roll_out("tune", reboot_package(fleet), nodeSelectors=CHOSEN,
                             podNonInterruptLabels=PROTECTED)
    node.wait_for_wait("NonInterruptPodsRunning")

    node.label({"patch": None})
    rollout.wait_until_complete()
    assert not node.is_cordoned()

    fleet.api.delete("Pod", "training", "default")
    wait_until_quiet(fleet)
    assert node.report()["finished"] and node.runs() == [] and node.boot_count() == 1


def test_a_deselected_node_that_finishes_shows_its_true_state(fleet, node):
    hold(node)
    node.label(CHOSEN["matchLabels"])
    rollout = fleet.roll_out("tune", reboot_package(
        fleet, {"apply": "wait_while hold"}), nodeSelectors=CHOSEN)
    wait_for("the entry to show", lambda: node.node_state("tune"))

    node.label({"patch": None})
    status = rollout.wait_until(lambda status: status["completeNodes"] == "0/0")
    assert status["status"] == "in_progress" and rollout.condition("Ready")["status"] == "False"

    release(node)
    rollout.wait_until_complete()
    assert_installed_with_one_reboot(node)
    wait_for("its status to go", lambda: not node.status("tune"))
    [entry] = node.node_state("tune").values()
    assert (entry["stage"], entry["state"]) == ("post-interrupt", "complete")
