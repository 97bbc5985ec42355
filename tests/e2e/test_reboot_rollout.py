"""A package that needs a reboot, rolled out through real ones."""

import json
import re

import pytest

from harness import policy, wait_for
from harness.fleet import ROLLOUT_TIMEOUT
from harness.reboots import (AFTER_REBOOT, BEFORE_REBOOT, assert_installed_with_one_reboot,
                             assert_never_failed, reboot_package)

BATCH_RESET = json.dumps([{
    "op": "replace",
    "path": "/status/compartmentStatuses/__default__/batchState",
    "value": {"currentBatch": 1, "consecutiveFailures": 0, "completedNodes": 0, "failedNodes": 0,
              "shouldStop": False, "lastBatchSize": 0, "lastBatchFailed": False},
}])

UNTIL_SHUTDOWN = 'until [[ $(systemctl is-system-running) == stopping ]]; do sleep 0.05; done'


def roll_out_one_by_one(fleet, packages, **spec):
    # The budget leaves room for every node, so only the batches and the stop hold nodes back.
    fleet.api.create(policy("careful", initialBatch=1, batchThreshold=100, failureThreshold=1))
    return fleet.roll_out("tune", packages, deploymentPolicy="careful", **spec)


def wait_until_host_is_done(node):
    node.wait_for_step("post-interrupt-check")
    wait_for(f"{node} to be uncordoned", lambda: not node.is_cordoned())


def test_three_nodes_reboot_once_each_and_one_at_a_time(fleet):
    rollout = roll_out_one_by_one(fleet, reboot_package(fleet))

    assert rollout.wait_for_status("complete")["completeNodes"] == "3/3"
    for node in fleet.nodes:
        assert_installed_with_one_reboot(node)
        assert_never_failed(fleet, node)
        entry = node.node_state("tune")["tuning|1.0.0"]
        assert (entry["stage"], entry["state"]) == ("post-interrupt", "complete")
        assert node.journal("--grep=System is rebooting", SYSLOG_IDENTIFIER="systemd-logind")
    assert fleet.history.ever_cordoned() == {"node-1", "node-2", "node-3"}
    assert fleet.history.most_cordoned_at_once() == 1
    assert fleet.writes("pods", "create") == []


@pytest.mark.parametrize("ending, grace, exit_code", [
    pytest.param(f"{UNTIL_SHUTDOWN}; exit 143", "30s", 143, id="exits-143"),
    pytest.param(f"{UNTIL_SHUTDOWN}; exit 0", "30s", 0, id="exits-0"),
    pytest.param("sleep infinity", "1s", None, id="is-killed"),
])
def test_a_step_that_a_shutdown_cuts_short_runs_again_and_is_no_failure(fleet, node, ending, grace,
                                                                        exit_code):
    packages = reboot_package(fleet, {"config": f"if first_run; then {ending}; fi"},
                              gracefulShutdown=grace)
    rollout = roll_out_one_by_one(fleet, packages, nodes=[node])
    node.wait_for_step("config")

    node.reboot()

    rollout.wait_for_status("complete")
    assert [run.exit_code for run in node.runs("config")] == [exit_code, 0]
    assert node.modes_by_boot() == [["apply", "apply-check", "config"], ["config", "config-check"],
                                    AFTER_REBOOT]
    assert not node.is_cordoned()
    assert_never_failed(fleet, node)


