"""The kubectl plugin's verbs that list, pause, reset and rerun."""

import json
import re

import yaml

from harness import PREFIX, plugin, wait_for
from harness.fleet import ROLLOUT_TIMEOUT
from harness.front import Reply
from harness.reboots import AFTER_REBOOT, BEFORE_REBOOT, reboot_package
from harness.relay import Relay, forward
from nodelab import kube

INSTALL = ["apply", "apply-check", "config", "config-check"]
CONFIG = ["config", "config-check"]


def install(fleet, *names, **spec):
    packages = {name: fleet.package(name, {"apply": "", "config": ""}) for name in names}
    rollout = fleet.roll_out("tune", packages, **spec)
    settle(fleet, rollout)
    return rollout


def settle(fleet, rollout):
    """Waits until every request has been carried out, and the work that follows from it is done."""
    n_packages = len(rollout.get()["spec"]["packages"])

    def done(assignment):
        entries = [entry for resource in assignment.get("status", {}).get("resources", [])
                   for entry in resource.get("entries", [])]
        return not assignment["spec"].get("requests") and len(entries) == n_packages and all(
            entry["state"] == "complete" and entry["stage"] in ("config", "post-interrupt")
            for entry in entries) and assignment["status"].get("finished")

    wait_for("the nodes to settle", lambda: fleet.api.list("NodeAssignment"),
             lambda seen: len(seen) == len(fleet.nodes) and all(map(done, seen)), ROLLOUT_TIMEOUT)
    rollout.wait_for_status("complete")


def rows(text):
    return [line.split() for line in text.splitlines()]


def test_listings_and_the_verbs_that_change_progress(fleet):
    two = fleet.nodes[1]
    rollout = install(fleet, "abc", "def")
    image = rollout.get()["spec"]["packages"]["abc"]["image"]
    wait_for("the Nodes to show it", lambda: plugin.data("node", "status"), lambda seen: [
        (row["nodeStatus"], [(each["stage"], each["state"]) for each in row.get("packages", [])])
        for row in seen] == [("complete", [("config", "complete")] * 2)] * 3)

    assert plugin.run("--nodewright=tune", "node", "list", "-o", "WIDE").stdout == (
        "NodeWright: tune\n\nSummary: 3 nodes (3 complete, 0 erroring, 0 in progress)\n\n"
        "NODE    STATUS    PACKAGES  RESTARTS\n"
        "----    ------    --------  --------\n"
        + "".join(f"{node}  complete  2/2       0\n" for node in fleet.nodes))
    listed = plugin.data("node", "list", "--skyhook", "tune")
    assert listed["skyhookName"] == "tune" and listed["nodes"][0] == {
        "nodeName": "node-1", "status": "complete", "packagesComplete": 2, "packagesTotal": 2, "restarts": 0}
    assert rows(plugin.run("node", "status", r"node-[^\d]?2").stdout)[2:] == [
        ["node-2", "tune", "complete", "2/2", "false", "false", "complete", "true"]]
    assert rows(plugin.run("node", "status", "node-1", "-owide").stdout)[2][:8] == [
        "node-1", "tune", "abc", "1.0.0", "config", "complete", "0", image]
    assert yaml.safe_load(plugin.run("node", "status", "-oyaml").stdout) == plugin.data("node", "status")
    assert plugin.run("package", "status", "abc", "--nodewright", "tune", "--node", "node-3").stdout == (
        "NodeWright: tune\nPackages: abc:1.0.0, def:1.0.0\n\n"
        "NODE    PACKAGE  VERSION  STAGE   STATE\n"
        "----    -------  -------  -----   -----\n"
        "node-3  abc      1.0.0    config  complete\n")
    assert plugin.data("package", "status", "none", "--nodewright", "tune") == []

    def complete(*words):
        return fleet.kubectl("__complete", "nodewright", *words).stdout.split()[:-1]
    assert plugin.run("__complete", "pause", "").stdout == "tune\n:4\n"
    assert complete("package", "rerun", "--nodewright", "tune", "") == ["abc", "def"]
    assert complete("node", "reset", "node-") == ["node-1", "node-2", "node-3"]

    for declined in [plugin.run("reset", "tune", "-y", "--dry-run"), plugin.run("reset", "tune", input="n\n"),
                     plugin.run("reset", "tune")]:
        assert "node-1  forget abc:1.0.0, def:1.0.0" in declined.stdout
        assert "nothing was changed" in declined.stdout
    assert not fleet.writes("nodeassignments", user="admin")

    plugin.run("package", "rerun", "abc", "--nodewright=tune", "--node=node-1", "--stage=config",
               input="YES\n")
    plugin.run("update-state", "tune", "def", "1.0.0", "apply", "complete", "-y",
               "-l", "kubernetes.io/hostname=node-2")
    plugin.run("node", "reset", "node-3", "--nodewright=tune", "-y")
    settle(fleet, rollout)
    assert [(node.modes_run("abc")[4:], node.modes_run("def")[4:]) for node in fleet.nodes] == [
        (CONFIG, []), ([], CONFIG), (INSTALL, INSTALL)]

    plugin.run("reset", "tune", "--package", "abc:1.0.0", "-y")
    settle(fleet, rollout)
    assert (two.modes_run("abc")[4:], two.modes_run("def")[4:]) == (INSTALL, CONFIG)

    plugin.run("reset", "tune", "-y")
    settle(fleet, rollout)
    assert (two.modes_run("abc")[4:], two.modes_run("def")[4:]) == (INSTALL * 2, CONFIG + INSTALL)


