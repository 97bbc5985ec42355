"""Who works when: batches, budgets, failures, node churn and a change of coordinator."""

import os
import signal

from harness import PREFIX, policy, wait_for
from harness.batches import (GATE, NOOP, configure_agents, expect_batch, gated_package, hold,
                             in_pick_order, pass_batch, product_writes, release,
                             wait_for_node_status, wait_until_quiet)
from harness.reboots import assert_installed_with_one_reboot, reboot_package
from nodelab import layout
from nodelab.coordinator import Coordinator

NOTES = "/var/lib/lab/notes"
SHORT_LEASE = ["--lease-duration", "4s"]


def create_policy(fleet, name, budget, strategy, **spec):
    body = policy(name)
    body["spec"] = {"default": {"budget": budget, "strategy": strategy}, **spec}
    fleet.api.create(body)


def exit_codes(node):
    return [run.exit_code for run in node.runs("config")]


def test_a_place_that_comes_free_is_filled_at_once_and_a_node_keeps_its_order(fleet):
    a, b, c = in_pick_order(fleet.nodes)
    note_order = f"echo $SKYHOOK_NODE_ORDER >>{NOTES}"
    hold(a, b, c)
    packages = gated_package(fleet, steps={"apply": note_order, "post-interrupt": note_order})
    rollout = fleet.roll_out("tune", packages, interruptionBudget={"count": 2})

    expect_batch(fleet, a, b)
    first, second = sorted([a, b], key=str)
    release(second)
    wait_for_node_status(second, "tune", "complete")
    pass_batch(fleet, first, c)

    rollout.wait_until_complete()
    assert [node.read(NOTES).split() for node in (first, second, c)] == [["0"] * 2, ["1"] * 2, ["2"] * 2]
    assert fleet.history.most_cordoned_at_once() == 2


def test_each_strategy_sizes_its_batches_up_to_the_ceiling(fleet):
    a, b, c = in_pick_order(fleet.nodes)
    for name, budget, strategy, batches in [
        ("linear", {"count": 3}, {"linear": {}}, [[a], [b, c]]),
        ("exponential", {"count": 3}, {"exponential": {}}, [[a], [b, c]]),
        ("capped", {"percent": 67}, {"fixed": {"initialBatch": 3}}, [[a, b], [c]]),
    ]:
        hold(a, b, c)
        create_policy(fleet, name, budget, strategy)
        rollout = fleet.roll_out(name, gated_package(fleet, name), deploymentPolicy=name)
        for batch in batches:
            pass_batch(fleet, *batch)
        rollout.wait_until_complete()
        assert rollout.batch_state()["currentBatch"] == 1, "completion resets the batch state"


def test_compartments_advance_side_by_side_and_the_safest_takes_an_overlap(fleet):
    a, b, c = in_pick_order(fleet.nodes)
    for node in (a, b):
        node.label({"west": "yes", "critical": "yes", "wide": "yes"})
    c.label({"west": "yes", "bare": "yes", PREFIX + "ignore": "true"})
    create_policy(fleet, "zones", {"count": 3}, {"fixed": {"initialBatch": 3}}, compartments=[
        {"name": name, "selector": {"matchLabels": {name: "yes"}}, "budget": budget, "strategy": strategy}
        for name, budget, strategy in [
            ("bare", {"count": 1}, None),
            ("west", {"count": 3}, {"exponential": {"initialBatch": 3}}),
            ("wide", {"count": 2}, {"linear": {"initialBatch": 2}}),
            ("critical", {"percent": 50}, {"linear": {"initialBatch": 2}}),
            ("empty", {"percent": 50}, {"linear": {}})]])
    hold(a, b, c)
    rollout = fleet.roll_out("tune", gated_package(fleet), deploymentPolicy="zones")

    pass_batch(fleet, a)
    expect_batch(fleet, b)
    compartments = rollout.status()["compartmentStatuses"]
    assert {name: (entry["matched"], entry["ceiling"], entry["completed"])
            for name, entry in compartments.items()} == {
        "critical": (2, 1, 1), "west": (1, 3, 0), "wide": (0, 2, 0), "bare": (0, 1, 0),
        "empty": (0, 0, 0), "__default__": (0, 3, 0)}
    for name in ("west", "empty"):
        assert rollout.batch_state(name)["currentBatch"] == 1

    c.label({PREFIX + "ignore": None})
    pass_batch(fleet, b, c)
    rollout.wait_until_complete()


