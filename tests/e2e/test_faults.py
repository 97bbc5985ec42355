"""The real binaries under faults. What happened is judged from the hosts, not from what the daemons say."""

import contextlib
import itertools
import os
import random
import time

import pytest

from harness import life, wait_for
from harness.batches import hold, release, wait_until_gone
from harness.reboots import AFTER_REBOOT, BEFORE_REBOOT, assert_installed_with_one_reboot, reboot_package
from harness.reset import reset
from harness.usage import assert_no_growth, usage_of
from nodelab import control_plane
from nodelab.util import LabError, in_parallel


def live_side_by_side(fleet, faults):
    """Gives each node one (fault, write). Returns the parts of its life in which that came to pass."""
    package = life.push_package(fleet)
    return in_parallel(
        lambda pair: life.live_with_faults(fleet, pair[0], package, f"tune-{pair[0]}", *pair[1]),
        zip(fleet.nodes, faults))


def test_a_kill_or_a_crash_after_a_write_of_the_record_loses_and_repeats_nothing(fleet):
    assert live_side_by_side(fleet, [("kill", 5), ("crash", 6)]) == [list(life.PARTS)] * 2


@pytest.mark.long
@pytest.mark.parametrize("fault", ["kill", "crash"])
def test_every_write_of_the_record_in_turn_can_be_the_last(fleet, fault):
    count = 0
    for first in itertools.count(1, len(fleet.nodes)):
        struck = live_side_by_side(fleet, ((fault, at) for at in itertools.count(first)))
        count += sum(map(len, struck))
        if not struck[-1]:
            break
        reset(fleet)
    print(f"{count} faults")
    assert count > 4 * len(life.PARTS)


def test_a_rollout_goes_on_through_a_restart_of_the_api_server(fleet):
    first = fleet.nodes[0]
    hold(first)
    rollout = fleet.roll_out("tune", reboot_package(fleet, {"config": "wait_while hold"}),
                             nodes=fleet.nodes[:2], interruptionBudget={"count": 1})
    first.wait_for_step("config")

    control_plane.kill_api_server()
    try:
        release(first)
        wait_for("the agent to miss the API server", first.status_line,
                 lambda line: first.runs("config-check") and "cannot reach" in line)
        assert first.boot_count() == 1, "nothing allows a reboot that cannot be read afresh"
    finally:
        fleet.restart_api_server()

    rollout.wait_until_complete()
    for node in fleet.nodes[:2]:
        assert_installed_with_one_reboot(node)
    assert most_at_work(fleet.nodes) == 1


def test_a_write_that_keeps_failing_with_a_server_error_is_named_and_tried_until_it_passes(fleet, node):
    kind = "admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration"
    fleet.api.create({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "down"},
        "webhooks": [{"name": "down.lab.test", "clientConfig": {"url": "https://127.0.0.1:1/"},
                      "sideEffects": "None", "admissionReviewVersions": ["v1"],
                      "rules": [{"apiGroups": ["nodewright.nvidia.com"], "apiVersions": ["*"],
                                 "resources": ["nodeassignments"], "operations": ["CREATE", "UPDATE"]}]}]})
    try:
        rollout = fleet.roll_out("tune", {"tuning": fleet.package("tuning", {"apply": ""})})
        rollout.wait_to_say("WriteRefused", "down.lab.test")
    finally:
        fleet.api.delete(kind, "down")
    rollout.wait_until_complete()


def most_at_work(nodes):
    """The most nodes that were between their first step and their last at one time."""
    spans = [(runs[0].start, runs[-1].end) for node in nodes if (runs := node.runs())]
    return max(sum(start <= moment <= end for start, end in spans) for moment, _ in spans)


class Havoc:
    """Draws faults. The seed fixes their order, though not how they fall between the daemons' acts."""

    def __init__(self, fleet, seed):
        self.fleet = fleet
        self.dice = random.Random(seed)
        self.crashed_boots = set()
        self.crashes = {node: 0 for node in fleet.nodes}

    def strike(self):
        faults = [self.kill_agent] * 4 + [self.crash_node] * 4 + [self.cut_off] * 3 + [self.crash_coordinator]
        fault, chance = self.dice.choice(faults), self.dice.random()
        at_work = [node for node in self.fleet.nodes if node.runs() and not is_through(node)]
        nodes = at_work or self.fleet.nodes
        fault(nodes[int(chance * len(nodes))])
        time.sleep(self.dice.uniform(0, 1))

    def kill_agent(self, node):
        # The node may be going down by itself.
        with contextlib.suppress(LabError):
            node.kill_agent()

    def crash_node(self, node):
        # More in one stage would rightly be taken for a reboot loop.
        if self.crashes[node] < 2:
            self.crashes[node] += 1
            node.power_off()
            self.crashed_boots.add(node.boot_id())
            node.power_on()

    def cut_off(self, node):
        node.cut_off(self.dice.choice(["api", "registry"]))
        time.sleep(self.dice.uniform(0, 2))
        node.reconnect()

    def crash_coordinator(self, _):
        self.fleet.coordinator.crash()


def is_through(node):
    return any(run.exit_code == 0 for run in node.runs(AFTER_REBOOT[-1]))


@pytest.mark.long
def test_a_fleet_comes_through_mixed_faults_within_its_budget(fleet):
    seed = int(os.environ.get("SEED", 1))
    print(f"SEED={seed}")
    havoc = Havoc(fleet, seed)
    steps = {mode: "sleep 1" for mode in ("apply", "config", "post-interrupt")}
    rollout = fleet.roll_out("tune", reboot_package(fleet, steps), interruptionBudget={"count": 3})

    for count in range(1, 101):
        havoc.strike()
        if count == 20:
            fleet.restart_api_server()
        if all(map(is_through, fleet.nodes)):
            break
    print(f"{count} faults")

    rollout.wait_until_complete()
    assert most_at_work(fleet.nodes) <= 3
    for node in fleet.nodes:
        runs = node.runs()
        life.assert_paid_once(runs, node.boot_ids(), havoc.crashed_boots)
        assert list(dict.fromkeys(run.mode for run in runs)) == BEFORE_REBOOT + AFTER_REBOOT
        for mode in BEFORE_REBOOT + AFTER_REBOOT:
            assert {run.boot_id for run in node.runs(mode)[:-1]} <= havoc.crashed_boots, (node, mode)
        assert not any(run.overlapped for run in runs)
        assert not node.is_cordoned()
        assert not any(entry.get("restarts") for entry in node.node_state("tune").values())


@pytest.mark.long
def test_the_daemons_do_not_grow_over_a_thousand_rollouts(fleet, node):
    [agent] = node.service.cgroup.path.glob("**/nodewright-agent.service/cgroup.procs")
    daemons = [int(agent.read_text().split()[0]), fleet.coordinator.pid()]
    package = fleet.package("tuning", {"config": "", "uninstall": ""}, uninstall={"enabled": True},
                            configMap={"a.conf": "0"})
    samples = []

    for resource in range(100):
        rollout = fleet.roll_out(f"tune-{resource}", {"tuning": package})
        rollout.wait_until_complete()
        for edit in range(1, 9):
            rollout.edit("tuning", configMap={"a.conf": str(edit)})
            rollout.wait_until_complete()
        rollout.delete()
        wait_until_gone(rollout)
        samples.append([usage_of(daemon) for daemon in daemons])

    assert len(node.runs("config")) + len(node.runs("uninstall")) == 1000
    print("The agent and the coordinator, each 100 rollouts:", *samples[9::10], sep="\n")
    for series in zip(*samples):
        assert_no_growth(series)