@pytest.mark.parametrize("mode, exit_code, boots", [
    pytest.param("config", 143, 1, id="143-with-no-shutdown"),
    pytest.param("post-interrupt-check", 23, 2, id="check-after-the-reboot"),
])
def test_a_failure_stops_the_rollout_until_a_batch_reset(fleet, mode, exit_code, boots):
    fleet.nodes[0].configure_agent(RETRY_DELAY="50ms")
    for node in fleet.nodes:
        node.set_flag("broken")
    packages = reboot_package(fleet, {mode: f"if flag broken; then exit {exit_code}; fi"})
    rollout = roll_out_one_by_one(fleet, packages)

    message = rollout.wait_for_condition("RolloutStopped")["message"]
    rollout.wait_for_status("erroring")
    assert rollout.batch_state()["shouldStop"]
    [failed] = [node for node in fleet.nodes if node.runs()]
    for word in (failed.name, "tuning", f"{mode}.sh", str(exit_code)):
        assert re.search(rf"\b{re.escape(word)}\b", message)
    wait_for(f"{failed} to read erroring", lambda: failed.status("tune"),
             lambda seen: seen == "erroring")
    assert {run.exit_code for run in failed.runs(mode)} == {exit_code}
    assert failed.is_cordoned() and failed.boot_count() == boots
    others = [node for node in fleet.nodes if node is not failed]
    assert [(node.runs(), node.boot_count()) for node in others] == [([], 1), ([], 1)]
    assert fleet.history.ever_cordoned() == {failed.name}

    for node in fleet.nodes:
        node.clear_flag("broken")
    fleet.kubectl("patch", "nodewright", "tune", "--subresource=status", "--type=json",
                  "-p", BATCH_RESET)

    assert rollout.wait_for_status("complete")["completeNodes"] == "3/3"
    assert (rollout.condition("RolloutStopped") or {}).get("status") != "True"
    assert failed.boot_count() == 2 and not failed.is_cordoned()
    assert len(failed.runs("apply")) == 1
    last = failed.runs()[-1]
    assert (last.mode, last.exit_code, last.boot_id) == (AFTER_REBOOT[-1], 0, failed.boot_id())
    for node in others:
        assert_installed_with_one_reboot(node)


def roll_out_to_all_and_hold(fleet, held):
    for node in held:
        node.set_flag("hold")
    rollout = fleet.roll_out("tune", reboot_package(fleet, {"config": "wait_while hold"}),
                             interruptionBudget={"percent": 100})
    for node in held:
        node.wait_for_step("config")
    return rollout


def test_a_slow_node_holds_back_no_other(fleet):
    slow, *others = fleet.nodes
    rollout = roll_out_to_all_and_hold(fleet, [slow])

    wait_for("two nodes to complete", rollout.status,
             lambda seen: seen.get("completeNodes") == "2/3", timeout=ROLLOUT_TIMEOUT)
    for node in others:
        assert_installed_with_one_reboot(node)
    assert slow.is_cordoned() and slow.runs()[-1].mode == "config" and not slow.runs()[-1].end

    slow.clear_flag("hold")
    rollout.wait_for_status("complete")
    assert_installed_with_one_reboot(slow)


def test_admitted_nodes_finish_without_the_coordinator(fleet):
    slow, *others = fleet.nodes
    rollout = roll_out_to_all_and_hold(fleet, fleet.nodes)
    fleet.coordinator.stop()

    for node in others:
        node.clear_flag("hold")
    for node in others:
        wait_until_host_is_done(node)
    assert slow.is_cordoned() and slow.boot_count() == 1
    slow.clear_flag("hold")
    wait_until_host_is_done(slow)

    fleet.coordinator.start()
    assert rollout.wait_for_status("complete")["completeNodes"] == "3/3"
    for node in fleet.nodes:
        assert_installed_with_one_reboot(node)


def hold_one_node_in(fleet, mode):
    node = fleet.nodes[0]
    node.set_flag("hold")
    packages = reboot_package(fleet, {mode: "wait_while hold"})
    rollout = roll_out_one_by_one(fleet, packages, nodes=[node])
    node.wait_for_step(mode)
    return node, rollout


@pytest.mark.parametrize("mode, expected", [
    ("config", [["apply", "apply-check", "config"], ["config", "config-check"], AFTER_REBOOT]),
    ("post-interrupt", [BEFORE_REBOOT, ["post-interrupt"], AFTER_REBOOT]),
], ids=["before-the-reboot", "after-the-reboot"])
def test_a_crash_in_a_step_repeats_only_that_stage(fleet, mode, expected):
    node, rollout = hold_one_node_in(fleet, mode)

    node.crash()
    node.clear_flag("hold")

    rollout.wait_for_status("complete")
    assert node.modes_by_boot() == expected
    assert not any(run.overlapped for run in node.runs())
    assert not node.is_cordoned()
    assert_never_failed(fleet, node)


@pytest.mark.parametrize("mode", ["config", "post-interrupt"])
def test_a_step_outlives_a_killed_agent_and_runs_once(fleet, mode):
    node, rollout = hold_one_node_in(fleet, mode)

    killed = node.agent_pid()
    node.kill_agent()
    wait_for("systemd to restart the agent", node.agent_pid, lambda pid: pid not in (0, killed))
    node.start_agent()
    node.clear_flag("hold")

    rollout.wait_for_status("complete")
    assert_installed_with_one_reboot(node)
    assert [(run.overlapped, run.exit_code) for run in node.runs(mode)] == [(False, 0)]
    assert_never_failed(fleet, node)
