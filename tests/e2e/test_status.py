"""What users and their tools read: status fields, conditions, the keys on a Node, and events."""

import datetime
import json
import re

from harness import PREFIX, nodewright, policy, status, upstream, wait_for
from harness.admission import node_updates_refused
from harness.fleet import ROLLOUT_TIMEOUT
from harness.reboots import BEFORE_REBOOT
from harness.upstream import Inheritance

STEPS = {"apply": "", "config": "", "post-interrupt": ""}
NOOP = {"type": "noop"}


def brief(condition):
    return condition and (condition["status"], condition["reason"], condition["message"])


def wait_for_ready(rollout, reason, message):
    """Returns the status in which Ready says this."""
    expected = (str(reason == "NodesConverged"), reason, message)
    return rollout.wait_until(
        lambda seen: brief(status.condition({"status": seen}, "Ready")) == expected)


def wait_until_lifted(rollout, type):
    wait_for(f"{type} to go", lambda: rollout.condition(type), lambda seen: not seen)


def wait_for_keys(node, resource, value):
    """Returns the Node once its annotation and its label have the status."""
    key = f"status_{resource}"
    return wait_for(f"{node} to read {value}", node.get, lambda body: (
        status.annotation(body, key), status.label(body, key)) == (value, value), ROLLOUT_TIMEOUT)


def node_conditions(body, resource):
    return [brief(status.condition(body, f"{PREFIX}{resource}/{type}"))
            for type in ("NotReady", "Erroring")]


def wait_for_event(fleet, subject, type, reason, action, *phrases):
    """`subject` is a node or a rollout."""
    def events():
        return [(event["type"], event["reason"], event.get("action"), event.get("note", ""))
                for event in fleet.api.list("events.k8s.io/v1/Event")
                if event["regarding"].get("name") == subject.name]

    wait_for(f"the event {action} on {subject.name}, with {phrases}", events, lambda seen: any(
        event[:3] == (type, reason, action) and all(phrase in event[3] for phrase in phrases)
        for event in seen), interval=0.2)


def is_recent(timestamp):
    age = datetime.datetime.now(datetime.timezone.utc) - datetime.datetime.fromisoformat(timestamp)
    return -1 < age.total_seconds() < 300


