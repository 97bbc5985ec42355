"""Taking over from NVIDIA's operator: its state, its plugin's edits, and the Skyhook kind."""

import json

import yaml

from harness import PREFIX, nodewright, policy, status, upstream, wait_for
from harness.fleet import ROLLOUT_TIMEOUT
from harness.reboots import (AFTER_REBOOT, BEFORE_REBOOT, REBOOT, assert_installed_with_one_reboot,
                             reboot_package)
from harness.upstream import Inheritance
from nodelab import kube, layout

STEPS = {"apply": "", "config": "", "post-interrupt": ""}
CONFIG = ["config", "config-check"]
FINISHED = ("post-interrupt", "complete")
CONFIGURED = ("config", "complete")
OWED = {"interruptPending": True}
STOPPED = {"currentBatch": 2, "failedNodes": 1, "lastBatchSize": 1, "lastBatchFailed": True,
           "consecutiveFailures": 1, "shouldStop": True}
LEGACY = status.PREFIXES["Skyhook"]
NOTE_ID = 'echo "$SKYHOOK_RESOURCE_ID" >/var/lib/lab/resource-id'


def wait_for_adoption(rollout, nodes):
    for node in nodes:
        wait_for(f"{node} to report its progress in {rollout.name}",
                 lambda: node.report().get("resources", []),
                 lambda seen: any(item["name"] == rollout.name and item.get("entries")
                                  for item in seen))


def wait_for_node_status(node, resource, value, kind="NodeWright"):
    wait_for(f"{node} to read {value} for {resource}", lambda: node.status(resource, kind),
             lambda seen: seen == value, ROLLOUT_TIMEOUT)


def inherit_a_stopped_rollout(fleet, position):
    """The first node is cordoned and reads erroring. The others have not begun."""
    first, *others = fleet.nodes
    fleet.coordinator.stop()
    fleet.api.create(policy("careful", initialBatch=1, batchThreshold=100, failureThreshold=1))
    rollout = Inheritance(fleet, "tune", reboot_package(fleet), deploymentPolicy="careful")
    rollout.leave_node(first, "erroring", cordoned=True, tuning=position)
    for node in others:
        rollout.leave_node(node, "waiting")
    rollout.leave_status("unknown", STOPPED)
    return rollout


def test_a_rollout_that_a_reboot_had_stopped_finishes_with_no_edit(fleet):
    stuck, *others = fleet.nodes
    stuck.stop_agent()
    stuck.sh("rm -rf /var/lib/nodewright")
    rollout = inherit_a_stopped_rollout(fleet, ("interrupt", "complete"))

    fleet.coordinator.start()
    rollout.wait_to_say(stuck.name, "agent")
    stuck.start_agent()

    assert rollout.wait_until_taken_over()["completeNodes"] == "3/3"
    assert stuck.modes_by_boot() == [AFTER_REBOOT]
    assert not stuck.is_cordoned() and not status.annotation(stuck.get(), "cordon_tune")
    wait_for_node_status(stuck, "tune", "complete")
    assert status.label(stuck.get(), "status_tune") == "complete"
    for node in others:
        assert_installed_with_one_reboot(node)
    assert fleet.history.most_cordoned_at_once() == 1
    assert not rollout.batch_state().get("shouldStop")


def test_a_package_that_really_failed_stays_failed_until_a_reset(fleet):
    failed, *others = fleet.nodes
    rollout = inherit_a_stopped_rollout(fleet, ("config", "erroring", {"restarts": 4, **OWED}))

    fleet.coordinator.start()

    rollout.wait_to_say("RolloutStopped", failed.name, "tuning")
    rollout.wait_for_status("erroring")
    wait_for_adoption(rollout, [failed])
    fleet.coordinator.stop()
    fleet.coordinator.start()
    failed.configure_agent()
    assert rollout.batch_state()["shouldStop"]
    assert failed.is_cordoned() and failed.status("tune") == "erroring"
    assert failed.node_state("tune")["tuning|1.0.0"]["restarts"] == 4
    assert [node.runs() for node in fleet.nodes] == [[], [], []]
    assert fleet.history.ever_cordoned() == {failed.name}

    rollout.retry()

    rollout.wait_until_taken_over()
    assert failed.modes_by_boot() == [CONFIG, AFTER_REBOOT] and not failed.is_cordoned()
    for node in others:
        assert_installed_with_one_reboot(node)