def test_a_request_waits_for_a_node_that_is_off_and_is_carried_out_once(fleet, node):
    rollout = fleet.roll_out("tune", reboot_package(fleet))
    settle(fleet, rollout)
    node.power_off()

    result = plugin.run("package", "rerun", "tuning", "--nodewright=tune", "--node", node, "-y")
    assert "repeats the package's interrupt: reboot" in result.stdout
    assert "node-1: sent request 1" in result.stdout
    node.power_on(wait=False)

    settle(fleet, rollout)
    assert node.modes_by_boot() == [BEFORE_REBOOT, AFTER_REBOOT] * 2
    assert node.report()["lastRequest"] == 1


def test_a_request_whose_answer_is_lost_is_made_once(fleet, node):
    """By the time the plugin looks, a request of its number is done and gone: its own, or another's."""
    rollout = install(fleet, "abc")
    rerun = ["package", "rerun", "abc", "--nodewright=tune", "--node", node, "-y"]

    def lose_the_first_answer(request):
        if request.method != "PATCH":
            return forward(request)
        relay.answer = forward
        meanwhile(request)
        settle(fleet, rollout)
        return Reply(504)

    for meanwhile, requests in [(forward, 1), (lambda request: plugin.run(*rerun), 3)]:
        with Relay(lose_the_first_answer) as relay:
            plugin.run(*rerun, "--server", relay.url)
        settle(fleet, rollout)
        assert node.report()["lastRequest"] == requests
        assert node.modes_run() == INSTALL * (1 + requests)


def test_a_reset_writes_a_node_order_of_zero_that_the_coordinator_keeps(fleet, node):
    rollout = install(fleet, "abc")
    plugin.run("pause", "tune", "-y")
    assert rollout.wait_for_status("paused")["nodeOrderOffset"] == 1

    plugin.run("reset", "tune", "-y")

    assert rollout.wait_until(lambda seen: seen["completeNodes"] == "0/1")["nodeOrderOffset"] == 0


def test_a_skyhook_is_paused_and_reset_also_after_it_is_gone(fleet, node):
    rollout = install(fleet, "abc", kind="Skyhook")

    for verb, undo, status in [("pause", "resume", "paused"), ("disable", "enable", "complete")]:
        plugin.run(verb, "tune", "-y")
        assert rollout.get()["metadata"]["annotations"][f"skyhook.nvidia.com/{verb}"] == "true"
        rollout.wait_for_status(status)
        plugin.run(undo, "tune", "-y")
        assert f"skyhook.nvidia.com/{verb}" not in rollout.get()["metadata"].get("annotations", {})

    rollout.delete()
    wait_for("the Skyhook to go", lambda: fleet.api.find("Skyhook", "tune"), lambda found: not found)
    assert "no NodeWright or Skyhook" in plugin.run("reset", "tune", "--package=abc", "-y", status=1).stderr
    plugin.run("reset", "tune", "-y")
    assert plugin.data("node", "list", "--nodewright=tune")["nodes"] == []

    install(fleet, "abc")
    assert node.modes_run() == INSTALL * 2