def test_every_field_and_key_follows_a_rollout_to_its_end(fleet):
    for node in fleet.nodes:
        node.set_flag("hold")
    packages = {"tuning": fleet.package("tuning", STEPS | {"config": "wait_while hold"}, "1.2.3",
                                        interrupt=NOOP, configMap={"motd": "old", "ntp": "pool"}),
                "base": fleet.package("base", {"apply": ""}, "v2.0.0")}
    base = {"name": "base", "version": "v2.0.0", "image": packages["base"]["image"],
            "stage": "config", "state": "complete"}
    tuning = {"name": "tuning", "version": "1.2.3", "image": packages["tuning"]["image"],
              "stage": "post-interrupt", "state": "complete"}
    finished = {"base|v2.0.0": base, "tuning|1.2.3": tuning}
    held = finished | {"tuning|1.2.3": tuning | {"stage": "config", "state": "in_progress",
                                                 "interruptPending": True}}
    rollout = fleet.roll_out("tune", packages, interruptionBudget={"count": 1})

    def next_to_start(nodes):
        return wait_for("a node to start", lambda: [node for node in nodes if node.runs()])[0]

    done = next_to_start(fleet.nodes)
    done.clear_flag("hold")
    busy = next_to_start(set(fleet.nodes) - {done})
    [last] = set(fleet.nodes) - {done, busy}

    rollout.wait_until(lambda seen: seen.get("nodeState", {}).get(busy.name) == held)
    seen = wait_for_ready(rollout, "Progressing",
                          f"1/3 nodes complete ({done}), 1 in progress ({busy}), 1 waiting ({last})")
    expected = {"status": "in_progress", "observedGeneration": 1, "completeNodes": "1/3",
                "nodesInProgress": 1, "packageList": "base:v2.0.0,tuning:1.2.3", "nodeOrderOffset": 1,
                "installedPackages": ["base|v2.0.0", "tuning|1.2.3"],
                "nodeStatus": {done.name: "complete", busy.name: "in_progress", last.name: "waiting"},
                "nodeBootIds": {node.name: node.boot_id() for node in fleet.nodes}}
    assert {field: seen.get(field) for field in expected} == expected
    assert seen["nodeState"][done.name] == finished and not seen["nodeState"].get(last.name)
    assert list(seen["nodePriority"]) == [busy.name] and is_recent(seen["nodePriority"][busy.name])
    expected = {"matched": 3, "ceiling": 1, "inProgress": 1, "completed": 1, "progressPercent": 33}
    assert expected.items() <= seen["compartmentStatuses"]["__default__"].items()
    assert {"currentBatch": 2, "completedNodes": 1, "lastBatchSize": 1}.items() <= \
        rollout.batch_state().items()

    conditions = {condition["type"]: condition for condition in seen["conditions"]}
    for type, truth in {"Ready": "False", "TaintNotTolerable": "False", "NodesIgnored": "False",
                        "ApplyPackage": "True"}.items():
        assert conditions[type]["status"] == truth
        assert brief(conditions[PREFIX + type]) == brief(conditions[type])
    assert brief(conditions[f"{PREFIX}Transition"])[:2] == ("False", "in_progress")
    for condition in conditions.values():
        assert condition["observedGeneration"] == 1 and is_recent(condition["lastTransitionTime"])

    body = wait_for("the Node to follow", busy.get, lambda body: status.annotation(
        body, "nodeState_tune") == upstream.state_text(held))
    assert status.annotation(body, "cordon_tune") == "true" and status.annotation(body, "version_tune")
    assert (status.label(body, "status"), status.label(body, "bootstrapped")) == ("in_progress", None)
    not_erroring = ("False", "Not Erroring", "Package Erroring or Unknown for tune")
    assert node_conditions(body, "tune") == [("True", "Incomplete", "NodeWright tune Ready"), not_erroring]
    assert status.label(wait_for_keys(last, "tune", "waiting"), "status") == "waiting"
    metadata = rollout.get()["metadata"]
    assert metadata["finalizers"] == [f"{PREFIX}nodewright"]
    assert metadata["annotations"][f"{PREFIX}version"] == status.annotation(body, "version_tune")

    busy.clear_flag("hold")
    last.clear_flag("hold")

    seen = wait_for_ready(rollout, "NodesConverged", "3/3 nodes complete (node-1, node-2, node-3)")
    assert (seen["status"], seen["nodesInProgress"], seen["nodeOrderOffset"]) == ("complete", 0, 3)
    assert not seen.get("nodePriority")
    assert brief(rollout.condition(f"{PREFIX}Transition")) == (
        "True", "complete", "Transitioned [in_progress] -> [complete]")
    body = wait_for_keys(last, "tune", "complete")
    assert status.annotation(body, "nodeState_tune") == upstream.state_text(finished)
    assert node_conditions(body, "tune") == [("False", "Complete", "NodeWright tune Ready"), not_erroring]
    assert (status.label(body, "status"), status.label(body, "bootstrapped")) == ("complete", "true")
    bootstrapped_at = status.annotation(body, "bootstrappedAt")
    assert is_recent(bootstrapped_at) and status.annotation(body, "cordon_tune") is None
    wait_for_event(fleet, last, "Normal", "State", "MarkComplete", "NodeWright [tune] complete.")
    wait_for_event(fleet, rollout, "Normal", "State", "Transition",
                   "NodeWright transitioned [in_progress] -> [complete]")
    header, row = fleet.kubectl("get", "nodewrights").stdout.splitlines()
    assert re.split(r"\s{2,}", header) == ["NAME", "STATUS", "PRIORITY", "AGE", "NODES IN-PROGRESS",
                                           "COMPLETE NODES", "PACKAGES", "POLICY", "FAILED NODES"]
    assert re.fullmatch(r"tune +complete +200 +\w+ +0 +3/3 +base:v2.0.0,tuning:1.2.3 *", row)

    rollout.edit("tuning", configMap={"motd": "new"})
    assert rollout.wait_until_complete()["configUpdates"] == {"tuning": ["motd"]}

    rollout.patch({"spec": {"nodeSelectors": nodewright("", {}, [done])["spec"]["nodeSelectors"]}})
    seen = rollout.wait_until_complete()
    for field in ("nodeStatus", "nodeState", "nodeBootIds"):
        assert list(seen[field]) == [done.name]
    body = wait_for("the status label to go", last.get, lambda body: not status.label(body, "status"))
    assert status.label(body, "bootstrapped") == "true"
    assert status.annotation(body, "bootstrappedAt") == bootstrapped_at


