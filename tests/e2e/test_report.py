"""`report`, `verify` and `reapply`, and what `plan` and `status` say of drift and of edits."""

import csv
import json

from harness import PREFIX, nodewright, plugin, wait_for

STEPS = {"apply": "echo $VALUE >/tuned", "apply-check": "echo '=is it there?'; test -e /tuned", "config": ""}


def env(value):
    return [{"name": "VALUE", "value": value}]


def column(rows, key):
    return [row.get(key) for row in rows]


def test_drift_is_found_and_an_edit_is_brought_to_the_hosts(fleet):
    first, second = nodes = fleet.nodes[:2]
    package = fleet.package("tuning", STEPS, env=env("old"), verify={})
    rollout = fleet.roll_out("tune", {"tuning": package}, nodes=nodes, interruptionBudget={"count": 2})
    rollout.wait_until_complete()
    assert column(plugin.data("report"), "check") == ["not checked"] * 2
    assert column(plugin.data("verify", "tune"), "check") == ["clean"] * 2

    second.sh("rm /tuned")
    assert f"tuning of tune, drifted: {second.name}\n" in plugin.run("verify", "tune", status=1).stdout
    plugin.run("verify", "tune", first.name)
    assert f"Drifted: {second.name}\n" in plugin.run("status", "tune").stdout
    assert f"Drifted: {second.name}\n" in plugin.run("why", "tune").stdout
    wait_for("the Node to show its drift", lambda: "drift" in plugin.data("node", "status", second.name)[0])

    rows = list(csv.DictReader(plugin.run("report", "tune", "-ocsv").stdout.splitlines()))
    assert column(rows, "checkOutput") == ["", "'=is it there?"]
    assert column(rows, "revision") == ["1", "1"] and column(rows, "inputs") == ["current"] * 2
    assert rows[0]["digest"] == plugin.data("status", "tune")["images"]["tuning"]["digest"]

    edited = nodewright("tune", {"tuning": package | {"env": env("new")}}, nodes=nodes)
    assert "2 nodes would not get the new env of tuning" in plugin.run(
        "plan", "-f-", input=json.dumps(edited)).stdout
    rollout.edit("tuning", env=env("new"))
    rollout.wait_for_condition("Outdated")
    assert "Aborted" in plugin.run("reapply", "tune", input="n\n").stdout
    assert "1 node would have work" in plugin.run("reapply", "tune", second.name, "-y").stdout
    plugin.run("status", "tune", "--wait")

    assert [node.read("/tuned") for node in nodes] == ["old\n", "new\n"]
    assert column(plugin.data("report"), "inputs") == ["outdated", "current"]

    first.stop_agent()
    silent, _ = plugin.data("verify", "tune", "--timeout=3s", status=2)
    assert silent["check"] == "not checked" and "no answer in time" in silent["checkMessage"]

    rollout.patch({"metadata": {"annotations": {PREFIX + "pause": "true"}}})
    assert "tune is paused" in plugin.run("verify", "tune", status=2).stderr