def test_a_finished_fleet_is_adopted_untouched_and_a_reimaged_host_is_fresh(fleet):
    def inherit(name, kind, keys):
        packages = {
            f"{name}-reboot": fleet.package(f"{name}-reboot", STEPS, interrupt=REBOOT),
            f"{name}-edited": fleet.package(f"{name}-edited", STEPS, interrupt=REBOOT,
                                            configMap={"motd": "edited"})}
        rollout = Inheritance(fleet, name, packages, kind)
        for node in fleet.nodes:
            rollout.leave_node(node, "complete", kind=keys,
                               **{f"{name}-reboot": FINISHED, f"{name}-edited": CONFIGURED})
        rollout.leave_status("complete", configUpdates={f"{name}-edited": ["motd"]})
        return rollout

    fleet.coordinator.stop()
    rollouts = [inherit("present", "NodeWright", keys="NodeWright"),
                inherit("legacy", "Skyhook", keys="Skyhook"),
                inherit("renamed", "NodeWright", keys="Skyhook")]
    states = {rollout: rollout.nodes[fleet.nodes[0]][1] for rollout in rollouts}

    fleet.coordinator.start()

    for rollout in rollouts:
        wait_for_adoption(rollout, fleet.nodes)
        assert rollout.wait_until_taken_over()["completeNodes"] == "3/3"
        for node in fleet.nodes:
            wait_for_node_status(node, rollout.name, "complete", rollout.kind)
            assert node.node_state(rollout.name, rollout.kind) == states[rollout]
    assert [(node.runs(), node.boot_count()) for node in fleet.nodes] == [([], 1)] * 3
    assert fleet.history.ever_cordoned() == set()

    *kept, fresh = fleet.nodes
    fresh.reimage()

    for rollout in rollouts:
        for package in rollout.packages:
            fresh.wait_for_step("post-interrupt-check", package)
            assert fresh.modes_run(package) == BEFORE_REBOOT + AFTER_REBOOT
    for rollout in rollouts:
        rollout.wait_until_complete()
    assert fresh.boot_count() == 1 + len(rollouts)
    assert [node.runs() for node in kept] == [[], []]
    assert fleet.history.ever_cordoned() == {fresh.name}


def test_config_changes_that_were_held_back_or_half_done_are_carried_out(fleet):
    held, halfway, owing = fleet.nodes
    fleet.coordinator.stop()
    steps = STEPS | {"config": 'cat "$SKYHOOK_DIR"/configmaps/* >/var/lib/lab/config'}
    packages = {"tuning": fleet.package(
        "tuning", steps, "v1.0.0-RC1", interrupt=REBOOT,
        configMap={"grub": "grub-2 ", "motd": "motd-2 ", "sysctl": "sysctl-2"},
        configInterrupts={"grub": REBOOT, "sysctl": {"type": "noop"}})}

    # The spec is ahead of the ConfigMap in one key. The reboot for "grub" has been had.
    edited = Inheritance(fleet, "edited", packages, nodes=[held], applied={
        "tuning": packages["tuning"]["configMap"] | {"sysctl": "sysctl-1"}})
    edited.leave_node(held, "complete", tuning=FINISHED)
    edited.leave_status("complete", configUpdates={"tuning": ["grub"]})

    begun = Inheritance(fleet, "begun", packages, nodes=[halfway])
    begun.leave_node(halfway, "in_progress", cordoned=True, tuning=("config", "in_progress"))
    begun.leave_status("in_progress", configUpdates={"tuning": ["grub"]})

    # A key that costs no interrupt changed while the install's own reboot was still owed.
    overtaken = Inheritance(fleet, "overtaken", packages, nodes=[owing])
    overtaken.leave_node(owing, "in_progress", cordoned=True, tuning=(*CONFIGURED, OWED))
    overtaken.leave_status("in_progress", configUpdates={"tuning": ["motd"]})

    fleet.coordinator.start()

    held.wait_for_step("post-interrupt-check")
    for rollout in (edited, begun, overtaken):
        rollout.wait_until_taken_over()
    assert held.modes_by_boot() == [CONFIG + AFTER_REBOOT]
    assert held.read("/var/lib/lab/config") == "grub-2 motd-2 sysctl-2"
    assert halfway.modes_by_boot() == [CONFIG, AFTER_REBOOT]
    assert owing.modes_by_boot() == [[], AFTER_REBOOT]
    assert not any(node.is_cordoned() for node in fleet.nodes)