def test_edits_and_uninstalls_keep_to_the_budget_and_then_nothing_is_written(fleet):
    a, b, c = in_pick_order(fleet.nodes)
    steps = {"config": f"{GATE}; cat $SKYHOOK_DIR/configmaps/level >>{NOTES}", "uninstall": GATE}
    packages = gated_package(fleet, steps=steps, configMap={"level": "1"}, gracefulShutdown="100ms",
                             configInterrupts={"level": NOOP}, uninstall={"enabled": True})
    rollout = fleet.roll_out("tune", packages, interruptionBudget={"count": 1})
    rollout.wait_until_complete()

    hold(b)
    rollout.edit("tuning", configMap={"level": "2"})
    b.wait_for_step("config", count=2)
    hold(a, c)
    rollout.edit("tuning", configMap={"level": "3"})
    b.wait_for_step("config", count=3)
    pass_batch(fleet, b)
    release(a, c)
    rollout.wait_until_complete()
    assert [node.read(NOTES) for node in (a, b, c)] == ["123", "13", "13"]

    hold(a)
    rollout.edit("tuning", uninstall={"apply": True})
    expect_batch(fleet, a)
    assert a.is_cordoned() and b.runs("uninstall") == c.runs("uninstall") == []
    release(a)
    rollout.wait_until_complete()
    assert [len(node.runs("uninstall")) for node in fleet.nodes] == [1, 1, 1]
    assert fleet.history.most_cordoned_at_once() == 1

    wait_until_quiet(fleet)
    before = product_writes(fleet)
    fleet.coordinator.stop()
    fleet.coordinator.start()
    configure_agents(fleet.nodes)
    a.label({"unrelated": "change"})
    wait_until_quiet(fleet, seconds=2)
    assert product_writes(fleet)[len(before):] == []


def test_a_rollout_goes_on_past_failures_until_they_fill_the_budget(fleet):
    a, b, c = in_pick_order(fleet.nodes)
    configure_agents([a, b], JOB_BACKOFF_LIMIT=0)
    for node in (a, b):
        node.set_flag("broken")
    fleet.api.create(policy("tolerant", {"count": 2}))
    rollout = fleet.roll_out("tune", gated_package(fleet), deploymentPolicy="tolerant")

    rollout.wait_to_say("BudgetExhausted", a.name, b.name)
    rollout.wait_for_status("erroring")
    wait_until_quiet(fleet)
    assert [exit_codes(node) for node in (a, b, c)] == [[1], [1], []]
    assert not rollout.batch_state().get("shouldStop")

    a.clear_flag("broken")
    hold(a, b)
    rollout.retry()
    pass_batch(fleet, a, b)
    wait_for_node_status(c, "tune", "complete")
    assert [exit_codes(node) for node in (a, b, c)] == [[1, 0], [1, 1], [0]]
    assert [node.is_cordoned() for node in (a, b, c)] == [False, True, False]
    assert fleet.history.most_cordoned_at_once() == 2


def test_failed_batches_in_a_row_stop_a_rollout_and_a_new_version_restarts_it(fleet):
    a, b, c = in_pick_order(fleet.nodes)
    configure_agents([a, b], JOB_BACKOFF_LIMIT=0)
    fleet.api.create(policy("twice", failureThreshold=2, safetyLimit=100))
    rollout = fleet.roll_out("tune", gated_package(fleet, steps={"config": "exit 1"}),
                             deploymentPolicy="twice")

    rollout.wait_for_condition("RolloutStopped")
    wait_until_quiet(fleet)
    assert [exit_codes(node) for node in (a, b, c)] == [[1], [1], []]
    assert rollout.batch_state().items() >= {
        "currentBatch": 3, "failedNodes": 2, "consecutiveFailures": 2, "shouldStop": True}.items()

    hold(a, b, c)
    rollout.edit("tuning", **gated_package(fleet, version="1.0.1")["tuning"])
    pass_batch(fleet, a, b)
    release(c)
    rollout.wait_until_complete()
    assert not any(node.is_cordoned() for node in fleet.nodes)