def test_an_old_ready_never_stands_for_a_new_spec(fleet):
    def kubectl_wait(timeout):
        return fleet.kubectl("wait", "--for=condition=Ready", "nodewright/tune",
                             f"--timeout={timeout}", check=False).returncode == 0

    node = fleet.nodes[0]
    steps = {"config": 'wait_while hold; cp "$SKYHOOK_DIR/configmaps/motd" /etc/motd'}
    rollout = fleet.roll_out("tune", {"motd": fleet.package("motd", steps, configMap={"motd": "1"})},
                             nodes=[node])
    assert kubectl_wait("60s") and node.read("/etc/motd") == "1"

    rollout.edit("motd", configMap={"motd": "2"})
    assert kubectl_wait("60s") and node.read("/etc/motd") == "2"

    fleet.coordinator.stop()
    node.set_flag("hold")
    rollout.edit("motd", configMap={"motd": "3"})
    assert not kubectl_wait("0s") and rollout.status()["observedGeneration"] == 2
    fleet.coordinator.start()
    node.wait_for_step("config", count=3)
    rollout.wait_until(lambda seen: seen["observedGeneration"] == 3)
    statuses = [body["status"] for body in fleet.history.nodewrights.versions("tune")]
    for seen in statuses:
        assert all(condition["observedGeneration"] == seen["observedGeneration"]
                   for condition in seen.get("conditions", []))
        if seen["observedGeneration"] == 3:
            assert seen["status"] != "complete"
            assert status.condition({"status": seen}, "Ready")["status"] == "False"
    node.clear_flag("hold")
    assert kubectl_wait("60s") and node.read("/etc/motd") == "3"

    # This edit causes no work, so nothing but the edit itself can prompt a new status.
    rollout.edit("motd", env=[{"name": "UNUSED", "value": "1"}])
    assert kubectl_wait("60s") and rollout.status()["observedGeneration"] == 4
    assert len(node.runs("config")) == 3


def test_what_admission_cannot_refuse_is_a_condition_and_holds_up_only_itself(fleet):
    shared, mended, spare = fleet.nodes
    tool = fleet.package("tool", {"apply": ""})

    def depending_on(name):
        return tool | {"dependsOn": {name: "1.0.0"}}

    cycle = fleet.roll_out("cycle", {"one": depending_on("two"), "two": depending_on("three"),
                                     "three": depending_on("one"), "free": tool}, nodes=[shared])
    keys = fleet.roll_out("keys", {"tool": tool | {"configMap": {"../motd": "text"}}}, nodes=[mended])
    orphan = fleet.roll_out("orphan", {"tool": tool}, nodes=[mended], deploymentPolicy="absent",
                            priority=100)
    # One sound resource comes before a bad one on the same node, and one after all, on another.
    sound = {"sound": fleet.package("sound", {"apply": ""})}
    for rollout in (fleet.roll_out("early", sound, nodes=[shared], priority=1),
                    fleet.roll_out("late", sound, nodes=[spare], priority=900)):
        rollout.wait_until_complete()

    _, reason, message = brief(cycle.wait_for_condition("DependencyGraphInvalid"))
    assert reason == "InvalidDependencies"
    assert all(word in message for word in ("dependsOn", "one", "two", "three")) and "free" not in message
    keys.wait_to_say("tool", "configMap", "../motd")
    missing = brief(orphan.wait_for_condition("DeploymentPolicyNotFound"))
    assert missing[1] == "DeploymentPolicyNotFound" and "absent" in missing[2]
    assert brief(orphan.condition(f"{PREFIX}DeploymentPolicyNotFound")) == missing
    assert (orphan.status()["status"], orphan.condition("Ready")["reason"]) == ("blocked", "Blocked")
    wait_for_keys(mended, "orphan", "unknown")
    for rollout in (cycle, keys, orphan):
        assert (rollout.condition("Ready")["status"], rollout.status()["observedGeneration"]) == ("False", 1)
    assert [node.runs(package="tool") for node in fleet.nodes] == [[], [], []]

    cycle.edit("three", dependsOn=None)
    keys.edit("tool", configMap={"../motd": None, "motd": "text"})
    fleet.api.create(policy("absent"))

    for rollout in (cycle, keys, orphan):
        seen = rollout.wait_until_complete()
        assert {condition["type"].removeprefix(PREFIX) for condition in seen["conditions"]
                if condition["status"] == "True"} == {"Ready", "Transition", "ApplyPackage"}
    assert [len(node.runs("apply", "tool")) for node in fleet.nodes] == [4, 2, 0]


