"""The last release starts a rollout, and this build takes it over one part at a time, each in mid-step."""

import filecmp
import itertools
import os

import pytest
import yaml

from harness import wait_for
from harness.admission import wait_for_policies
from harness.batches import cordon_holds, expect_batch, hold, wait_until_quiet
from harness.history import History
from harness.reboots import AFTER_REBOOT, BEFORE_REBOOT, reboot_package
from harness.reset import reset
from harness.why import Answer
from nodelab import cluster, layout, release
from nodelab.coordinator import Coordinator
from nodelab.util import in_parallel

pytestmark = pytest.mark.slow

VALUES_ROLE = "nodewright-agent-values"


@pytest.fixture
def fleet(lab):
    """Three nodes on which this build has never run, under the release's CRDs, policies and RBAC."""
    tree = release.ensure()
    try:
        for kind, name, namespace in objects_of(layout.CHECKOUT) - objects_of(tree):
            lab.kubectl("delete", "--ignore-not-found", f"--namespace={namespace}", kind, name)
        manifests(lab, tree)
        reset(lab, 3, tree)
        assert_runs(lab, coordinator=tree, agents=tree)
        lab.history = History(lab.api)
        yield lab
        lab.history.stop()
    finally:
        manifests(lab)


def objects_of(tree):
    return {(body["kind"], body["metadata"]["name"], body["metadata"].get("namespace", ""))
            for path in cluster.manifest_paths(tree)
            for body in yaml.load_all(path.read_text(), yaml.CSafeLoader) if body}


def assert_runs(fleet, coordinator, agents):
    assert os.path.samefile(f"/proc/{fleet.coordinator.pid()}/exe",
                            coordinator / "build/nodewright-coordinator")
    for node in fleet.nodes:
        program = node.sh(f"readlink /proc/{node.agent_pid()}/exe")
        assert filecmp.cmp(node.disk.path(program), agents / "build/nodewright-agent", shallow=False)


def manifests(fleet, tree=layout.CHECKOUT):
    fleet.apply_manifests(tree)
    wait_for_policies(fleet.api)


def coordinator(fleet):
    fleet.coordinator.stop()
    fleet.coordinator = Coordinator()
    fleet.coordinator.start()


def agents(fleet):
    in_parallel(lambda node: node.upgrade_agent(), fleet.nodes)


def test_an_upgrade_in_mid_step_loses_and_repeats_nothing(fleet):
    done, second, last = fleet.nodes
    rollout = start_rollout(fleet)

    # The second node reboots and the last is admitted and drained while the versions are mixed.
    for node, parts in [(second, [manifests, agents]), (last, [coordinator])]:
        node.wait_for_step("config")
        for upgrade in parts:
            upgrade(fleet)
        expect_batch(fleet, node)
        assert {each for each in fleet.nodes if each.is_cordoned()} == {node}
        assert done.modes_by_boot() == [BEFORE_REBOOT, AFTER_REBOOT]
        node.clear_flag("hold")

    assert_ends_well(fleet, rollout)

    # The first node's record is from the release alone, which stored no inputs, times or reboots.
    name, = rollout.get()["spec"]["packages"]
    rollout.edit(name, reapplyOn=["Version", "Env", "ConfigMap", "Image"])
    rollout.wait_until_complete()
    entry, = done.report()["resources"][0]["entries"]
    assert entry["inputsAssumed"] and entry["digest"] and not {"appliedAt", "reboots"} & set(entry)
    assert done.modes_by_boot() == [BEFORE_REBOOT, AFTER_REBOOT]
    assert not rollout.condition("Outdated")


# Helm brings the manifests before any pod. Agents that come from a package may not wait for them.
@pytest.mark.variant
def test_an_agent_that_is_upgraded_before_the_manifests_waits_for_them_and_says_so(fleet):
    _, second, last = fleet.nodes
    rollout = start_rollout(fleet)
    second.wait_for_step("config")
    agents(fleet)
    second.clear_flag("hold")
    second.wait_for_wait("Forbidden")
    assert second.is_cordoned() and second.boot_count() == 1

    manifests(fleet)
    coordinator(fleet)
    last.clear_flag("hold")
    assert_ends_well(fleet, rollout)


def test_an_old_agent_finishes_its_work_and_gets_no_more_than_it_can_do(fleet):
    _, second, last = fleet.nodes
    rollout = start_rollout(fleet)
    second.wait_for_step("config")
    assert fleet.api.find("Role", VALUES_ROLE, layout.NAMESPACE)

    manifests(fleet)
    coordinator(fleet)
    second.clear_flag("hold")
    assert "too old for a drain" in Answer(fleet, "tune", {last: "AgentTooOld"}).text
    wait_for("the Node to say so", lambda: fleet.kubectl("describe", "node", last.name).stdout,
             lambda text: "its agent is too old" in text)
    assert last.runs() == [] and not last.is_cordoned()
    assert not fleet.api.find("Role", VALUES_ROLE, layout.NAMESPACE)

    last.clear_flag("hold")
    agents(fleet)
    assert_ends_well(fleet, rollout)


def start_rollout(fleet):
    hold(*fleet.nodes[1:])
    for node in fleet.nodes:
        fleet.run_pod(f"workload-on-{node}", node)
    return fleet.roll_out("tune", reboot_package(fleet, {"config": "wait_while hold"}),
                          interruptionBudget={"count": 1})


def assert_ends_well(fleet, rollout):
    assert rollout.wait_until_complete()["completeNodes"] == "3/3"
    wait_for("every node to read complete", lambda: {node.status("tune") for node in fleet.nodes},
             lambda seen: seen == {"complete"})
    wait_until_quiet(fleet, seconds=2)

    assert_runs(fleet, coordinator=layout.CHECKOUT, agents=layout.CHECKOUT)
    for node in fleet.nodes:
        assert node.modes_by_boot() == [BEFORE_REBOOT, AFTER_REBOOT]
        assert {run.exit_code for run in node.runs()} == {0}
        assert not node.is_cordoned() and not cordon_holds(node.get())
        assert "erroring" not in fleet.history.node_statuses(node, "tune")
        assert not any(entry.get("restarts") for entry in fleet.history.package_states(node, "tune"))
    assert [nodes for nodes, _ in itertools.groupby(fleet.history.cordons()) if nodes] == [
        {node.name} for node in fleet.nodes]
    assert fleet.api.list("Pod") == []
