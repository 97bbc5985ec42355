"""A package's checks as evidence: before the work, at rest, and as the cause of a repair."""

import datetime
import time
from pathlib import Path

import yaml

from harness import status, wait_for
from harness.fleet import Rollout
from harness.manifests import maintenance_policy
from nodelab import layout

EXAMPLES = Path(__file__).parents[2] / "crds/examples"
REBOOT = {"type": "reboot"}


def closed_window():
    start = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(hours=2)
    return maintenance_policy(windows=[{"name": "later", "start": start.strftime("%H:%M"), "duration": "1h"}])


def result_of(node):
    resources = node.report().get("resources", [])
    checks = [check for resource in resources for check in resource.get("checks", [])]
    return checks[0] if checks else {}


def wait_for_verdict(node, verdict, text=""):
    return wait_for(f"{node.name} to find {verdict} {text}", lambda: result_of(node),
                    lambda seen: seen.get("verdict") == verdict and text in seen.get("message", ""), 60)


def test_a_host_that_is_right_needs_no_window_no_cordon_and_no_reboot(fleet):
    right, wrong, lacks_file = fleet.nodes
    for node in right, lacks_file:
        node.set_flag("tuned")
    for node in right, wrong:
        node.write("/etc/tuned.conf", "on\n")
    fleet.api.create(closed_window())
    tool = fleet.package("tool", {"apply": "", "post-interrupt-check": "flag tuned"},
                         files={"root_dir/etc/tuned.conf": "on\n"}, interrupt=REBOOT,
                         verify={"beforeWork": True})
    rollout = fleet.roll_out("demo", {"tool": tool}, interruptionBudget={"count": 1})

    wait_for("the right host", lambda: right.status("demo") == "complete", timeout=60)
    wait_for_verdict(wrong, "Failed", "post-interrupt-check.sh")
    wait_for_verdict(lacks_file, "Failed", "/etc/tuned.conf")
    rollout.wait_to_say("OutsideWindow")
    assert right.modes_run() == ["apply-check", "post-interrupt-check", "apply", "apply-check",
                                 "post-interrupt-check"]
    assert wrong.modes_run() == ["apply-check", "post-interrupt-check"]
    assert not lacks_file.exists("/etc/tuned.conf")
    assert not fleet.history.ever_cordoned()

    wrong.set_flag("tuned")
    fleet.api.delete("MaintenancePolicy", "default")
    rollout.wait_until_complete()
    assert [node.boot_count() for node in fleet.nodes] == [1, 1, 2]
    assert set(fleet.history.ever_cordoned()) == {lacks_file.name}


def test_a_package_of_scripts_with_no_script_for_a_check_proves_nothing(fleet, node):
    image = fleet.registry.push(EXAMPLES / "shell", "shell:1.0.0")
    rollout = fleet.roll_out("demo", {"tool": {
        "image": image, "version": "1.0.0", "interrupt": REBOOT, "configMap": {"apply.sh": "true"},
        "verify": {"beforeWork": True, "interval": "1h"}}})
    rollout.wait_until_complete()
    assert node.boot_count() == 2
    assert rollout.condition("Drifted")["reason"] == "NotCheckable"

    rollout.edit("tool", configMap={"apply.sh": "touch /etc/applied"})
    assert "kubectl nodewright reapply demo" in rollout.wait_for_condition("Outdated")["message"]
    assert not node.exists("/etc/applied")


def test_checks_at_rest_write_nothing_and_only_a_no_is_drift(fleet, node):
    fleet.api.create({"apiVersion": "v1", "kind": "Secret", "stringData": {"token": "hunter2"},
                      "metadata": {"name": "tool", "namespace": layout.NAMESPACE}})
    check = """
        [[ $TOKEN == hunter2 && -e $SKYHOOK_DIR/left-by-apply ]] || exit 9
        if flag floods; then yes; fi
        if flag floods-a-line; then tr '\\0' x </dev/zero; fi
        if flag hangs; then sleep 1000; fi
        if flag lacks-a-tool; then no-such-tool; exit; fi
        if flag reboots; then rm /var/lib/lab/flags/reboots; systemctl reboot; sleep 1000; fi
        if flag drifted; then echo "the token $TOKEN is wrong"; exit 3; fi"""
    tool = fleet.package(
        "tool", {"apply": "touch $SKYHOOK_DIR/left-by-apply", "apply-check": check},
        files={"root_dir/etc/tool.conf": "ours\n"}, stageTimeout="4s", verify={"interval": "1s"},
        env=[{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "tool", "key": "token"}}}])
    rollout = fleet.roll_out("demo", {"tool": tool})
    rollout.wait_until_complete()
    assert rollout.condition("Drifted")["status"] == "False"

    def stored():
        return node.sh("find /var/lib/skyhook/demo/flags /var/lib/skyhook/demo/history /var/log/skyhook "
                       "-printf '%p %T@\\n'")

    def writes():
        return [event for event in fleet.writes() if event["objectRef"]["resource"] != "leases"
                and "nodewright" in event["user"]["username"]]

    node.write("/etc/tool.conf", "theirs\n")
    node.wait_for_step("apply-check", count=len(node.runs("apply-check")) + 1)
    before = stored(), writes()
    node.wait_for_step("apply-check", count=len(node.runs("apply-check")) + 3)
    assert (stored(), writes()) == before
    assert node.read("/etc/tool.conf") == "theirs\n"

    for flag, text in [("floods", "was stopped after printing"), ("lacks-a-tool", "exited with 127"),
                       ("floods-a-line", "was stopped after printing"), ("hangs", "did not end within 4s")]:
        node.set_flag(flag)
        wait_for_verdict(node, "Error", text)
        node.clear_flag(flag)
    node.set_flag("reboots")
    wait_for("the boot", lambda: "cut short by a shutdown" in node.journal_text("-u", "nodewright-agent"),
             timeout=60)
    assert "has drifted" not in node.journal_text("-u", "nodewright-agent")
    assert not node.run("pgrep", "-x", "yes|sleep", check=False).stdout

    node.set_flag("drifted")
    assert rollout.wait_for_condition("Drifted")["message"] == (
        f"{node.name}: tool: step apply-check.sh of apply-check exited with 3.")
    assert "hunter2" not in result_of(node)["output"]
    wait_for("the Node's condition",
             lambda: status.condition(node.get(), "nodewright.nvidia.com/demo/Drifted"))
    assert "tool at 20" in node.sh("nodewright-agent status")
    assert rollout.status()["status"] == "complete"
    assert node.node_state("demo")["tool|1.0.0"].get("restarts", 0) == 0
    assert len(node.runs("apply")) == 1