def test_node_state_that_does_not_parse_is_kept_and_reported_and_costs_no_progress(fleet):
    inherited, edited, sound = fleet.nodes
    key = f"{PREFIX}nodeState_tune"
    fleet.coordinator.stop()
    rollout = Inheritance(fleet, "tune", {"tuning": fleet.package("tuning", STEPS)})
    good = upstream.state_text(rollout.entry("tuning", "config", "complete"))
    inherited.patch({"metadata": {"annotations": {key: good[:-9]}}})

    fleet.coordinator.start()

    for node in (edited, sound):
        wait_for_keys(node, "tune", "complete")
    _, reason, message = brief(rollout.wait_for_condition("NodeStateMalformed"))
    assert reason == "ParseError" and inherited.name in message and sound.name not in message
    assert rollout.condition("Ready")["status"] == "False"
    assert inherited.runs() == [] and inherited.get()["metadata"]["annotations"][key] == good[:-9]

    edited.patch({"metadata": {"annotations": {key: good.replace('"config"', '"confg"')}}})
    rollout.wait_to_say("ParseError", inherited.name, edited.name)

    for node in (inherited, edited):
        node.patch({"metadata": {"annotations": {key: good}}})
    wait_until_lifted(rollout, "NodeStateMalformed")
    rollout.wait_until_complete()
    assert [node.modes_run() for node in fleet.nodes] == [[], BEFORE_REBOOT, BEFORE_REBOOT]


def test_each_kind_of_failure_shows_on_the_node_on_the_resource_and_as_an_event(fleet):
    stepping, restarting, pulling = fleet.nodes
    stepping.configure_agent(JOB_BACKOFF_LIMIT=1)
    restarting.configure_agent(JOB_BACKOFF_LIMIT=0)
    stepping.set_flag("hold")
    step = fleet.roll_out("step", nodes=[stepping], packages={
        "tuning": fleet.package("tuning", {"apply": "first_run || wait_while hold; exit 7"})})
    restart = fleet.roll_out("restart", nodes=[restarting], packages={
        "daemon": fleet.package("daemon", STEPS, interrupt={"type": "service", "services": ["absent"]})})
    pull = fleet.roll_out("pull", nodes=[pulling], packages={
        "driver": fleet.package("driver", STEPS) | {"version": "9.9.9"}})

    # An attempt has failed, and another is under way.
    body = wait_for("a failed attempt", stepping.get, lambda body: status.node_state(body, "step").get(
        "tuning|1.0.0", {}).get("restarts") == 1)
    assert status.node_state(body, "step")["tuning|1.0.0"]["state"] == "erroring"
    assert status.annotation(body, "status_step") == "in_progress"
    assert node_conditions(body, "step")[1] == (
        "True", "Package(s) Erroring or Unknown", "Package Erroring or Unknown for step")
    stepping.clear_flag("hold")

    seen = wait_for_ready(step, "Erroring", "0/1 nodes complete, 1 erroring (node-1)")
    assert (seen["status"], seen["nodesInProgress"]) == ("erroring", 1)
    assert seen["nodeState"]["node-1"]["tuning|1.0.0"]["restarts"] == 2
    assert seen["compartmentStatuses"]["__default__"]["inProgress"] == 0
    assert status.label(wait_for_keys(stepping, "step", "erroring"), "status") == "erroring"
    step.wait_to_say("node-1", "tuning", "apply.sh", "7")
    wait_for_event(fleet, stepping, "Normal", "State", "JobFailed", "[tuning:1.0.0]")

    wait_for_event(fleet, restarting, "Warning", "Interrupt", "RestartLimitExceeded",
                   "[daemon:1.0.0]", "[nodewright:restart]")
    wait_for_event(fleet, restart, "Warning", "Interrupt", "RestartLimitExceeded",
                   "[daemon:1.0.0]", "[node-2]")

    _, reason, message = brief(pull.wait_for_condition("ImagePullFailed"))
    assert reason == "ImagePullFailed" and "driver:9.9.9" in message and "node-3" in message
    wait_for_event(fleet, pull, "Warning", "Apply", "ImagePullFailed", "driver:9.9.9")
    pull.edit("driver", version="1.0.0")
    pull.wait_until_complete()
    assert pull.condition("ImagePullFailed") is None