def test_markers_on_the_host_say_whether_an_inherited_reboot_has_happened(fleet):
    booted, marked, unbooted = fleet.nodes
    fleet.coordinator.stop()
    rollout = Inheritance(fleet, "tune", {
        "kernel": fleet.package("kernel", STEPS, interrupt=REBOOT),
        "sysctl": fleet.package("sysctl", STEPS, interrupt={"type": "noop"})})
    for node, state in zip(fleet.nodes, ("in_progress", "erroring", "in_progress")):
        rollout.leave_node(node, state, cordoned=True, kernel=("interrupt", state, OWED),
                           sysctl=("interrupt", "skipped", OWED))
    rollout.leave_status("in_progress")
    pending, complete = (rollout.marker("kernel", f"node_restart_0.{end}")
                         for end in ("pending", "complete"))
    booted.write(pending, "boot-id:0b0e5a53-7a39-4f5e-9d0e-3d1c7f6a2b11\n", 0o600)
    marked.write(complete, "2026-01-02T03:04:05Z\n", 0o600)
    unbooted.write(pending, f"boot-id:{unbooted.boot_id()}\n", 0o600)

    fleet.coordinator.start()

    rollout.wait_until_taken_over()
    for package in rollout.packages:
        assert [node.modes_by_boot(package) for node in fleet.nodes] == [
            [AFTER_REBOOT], [AFTER_REBOOT], [[], AFTER_REBOOT]]
    for node in fleet.nodes:
        assert node.exists(complete) and not node.exists(pending)
        assert not node.is_cordoned()


def test_work_that_was_left_in_mid_air_is_resumed_where_it_stood(fleet):
    restarting, forgotten, upgrading = fleet.nodes
    fleet.coordinator.stop()

    # Restarting the first service would fail, so only its marker gets the node past it.
    services = {"type": "service", "services": ["absent", "systemd-journald"]}
    restart = Inheritance(fleet, "restart", nodes=[restarting], packages={
        "logging": fleet.package("logging", STEPS, interrupt=services)})
    restart.leave_node(restarting, "in_progress", cordoned=True,
                       logging=("interrupt", "in_progress", OWED))
    for command in (0, 1):
        restarting.write(restart.marker("logging", f"service_restart_{command}.complete"))
    journald = restarting.sh("systemctl show --value -pMainPID systemd-journald")

    # This package waits for an interrupt that no other package is going to run.
    merge = Inheritance(fleet, "merge", nodes=[forgotten], packages={
        "kernel": fleet.package("kernel", STEPS, interrupt=REBOOT),
        "sysctl": fleet.package("sysctl", STEPS, interrupt={"type": "noop"})})
    merge.leave_node(forgotten, "in_progress", cordoned=True, kernel=FINISHED,
                     sysctl=("interrupt", "skipped", OWED))

    upgrade = Inheritance(fleet, "upgrade", nodes=[upgrading], packages={
        "driver": fleet.package("driver", STEPS | {"upgrade": NOTE_ID}, "2.0.0")})
    upgrade.leave_node(upgrading, "waiting")
    entries = upgrade.entry("driver", "upgrade", "in_progress")
    entries["driver|1.0.0"] = entries["driver|2.0.0"] | {
        "version": "1.0.0", "stage": "config", "state": "complete"}
    write_state(upgrading, "upgrade", entries)

    for rollout in (restart, merge, upgrade):
        rollout.leave_status("in_progress")
    fleet.coordinator.start()

    for rollout in (restart, merge, upgrade):
        rollout.wait_until_taken_over()
    assert restarting.modes_by_boot() == [AFTER_REBOOT]
    assert restarting.sh("systemctl show --value -pMainPID systemd-journald") != journald
    assert forgotten.modes_by_boot() == forgotten.modes_by_boot("sysctl") == [AFTER_REBOOT]
    assert upgrading.modes_run() == ["upgrade", "upgrade-check", *CONFIG]
    assert upgrading.read("/var/lib/lab/resource-id").strip() == upgrade.resource_id("driver")
    assert not any(node.is_cordoned() for node in fleet.nodes)