def test_a_reapply_and_a_repair_run_steps_that_have_flags_and_a_useless_repair_fails(fleet, node):
    tool = fleet.package("tool", {"apply": {"script": "echo $LEVEL >/etc/level", "idempotence": False},
                                  "apply-check": "grep -qx $LEVEL /etc/level",
                                  "config": "if flag undoes; then rm /etc/level; fi"},
                         env=[{"name": "LEVEL", "value": "1"}], reapplyOn=["Env"],
                         verify={"interval": "1s", "onDrift": "Repair"})
    rollout = fleet.roll_out("demo", {"tool": tool})
    rollout.wait_until_complete()
    rollout.edit("tool", env=[{"name": "LEVEL", "value": "2"}])
    rollout.wait_until_complete()
    assert node.read("/etc/level") == "2\n"

    node.write("/etc/level", "0\n")
    node.wait_for_step("config", count=3)
    wait_for_verdict(node, "Passed")
    rollout.wait_until_complete()
    assert node.read("/etc/level") == "2\n"

    node.set_flag("undoes")
    node.remove("/etc/level")
    rollout.wait_to_say("the repair has not cured its drift")
    time.sleep(2)
    assert len(node.runs("apply")) == 4

    node.clear_flag("undoes")
    rollout.retry()
    rollout.wait_until_complete()
    assert not any(run.overlapped for run in node.runs())


def reboot_required(fleet):
    resource = yaml.safe_load((EXAMPLES / "reboot-required.yaml").read_text())
    package = resource["spec"]["packages"]["reboot-required"]
    package["image"] = fleet.registry.push(EXAMPLES / "reboot-required", "reboot-required:1.0.0")
    return resource, package


def test_the_example_reboots_a_host_that_asks_within_its_window_and_none_that_cannot_tell(fleet):
    asks, _, cannot_tell = fleet.nodes
    resource, package = reboot_required(fleet)
    package["verify"]["interval"] = "2s"
    fleet.api.create(closed_window())
    fleet.api.create(resource)
    rollout = Rollout(fleet.api, "reboot-required")
    rollout.wait_until_complete()

    cannot_tell.sh("sed -i '1s|.*|#!/bin/gone|' /var/lib/skyhook/reboot-required/*/skyhook_dir/*_check.sh")
    for node in asks, cannot_tell:
        node.run("touch", "/var/run/reboot-required")
    assert wait_for_verdict(asks, "Failed")["output"] == "A reboot is required."
    wait_for_verdict(cannot_tell, "Error", "/bin/gone")
    rollout.wait_to_say("OutsideWindow")
    assert not fleet.history.ever_cordoned()

    fleet.api.delete("MaintenancePolicy", "default")
    wait_for_verdict(asks, "Passed")
    rollout.wait_until_complete()
    assert [node.boot_count() for node in fleet.nodes] == [2, 1, 1]
    assert set(fleet.history.ever_cordoned()) == {asks.name}
    assert rollout.condition("Drifted")["reason"] == "CheckError"


def test_the_example_reboots_no_host_for_a_wrong_sentinel_or_for_its_correction(fleet, node):
    resource, package = reboot_required(fleet)
    package["env"] = [{"name": "SENTINEL", "value": "/typo/reboot-needed"}]
    fleet.api.create(resource)
    rollout = Rollout(fleet.api, "reboot-required")
    rollout.wait_to_say("NodesFailed", "exited with 126")

    for sentinel in "/run/reboot-needed", "/run/reboot-wanted":
        rollout.edit("reboot-required", env=[{"name": "SENTINEL", "value": sentinel}])
        rollout.wait_until_complete()
        assert not rollout.condition("Outdated")
    assert node.boot_count() == 1
    assert not fleet.history.ever_cordoned()