def test_an_uninstall_and_a_deletion_say_what_they_wait_for(fleet):
    node = fleet.nodes[0]
    node.configure_agent(JOB_BACKOFF_LIMIT=0)
    steps = {"apply": "", "uninstall": "wait_while hold; ! flag broken"}
    rollout = fleet.roll_out("tune", nodes=[node], packages={
        name: fleet.package(name, steps, uninstall={"enabled": True}) for name in ("base", "tool")})
    rollout.wait_until_complete()
    node.set_flag("hold")
    node.set_flag("broken")

    rollout.edit("base", uninstall={"apply": True})
    assert rollout.wait_for_condition("UninstallInProgress")["reason"] == "UninstallInProgress"
    assert rollout.condition("UninstallFailed") is None
    node.clear_flag("hold")
    assert rollout.wait_for_condition("UninstallFailed")["reason"] == "UninstallPodFailing"
    rollout.wait_for_status("erroring")
    node.clear_flag("broken")
    rollout.retry()
    assert rollout.wait_for_status("complete")["installedPackages"] == ["tool|1.0.0"]
    assert rollout.condition("UninstallInProgress") is rollout.condition("UninstallFailed") is None

    rollout.edit("extra", **fleet.package("extra", STEPS, dependsOn={"base": "1.0.0"}))
    _, reason, message = brief(rollout.wait_for_condition("Blocked"))
    assert reason == "DependencyUninstalled" and "extra" in message and "base" in message

    rollout.patch({"metadata": {"annotations": {f"{PREFIX}disable": "true"}}})
    wait_for_ready(rollout, "Disabled", "0/1 nodes complete, 1 disabled (node-1)")
    assert status.label(wait_for_keys(node, "tune", "disabled"), "status") is None
    rollout.delete()
    assert rollout.wait_for_condition("DeletionBlocked")["reason"] == "DisabledWithPendingUninstall"
    wait_for_event(fleet, rollout, "Warning", "DeletionBlocked", "BlockDelete")

    rollout.patch({"metadata": {"annotations": {f"{PREFIX}disable": None, f"{PREFIX}pause": "true"}}})
    rollout.wait_to_say("PausedWithPendingUninstall")
    wait_for_ready(rollout, "Paused", "0/1 nodes complete, 1 paused (node-1)")
    assert status.label(wait_for_keys(node, "tune", "paused"), "status") == "paused"

    state = status.annotation(node.get(), "nodeState_tune")
    node.patch({"metadata": {"annotations": {f"{PREFIX}nodeState_tune": "["}}})
    rollout.wait_for_condition("NodeStateMalformed")
    rollout.patch({"metadata": {"annotations": {f"{PREFIX}pause": None}}})
    rollout.wait_to_say("MalformedNodeState")
    assert node.runs("uninstall", "tool") == []

    node.patch({"metadata": {"annotations": {f"{PREFIX}nodeState_tune": state}}})
    wait_for("the resource to go", lambda: not fleet.api.find("NodeWright", "tune"))
    assert len(node.runs("uninstall", "tool")) == 1
    body = node.get()
    keys = [*body["metadata"]["labels"], *body["metadata"]["annotations"],
            *(condition["type"] for condition in body["status"]["conditions"])]
    assert [key for key in keys if "tune" in key] == []