def test_nothing_starts_while_the_previous_operator_may_still_be_at_work(fleet):
    busy, *others = fleet.nodes
    fleet.coordinator.stop()
    packages = {"tuning": fleet.package("tuning", STEPS, interrupt={"type": "noop"})}
    rollout = Inheritance(fleet, "tune", packages, interruptionBudget={"percent": 100})
    rollout.leave_node(busy, "in_progress", cordoned=True, tuning=("apply", "in_progress", OWED))
    for node in others:
        rollout.leave_node(node, "waiting")
    rollout.leave_status("in_progress")
    fleet.run_pod("tune-tuning-apply", busy, **upstream.stage_pod("tune", "tuning-1.0.0"))
    fleet.api.create(upstream.lease(seconds=3600))

    fleet.coordinator.start()
    rollout.wait_to_say(upstream.LEASE)

    # The operator goes on working, and it is its last word that must be adopted.
    rollout.leave_node(busy, "in_progress", cordoned=True, tuning=("config", "in_progress", OWED))
    with upstream.webhook(fleet.api, "nodewright-validating-webhook"):
        # A killed operator does not give its Lease up: it just stops renewing it.
        fleet.api.patch("Lease", upstream.LEASE, upstream.lease(seconds=1), layout.NAMESPACE)
        rollout.wait_to_say("nodewright-validating-webhook")
        rollout.wait_until(lambda seen: upstream.LEASE not in json.dumps(seen["conditions"]))
        assert [node.runs() for node in fleet.nodes] == [[], [], []]
        assert fleet.history.ever_cordoned() == {busy.name}

    for node in others:
        wait_for_node_status(node, "tune", "complete")
    rollout.wait_to_say(busy.name, "tune-tuning-apply")
    assert busy.runs() == []

    fleet.api.patch("Pod", "tune-tuning-apply", {"status": {"phase": "Succeeded"}},
                    layout.NAMESPACE, "status")

    rollout.wait_until_taken_over()
    assert busy.modes_run() == CONFIG + AFTER_REBOOT and not busy.is_cordoned()


def test_a_pod_that_keeps_failing_is_gone_before_its_stage_runs_here(fleet, node):
    fleet.coordinator.stop()
    rollout = Inheritance(fleet, "tune", reboot_package(fleet), kind="Skyhook")
    rollout.leave_node(node, "erroring", cordoned=True, tuning=("config", "erroring", {"restarts": 9}))
    rollout.leave_status("erroring")
    pod = rollout.leave_pod(node, "tuning", upstream.CRASH_LOOPING)
    fleet.api.patch("Pod", pod, {"metadata": {"finalizers": ["lab.nodewright.test/slow"]}}, layout.NAMESPACE)

    fleet.coordinator.start()

    wait_for("the pod to be deleted", lambda: fleet.api.get("Pod", pod, layout.NAMESPACE),
             lambda body: "deletionTimestamp" in body["metadata"])
    rollout.wait_to_say(node.name, pod)
    assert not node.report().get("resources")

    fleet.api.patch("Pod", pod, {"metadata": {"finalizers": None}}, layout.NAMESPACE)
    wait_for_adoption(rollout, [node])
    rollout.wait_for_status("erroring")
    rollout.retry()
    rollout.wait_until_taken_over()
    assert node.modes_by_boot() == [CONFIG, AFTER_REBOOT]