def test_state_that_no_agent_has_adopted_is_changed_where_it_is(fleet, node):
    names = ["abc", "def", "ghi"]
    fleet.coordinator.stop()
    state = {f"{name}|1.0.0": {"name": name, "version": "1.0.0", "image": "x", "stage": "config",
                               "state": "complete"} for name in ("abc", "def")}
    node.patch({"metadata": {"annotations": {f"{PREFIX}nodeState_tune": json.dumps(state)}}})
    rollout = fleet.roll_out("tune", {name: fleet.package(name, {"apply": "", "config": ""})
                                      for name in names})

    plugin.run("package", "rerun", "abc", "--nodewright=tune", "--node", node, "-y")
    plugin.run("update-state", "tune", "ghi", "1.0.0", "apply", "complete", "--add", "--node", node, "-y")
    fleet.coordinator.start()

    settle(fleet, rollout)
    assert [node.modes_run(name) for name in names] == [INSTALL, [], CONFIG]


def test_a_failed_node_is_ignored_and_retried_and_refused_writes_exit_1(fleet, node):
    node.configure_agent(JOB_BACKOFF_LIMIT=0)
    node.set_flag("broken")
    package = fleet.package("abc", {"apply": "", "config": "! flag broken"})
    rollout = fleet.roll_out("tune", {"abc": package})
    rollout.wait_for_condition("BudgetExhausted")
    wait_for("the listing", lambda: plugin.run("node", "list", "--nodewright=tune").stdout,
             lambda seen: "node-1  ERRORING  0/1" in seen)

    def refuse_writes(request):
        refusal = json.dumps({"kind": "Status", "message": "not \x1b[31mallowed"}).encode()
        return Reply(403, body=refusal) if request.method == "PATCH" else forward(request)

    with Relay(refuse_writes) as relay:
        for words in ["pause tune -y", "reset tune -y", "dp reset tune -y", "node ignore node-1",
                      "node reset node-1 --nodewright=tune -y",
                      "update-state tune abc 1.0.0 apply complete -y",
                      "package rerun abc --nodewright=tune --node=node-1 -y"]:
            assert r"not \x1b[31mallowed" in plugin.run(*words.split(), "-s", relay.url, status=1).stderr
    assert "forbidden" in plugin.run("node", "ignore", node, "--as=nobody", status=1).stderr

    node.clear_flag("broken")
    plugin.run("dp", "reset", "tune", "-y")
    rollout.wait_for_status("complete")
    assert node.modes_run() == ["apply", "apply-check", "config", "config", "config-check"]

    plugin.run("node", "ignore", "node-.*")
    labels = node.get()["metadata"]["labels"]
    assert labels[f"{PREFIX}ignore"] == labels["skyhook.nvidia.com/ignore"] == "true"
    plugin.run("node", "unignore", node)
    assert [key for key in node.get()["metadata"]["labels"] if key.endswith("/ignore")] == []
    assert 'no node matches "node"' in plugin.run("node", "ignore", "node").stderr


def test_version_names_the_operator_or_says_why_it_cannot(lab):
    labels = {"app.kubernetes.io/part-of": "nodewright", "app.kubernetes.io/version": "7.7.7"}
    lab.api.create({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": "nodewright-elsewhere", "namespace": "default", "labels": labels},
        "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": {
            "metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "x"}]}}}})
    try:
        assert re.fullmatch(r"NodeWright plugin:\tv[\d.]+\nNodeWright operator:\t7.7.7\n",
                            lab.kubectl("nodewright", "version", "-n", "default").stdout)
        assert "unknown (the operator has no Deployment" in plugin.run("version", "-nkube-public").stdout
    finally:
        with kube.ignoring(404):
            lab.api.delete("Deployment", "nodewright-elsewhere", "default")

    with Relay(lambda request: Reply(404)) as relay:
        assert "does not serve" in plugin.run("node", "status", "-s", relay.url, status=1).stderr