def test_nodes_that_cannot_go_on_are_named_with_the_cause(fleet):
    protected, stuck, ignored = fleet.nodes
    fleet.run_pod("training", protected, labels={"job": "training"})
    fleet.run_pod("loose", stuck, bare=True)
    ignored.label({f"{PREFIX}ignore": "true"})
    rollout = fleet.roll_out("tune", {"tuning": fleet.package("tuning", STEPS, interrupt=NOOP)},
                             podNonInterruptLabels={"matchLabels": {"job": "training"}},
                             drainConfig={"timeout": "2s"}, interruptionBudget={"percent": 100})

    _, reason, message = brief(rollout.wait_for_condition("DrainBlocked"))
    assert reason == "UnmanagedPod"
    assert re.fullmatch(r"1/3 nodes blocked draining \(node-2\); default/loose on node-2: [^;]+", message)
    body = wait_for("the blocker on the Node", stuck.get,
                    lambda body: status.annotation(body, "drainBlocked_tune"))
    [blocker] = json.loads(status.annotation(body, "drainBlocked_tune"))
    assert {"namespace": "default", "name": "loose", "reason": "UnmanagedPod"}.items() <= blocker.items()
    started = status.annotation(body, "drainStart_tune")
    assert is_recent(started) and "." in started

    _, reason, message = brief(rollout.wait_for_condition("Blocked"))
    assert reason == "NonInterruptPodsRunning" and "node-1" in message
    _, reason, message = brief(rollout.wait_for_condition("NodesIgnored"))
    assert reason == "NodesIgnored" and "node-3" in message
    wait_for_ready(rollout, "Progressing", "0/3 nodes complete, 1 in progress (node-1), "
                   "1 blocked (node-3), 1 erroring (node-2)")
    wait_for_event(fleet, protected, "Warning", "Drain", "NonInterruptPodsRunning", "training")
    wait_for_event(fleet, rollout, "Warning", "Drain", "NonInterruptPodsRunning", "[node-1]")
    wait_for_event(fleet, stuck, "Warning", "Drain", "DrainTimeout", "[nodewright:tune]")
    wait_for_event(fleet, rollout, "Warning", "Drain", "DrainTimeout", "[node-2]")

    ignored.patch({"metadata": {"labels": {f"{PREFIX}ignore": None}},
                   "spec": {"taints": [{"key": "repair", "effect": "NoSchedule"}]}})
    fleet.api.delete("Pod", None, "default")

    seen = wait_for_ready(rollout, "Blocked", "2/3 nodes complete (node-1, node-2), 1 blocked (node-3)")
    conditions = {condition["type"]: brief(condition) for condition in seen["conditions"]}
    assert seen["status"] == "blocked" and not {"Blocked", "DrainBlocked"} & set(conditions)
    assert conditions["NodesIgnored"][0] == "False"
    assert conditions["TaintNotTolerable"][:2] == ("True", "TaintNotTolerable")
    assert "node-3" in conditions["TaintNotTolerable"][2]
    body = wait_for_keys(stuck, "tune", "complete")
    assert status.annotation(body, "drainStart_tune") is status.annotation(body, "drainBlocked_tune") is None

    for number in range(10):
        fleet.api.create({"apiVersion": "v1", "kind": "Node",
                          "metadata": {"name": f"spare-{number}", "labels": {f"{PREFIX}ignore": "true"}}})
    wait_for_ready(rollout, "Blocked", "2/13 nodes complete (node-1, node-2), "
                   "11 blocked (list truncated; see controller logs). "
                   "For each node, run: kubectl nodewright why tune")


def taints_refused(fleet, node):
    return node_updates_refused(fleet.api, node, "no-taints", "!has(object.spec.taints)", "no taints here",
                                probe={"spec": {"taints": [{"key": "probe", "effect": "NoSchedule"}]}})


def test_a_new_node_that_cannot_be_tainted_is_left_alone_with_a_warning(fleet):
    node = fleet.nodes[0]
    with taints_refused(fleet, node):
        rollout = fleet.roll_out("tune", {"tuning": fleet.package("tuning", STEPS)}, nodes=[node],
                                 runtimeRequired=True, autoTaintNewNodes=True,
                                 runtimeRequiredCordonAfter=True)
        wait_for_event(fleet, node, "Warning", "AutoTaint", "TaintFailed", "no taints here")
        assert node.runs() == [] and node.status("tune") is None

    rollout.wait_until_complete()
    body = wait_for("the lasting cordon", node.get, status.is_cordoned)
    assert status.annotation(body, "autoTaint_nodewright.nvidia.com") == "true"
    assert status.annotation(body, "runtimeRequiredCordon") == "true"