def write_state(node, resource, entries):
    node.patch({"metadata": {"annotations": {
        f"{PREFIX}nodeState_{resource}": upstream.state_text(entries)}}})


def test_runbooks_and_the_previous_plugin_work_by_editing_node_keys(fleet):
    node, broken, bystander = fleet.nodes
    broken.set_flag("broken")
    broken.configure_agent(JOB_BACKOFF_LIMIT=0)
    packages = reboot_package(fleet) | {
        "motd": fleet.package("motd", {"apply": "", "config": "! flag broken"})}
    rollout = fleet.roll_out("tune", packages, nodes=[node, broken])
    wait_for_node_status(node, "tune", "complete")
    wait_for_node_status(broken, "tune", "erroring")

    def expect_modes(host, package, modes):
        wait_for(f"{package} to run {modes}", lambda: host.modes_run(package),
                 lambda seen: seen == modes, ROLLOUT_TIMEOUT)
        wait_for(f"{host} to be idle", lambda: host.report().get("finished"))
        wait_for_node_status(host, "tune", "complete")

    # status_ is only output.
    key = f"{PREFIX}status_tune"
    for host, forged, true in ((node, "erroring", "complete"), (broken, "complete", "erroring")):
        host.patch({"metadata": {"annotations": {key: forged}, "labels": {key: forged}}})
        wait_for_node_status(host, "tune", true)
        assert status.label(host.get(), "status_tune") == true

    # update-state, to wave a failed package through.
    state = broken.node_state("tune")
    write_state(broken, "tune", state | {"motd|1.0.0": state["motd|1.0.0"] | {"state": "complete"}})
    expect_modes(broken, "motd", BEFORE_REBOOT[:3])
    rollout.wait_for_status("complete")
    assert not broken.is_cordoned()

    # package rerun --stage config, while no coordinator is looking.
    fleet.coordinator.stop()
    state = node.node_state("tune")
    write_state(node, "tune", state | {"motd|1.0.0": state["motd|1.0.0"] | {"state": "in_progress"}})
    fleet.coordinator.start()
    expect_modes(node, "motd", BEFORE_REBOOT + CONFIG)

    # package rerun
    write_state(node, "tune", {"tuning|1.0.0": state["tuning|1.0.0"]})
    expect_modes(node, "motd", BEFORE_REBOOT + CONFIG + BEFORE_REBOOT)
    assert node.modes_by_boot("tuning") == [BEFORE_REBOOT, AFTER_REBOOT]

    # reset
    broken.clear_flag("broken")
    for host in (node, broken):
        host.patch({"metadata": {"labels": {key: None}, "annotations": {
            f"{PREFIX}{name}_tune": None for name in ("nodeState", "status", "drainStart", "version")}}})
    fleet.api.patch("NodeWright", "tune", subresource="status", patch={"status": {
        "configUpdates": None, "nodePriority": None, "nodeOrderOffset": None}})
    rollout.retry()
    for host in (node, broken):
        expect_modes(host, "tuning", (BEFORE_REBOOT + AFTER_REBOOT) * 2)
        assert host.boot_count() == 3 and not host.is_cordoned()
    rollout.wait_for_status("complete")
    assert bystander.runs() == []

    # A deletion forced by removing the finalizer, on a node that has its reboot ahead.
    bystander.set_flag("hold")
    forced = fleet.roll_out("forced", nodes=[bystander], packages={
        "kernel": fleet.package("kernel", {"config": "wait_while hold"}, interrupt=REBOOT)})
    bystander.wait_for_step("config")
    fleet.coordinator.stop()
    forced.patch({"metadata": {"finalizers": None}})
    forced.delete()
    bystander.clear_flag("hold")
    fleet.coordinator.start()
    wait_for("the cordon to be lifted", lambda: not bystander.is_cordoned())
    assert bystander.boot_count() == 1


