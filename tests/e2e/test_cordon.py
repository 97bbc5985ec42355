"""Others share the node: they lift our cordon, remove its holds, and place cordons of their own."""

import contextlib
import threading
import time

from harness import PREFIX, wait_for
from harness.batches import cordon_holds, gated_package, hold, release, wait_for_node_status
from harness.reboots import reboot_package
from nodelab import kube
from test_drain import AGENT, pods_on, run_workload
from test_status import wait_for_event

HOLD = PREFIX + "cordon_tune"


def uncordon(node):
    node.patch({"spec": {"unschedulable": False}})


def join_cordon(node):
    node.api.request("PATCH", kube.path_of("Node", node.name),
                     {"apiVersion": "v1", "kind": "Node", "spec": {"unschedulable": True}},
                     "application/apply-patch+yaml", fieldManager="repairs")


def wait_until_held(node):
    wait_for(f"the cordon and the hold of {node}", node.get,
             lambda body: body["spec"].get("unschedulable") and cordon_holds(body) == {"tune"})


@contextlib.contextmanager
def agent_away(node):
    node.stop_agent()
    yield
    node.start_agent()


def test_a_cordon_or_hold_that_is_removed_comes_back_and_is_lifted_at_the_end(fleet, node):
    run_workload(fleet, "ReplicaSet", "web", node)
    hold(node)
    node.set_flag("after")
    rollout = fleet.roll_out("tune", reboot_package(
        fleet, {"config": "wait_while hold", "post-interrupt": "wait_while after"}), nodes=[node])
    node.wait_for_step("config")

    node.patch({"metadata": {"annotations": {HOLD: None}}})
    wait_until_held(node)

    # The evicted pod's replacement gets in, and must go like the first.
    with agent_away(node):
        uncordon(node)
        wait_for("the scheduler to fill the node", lambda: pods_on(fleet, node))
    wait_until_held(node)
    wait_for_event(fleet, node, "Warning", "Cordon", "CordonRestored", "uncordoned", "ignore=true")

    release(node)
    node.wait_for_step("post-interrupt")
    assert pods_on(fleet, node) == set()
    uncordon(node)
    wait_until_held(node)

    # The step ends unseen, so that the agent has no cause to put the hold back first.
    with agent_away(node):
        node.patch({"metadata": {"annotations": {HOLD: None}}})
        node.clear_flag("after")
        wait_for("the stage to end", lambda: node.runs("post-interrupt-check"))
    rollout.wait_until_complete()
    assert not node.is_cordoned() and cordon_holds(node.get()) == set()


def test_a_failed_node_stays_cordoned_until_it_is_ignored(fleet, node):
    node.configure_agent(JOB_BACKOFF_LIMIT=0)
    node.set_flag("broken")
    rollout = fleet.roll_out("tune", gated_package(fleet), nodes=[node])
    wait_for_node_status(node, "tune", "erroring")

    uncordon(node)
    wait_until_held(node)

    node.label({PREFIX + "ignore": "true"})
    uncordon(node)
    wait_for_event(fleet, node, "Warning", "Cordon", "CordonCeded", "ignored")
    assert not node.is_cordoned()

    node.clear_flag("broken")
    node.label({PREFIX + "ignore": None})
    wait_for_node_status(node, "tune", "erroring")
    assert not node.is_cordoned()
    rollout.retry()
    rollout.wait_until_complete()
    assert not node.is_cordoned() and cordon_holds(node.get()) == set()


def test_a_cordon_that_another_places_during_our_hold_stays(fleet):
    replaced, joined, lifted = fleet.nodes
    lifted.patch({"spec": {"unschedulable": True}})
    hold(*fleet.nodes)
    rollout = fleet.roll_out("tune", gated_package(fleet), interruptionBudget={"count": 3})
    for node in fleet.nodes:
        node.wait_for_step("config")

    with agent_away(replaced):
        uncordon(replaced)
        fleet.kubectl("cordon", replaced.name)
    join_cordon(joined)
    uncordon(lifted)
    wait_until_held(lifted)
    wait_for_event(fleet, joined, "Warning", "Cordon", "CordonCeded", "of their own")

    release(*fleet.nodes)
    rollout.wait_until_complete()
    assert [node.is_cordoned() for node in fleet.nodes] == [True, True, False]
    assert not any(cordon_holds(node.get()) for node in fleet.nodes)


def test_a_cordon_that_was_taken_over_stays_if_another_has_joined_it(fleet):
    before, after, alone = fleet.nodes
    for node in fleet.nodes:
        node.patch({"metadata": {"annotations": {HOLD: "true"}}, "spec": {"unschedulable": True}})
    join_cordon(before)
    hold(*fleet.nodes)
    rollout = fleet.roll_out("tune", gated_package(fleet), interruptionBudget={"count": 3})
    for node in fleet.nodes:
        node.wait_for_step("config")

    join_cordon(after)
    release(*fleet.nodes)
    rollout.wait_until_complete()
    assert [node.is_cordoned() for node in fleet.nodes] == [True, True, False]
    assert not any(cordon_holds(node.get()) for node in fleet.nodes)


def test_a_fight_over_the_cordon_is_slowed_and_announced(fleet, node):
    hold(node)
    rollout = fleet.roll_out("tune", reboot_package(fleet, {"config": "wait_while hold"}), nodes=[node])
    node.wait_for_step("config")
    peace = threading.Event()

    def fight():
        while not peace.wait(0.02):
            node.api.patch("Node", node.name, {"spec": {"unschedulable": False}})

    began = time.monotonic()
    fighter = threading.Thread(target=fight)
    fighter.start()
    try:
        # Between these writes the pauses are at least 1/8, 1/4, 1/2 and 1 s.
        wait_for("five more cordons", lambda: len(fleet.writes("nodes", "patch", AGENT)), lambda n: n >= 6)
        assert time.monotonic() - began >= 1.875
        wait_for_event(fleet, rollout, "Warning", "Cordon", "CordonRestored", f"[{node}]")
    finally:
        peace.set()
        fighter.join()

    release(node)
    rollout.wait_until_complete()
    assert node.boot_count() == 2 and not node.is_cordoned()