def test_a_node_that_stays_down_stops_the_rollout_until_it_returns(fleet):
    a, b, _ = in_pick_order(fleet.nodes)
    a.configure_agent(SILENCE_TIMEOUT="4s")
    a.inhibit("delay")
    fleet.api.create(policy("careful", failureThreshold=1, safetyLimit=100))
    rollout = fleet.roll_out("tune", reboot_package(fleet), nodes=[a, b], deploymentPolicy="careful")
    wait_for(f"{a} to be told to reboot", lambda: a.sh(
        "busctl get-property org.freedesktop.login1 /org/freedesktop/login1"
        " org.freedesktop.login1.Manager PreparingForShutdown"), lambda seen: seen == "b true")

    a.power_off()

    assert a.name in rollout.wait_for_condition("RolloutStopped")["message"]
    wait_for_node_status(a, "tune", "erroring")
    wait_until_quiet(fleet)
    assert fleet.history.ever_cordoned() == {a.name} and b.runs() == []

    a.power_on()
    rollout.wait_until_complete()
    for node in (a, b):
        assert_installed_with_one_reboot(node)
    assert fleet.history.most_cordoned_at_once() == 1


def test_nodes_may_join_leave_and_be_replaced_during_a_rollout(fleet):
    replaced, deleted, joining = in_pick_order(fleet.nodes)
    joining.stop_agent()
    fleet.api.delete("Node", joining.name)
    joining.register()
    hold(deleted)
    rollout = fleet.roll_out("tune", gated_package(fleet, steps={"apply": ""}),
                             interruptionBudget={"count": 1})

    wait_for_node_status(replaced, "tune", "complete")
    deleted.wait_for_step("config")
    rollout.wait_to_say(joining.name, "agent")
    assert joining.status("tune") == "waiting"
    joining.start_agent()
    expect_batch(fleet, deleted)
    assert joining.name not in fleet.history.ever_cordoned()

    deleted.power_off()
    fleet.api.delete("Node", deleted.name)
    status = rollout.wait_until_complete()
    assert status["completeNodes"] == "2/2" and deleted.name not in str(status)
    assert exit_codes(joining) == [0]

    replaced.wipe()
    fleet.api.delete("Node", replaced.name)
    replaced.power_on()
    replaced.wait_for_step("config-check")
    wait_for_node_status(replaced, "tune", "complete")
    assert replaced.modes_run() == ["apply", "apply-check", "config", "config-check"]
    assert fleet.history.most_cordoned_at_once() == 1


def test_an_admission_of_an_unseen_node_is_dropped_only_after_a_new_list(fleet):
    a, b, c = in_pick_order(fleet.nodes)
    hold(a)
    rollout = fleet.roll_out("tune", gated_package(fleet), interruptionBudget={"count": 1})
    expect_batch(fleet, a)

    admission = {"assignmentUID": "another-leaders", "serial": 0, "compartment": "__default__", "order": 1}
    fleet.api.patch("NodeWright", "tune", subresource="status",
                    patch={"status": {"rollout": {"admissions": {"unseen": admission}}}})
    rollout.wait_until(lambda status: list(status["rollout"]["admissions"]) == [a.name])
    assert fleet.coordinator.log().count("Listing both kinds again") == 1

    release(a)
    rollout.wait_until_complete()
    assert fleet.coordinator.log().count("Listing both kinds again") == 1
    assert fleet.history.most_cordoned_at_once() == 1


def lease_holder(fleet):
    return next((lease["spec"].get("holderIdentity")
                 for lease in fleet.api.list("Lease", layout.NAMESPACE)), None)


def wait_for_new_leader(fleet, old=None):
    return wait_for("a new leader", lambda: lease_holder(fleet), lambda seen: seen and seen != old)


def test_the_budget_holds_when_the_leader_freezes_and_when_it_is_killed(fleet):
    a, b, c = in_pick_order(fleet.nodes)
    first, second = fleet.coordinator, Coordinator("coordinator-2")
    first.stop()
    first.start(*SHORT_LEASE)
    leader = wait_for_new_leader(fleet)
    second.start(*SHORT_LEASE)
    hold(a, b, c)
    rollout = fleet.roll_out("tune", gated_package(fleet), interruptionBudget={"count": 1})
    expect_batch(fleet, a)

    # The frozen leader will wake to the news that a place is free.
    os.kill(first.pid(), signal.SIGSTOP)
    release(a)
    leader = wait_for_new_leader(fleet, leader)
    rollout.wait_to_say(f"{b}: running config")
    expect_batch(fleet, b)
    before = product_writes(fleet)
    os.kill(first.pid(), signal.SIGCONT)
    wait_until_quiet(fleet, seconds=1)
    assert product_writes(fleet)[len(before):] == []
    assert lease_holder(fleet) == leader

    second.kill()
    wait_for_new_leader(fleet, leader)
    pass_batch(fleet, b)
    release(c)
    rollout.wait_until_complete()
    assert [exit_codes(node) for node in fleet.nodes] == [[0]] * 3
    assert fleet.history.most_cordoned_at_once() == 1