def test_a_skyhook_rolls_out_under_its_own_keys_until_a_nodewright_replaces_it(fleet):
    slow, *others = fleet.nodes
    slow.set_flag("hold")
    packages = reboot_package(fleet, {"config": f"{NOTE_ID}; wait_while hold", "uninstall": ""},
                              uninstall={"enabled": True}, configMap={"motd": "old"})
    tagged = {"tuning": packages["tuning"] | {"image": packages["tuning"]["image"] + ":latest"}}
    # A Skyhook goes by the policy of its own group, and this one would let one node go at a time.
    fleet.api.create(policy("pace", initialBatch=1))
    fleet.api.create(policy("pace", kind="Skyhook", initialBatch=3))
    skyhook = fleet.roll_out("tune", tagged, kind="Skyhook", deploymentPolicy="pace")

    skyhook.wait_until(lambda seen: seen.get("completeNodes") == "2/3")
    for node in others:
        assert_installed_with_one_reboot(node)
    assert slow.is_cordoned() and status.annotation(slow.get(), "cordon_tune", "Skyhook") == "true"
    assert slow.runs()[-1].mode == "config" and not slow.runs()[-1].end
    assert skyhook.get()["metadata"]["finalizers"] == [f"{LEGACY}skyhook"]
    assert skyhook.condition(f"{LEGACY}Ready")["status"] == "False"
    wait_for_node_status(others[0], "tune", "complete", "Skyhook")
    body = others[0].get()
    assert status.label(body, "status_tune", "Skyhook") == "complete"
    assert status.condition(body, f"{LEGACY}tune/NotReady")["status"] == "False"
    assert status.node_state(body, "tune", "Skyhook")["tuning|1.0.0"]["image"] == packages["tuning"]["image"]
    assert [key for key in body["metadata"]["annotations"]
            if key.startswith(PREFIX) and key.endswith("_tune")] == []

    # The replacement comes while a node is cordoned and in the middle of a step.
    successor = fleet.roll_out("tune", packages, deploymentPolicy="pace")
    skyhook.wait_to_say("NodeWright", "tune")
    successor.wait_until(lambda seen: seen.get("completeNodes") == "2/3")
    uid = skyhook.get()["metadata"]["uid"]
    skyhook.delete()
    wait_for("the Skyhook to go", lambda: not fleet.api.find("Skyhook", "tune"))
    assert slow.is_cordoned()
    slow.clear_flag("hold")

    successor.wait_until_complete()
    for node in fleet.nodes:
        assert_installed_with_one_reboot(node)
        wait_for_node_status(node, "tune", "complete")
    assert status.annotation(slow.get(), "cordon_tune", "Skyhook") is None

    fleet.coordinator.stop()
    fleet.coordinator.start()
    successor.edit("tuning", configMap={"motd": "new"})
    successor.wait_until_complete()
    for node in fleet.nodes:
        assert node.modes_by_boot() == [BEFORE_REBOOT, AFTER_REBOOT + CONFIG]
        assert node.read("/var/lib/lab/resource-id").strip() == f"tune-{uid}-2_tuning_1.0.0"


def test_a_mirrored_skyhook_leaves_its_copy_the_progress_and_the_uid(fleet):
    """The previous operator acted on the copy alone, so the Skyhook's own keys are stale."""
    node = fleet.nodes[0]
    fleet.coordinator.stop()
    packages = reboot_package(fleet, {"post-interrupt": NOTE_ID})
    skyhook = Inheritance(fleet, "tune", packages, "Skyhook", nodes=[node])
    skyhook.leave_node(node, "in_progress", tuning=("apply", "in_progress", OWED))
    skyhook.leave_status("in_progress")
    copy = Inheritance(fleet, "tune", packages, nodes=[node])
    copy.patch({"metadata": {"annotations": {f"{PREFIX}mirrored-from": "tune"}}})
    copy.leave_node(node, "in_progress", cordoned=True, tuning=("interrupt", "in_progress", OWED))
    copy.leave_status("in_progress")
    node.write(copy.marker("tuning", "node_restart_0.complete"))

    fleet.coordinator.start()

    copy.wait_until_taken_over()
    assert node.modes_by_boot() == [AFTER_REBOOT] and not node.is_cordoned()
    assert node.read("/var/lib/lab/resource-id").strip() == copy.resource_id("tuning")
    skyhook.wait_to_say("NodeWright", "tune")


EVERY_FIELD = yaml.safe_load("""
    podNonInterruptLabels: {matchLabels: {job: training}}
    interruptionBudget: {percent: 34}
    deploymentPolicyOptions: {resetBatchStateOnCompletion: false}
    priority: 7
    sequencing: all
    serial: true
    runtimeRequired: true
    autoTaintNewNodes: true
    runtimeRequiredCordonAfter: true
    drainConfig: {disableEviction: true, deleteEmptyDirData: false, force: false,
                  ignoreDaemonSets: false, timeout: 1h30m0s, gracePeriod: 45s}
    additionalTolerations:
    - {key: gpu, operator: Equal, value: a100, effect: NoExecute, tolerationSeconds: 60}
    packages:
      base: {name: base, version: "1.2", image: registry.example.com/base,
             uninstall: {enabled: false, apply: false}}
      tuning:
        name: tuning
        version: v1.0.0
        image: registry.example.com:5000/tuning
        containerSHA: sha256:0000000000000000000000000000000000000000000000000000000000000000
        interrupt: {type: service, services: [tuned]}
        dependsOn: {base: "1.2"}
        configMap: {grub.conf: quiet}
        configInterrupts: {"*.conf": {type: reboot}}
        env:
        - {name: PLAIN, value: text}
        - {name: TOKEN, valueFrom: {secretKeyRef: {name: tokens, key: tuning, optional: true}}}
        stageTimeout: 20m0s
        gracefulShutdown: 1m0s
        uninstall: {enabled: true, apply: false}
        agentImageOverride: registry.example.com/agent:v7
        resources: {cpuRequest: 500m, cpuLimit: "2", memoryRequest: 256Mi, memoryLimit: 1Gi}
""")


def test_the_crds_apply_over_the_previous_ones_and_keep_what_is_stored(fleet):
    def keeps_unknown_fields(kind):
        body = nodewright("probe", {}, kind=kind, unknown="kept")
        return "unknown" in fleet.api.request("POST", kube.path_of(kind), body, dryRun="All")["spec"]

    fleet.coordinator.stop()
    rollouts = []
    try:
        fleet.kubectl("apply", "--server-side", "--force-conflicts", "--field-manager=helm", "-f-",
                      input=yaml.safe_dump_all(map(upstream.crd, status.PREFIXES)))
        for kind in status.PREFIXES:
            wait_for(f"the other schema of {kind}", lambda: keeps_unknown_fields(kind))
            rollout = Inheritance(fleet, kind.lower(), kind=kind, **EVERY_FIELD)
            for node in fleet.nodes:
                rollout.leave_node(node, "complete", base=CONFIGURED, tuning=FINISHED)
            rollout.leave_status("complete", STOPPED, configUpdates={"tuning": ["grub.conf"]},
                                 nodeOrderOffset=3, packageList="base:1.2,tuning:v1.0.0")
            rollouts.append(rollout)
        before = [rollout.get() for rollout in rollouts]
    finally:
        fleet.apply_manifests()
    for kind in status.PREFIXES:
        wait_for(f"our schema of {kind}", lambda: not keeps_unknown_fields(kind))

    assert [rollout.get() for rollout in rollouts] == before

    fleet.coordinator.start()
    for rollout, old in zip(rollouts, before):
        wait_for_adoption(rollout, fleet.nodes)
        rollout.wait_until_taken_over()
        new = rollout.get()
        assert (new["spec"], new["metadata"]["generation"]) == (old["spec"], 1)
    assert [node.runs() for node in fleet.nodes] == [[], [], []]
    assert fleet.history.ever_cordoned() == set()
    assert not any(body["spec"].get("taints") for body in fleet.api.list("Node"))
