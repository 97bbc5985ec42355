"""What a published package relies on: its files, environment, flags, history, logs and markers."""

import base64
import json
import re
import subprocess
from pathlib import Path

import yaml

from harness import manifests, wait_for
from harness.fleet import Rollout
from harness.packages import write_package
from nodelab import layout, registry

EXAMPLES = Path(__file__).parents[2] / "crds/examples"
STATE = "/var/lib/skyhook/demo"
LOGS = "/var/log/skyhook/demo"
TIME = r"\d{4}-\d\d-\d\d-\d{6}\.\d{9}"
SECRET = "hunter2-first-line\nhunter2-second-line"
TOKEN = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "tool", "key": "token"}}}


def create_secret(fleet):
    fleet.api.create({"apiVersion": "v1", "kind": "Secret", "stringData": {"token": SECRET},
                      "metadata": {"name": "tool", "namespace": layout.NAMESPACE}})


def step(path, *arguments, **fields):
    return {"name": "step", "path": path, "arguments": list(arguments), "returncodes": [0],
            "on_host": True, "idempotence": True, "upgrade_step": False, **fields}


def config(modes, version="9.9.9", expected=()):
    """The package's own name and version are not those that the resource gives it."""
    return json.dumps({"schema_version": "v1", "package_name": "inner_name",
                       "package_version": version, "expected_config_files": list(expected),
                       "modes": modes})


def scripts(**bodies):
    return {f"skyhook_dir/{name}.sh": f"#!/bin/bash\n{body}\n" for name, body in bodies.items()}


def copy_path(rollout, key="tool", version="1.0.0"):
    metadata = rollout.get()["metadata"]
    return f"{STATE}/{key}-{version}-{metadata['uid']}-{metadata['generation']}"


def resource_id(rollout, key="tool", version="1.0.0"):
    metadata = rollout.get()["metadata"]
    return f"demo-{metadata['uid']}-{metadata['generation']}_{key}_{version}"


def start_service(node, name, *settings):
    node.write(f"/etc/systemd/system/{name}.service",
               "\n".join(["[Service]", "Type=exec", "ExecStart=/bin/sleep inf", *settings, ""]))
    node.sh(f"systemctl daemon-reload && systemctl start {name}")


def stage_messages(node, **fields):
    return [entry["MESSAGE"]
            for entry in node.journal(SYSLOG_IDENTIFIER="nodewright-stage", **fields)]


PROBE = r"""
mkdir -p /root/seen /mnt/private /mnt/shared
cat /proc/$$/environ >/root/seen/environ
printf '%s\0' "$0" "$@" >/root/seen/argv
ls /proc/self/fd >/root/seen/fds
env --list-signal-handling true 2>/root/seen/signals
read -r _ _ _ _ group _ </proc/$$/stat
echo "$PWD $(umask) $(readlink /proc/$$/fd/0) $((group == $$)) $(ulimit -Sn) $(ulimit -Hn)" \
    >/root/seen/process
mount -t tmpfs none /mnt/private
nsenter -t 1 -m mount -t tmpfs none /mnt/shared
sleep 987 >/dev/null 2>&1 &
echo $! >/root/seen/child
echo changed >/etc/tool/tool.conf
printf '[Service]\nLimitNOFILE=555:777\n' >>/etc/systemd/system/containerd.service
systemctl daemon-reload
systemctl restart containerd
echo out; echo err >&2; echo "token: $TOKEN"; echo $TOKEN
exit 3
"""


def test_a_step_finds_the_host_as_the_contract_says(fleet, node):
    node.label({"rack": "r7"})
    start_service(node, "containerd", "LimitNOFILE=333:444")
    fleet.api.create({"apiVersion": "v1", "kind": "ConfigMap", "data": {"site": "north"},
                      "metadata": {"name": "tool", "namespace": layout.NAMESPACE}})
    node.set_flag("hold")
    package = fleet.package("tool", {"apply-check": "ulimit -Sn >/root/limit; wait_while hold"}, files={
        "config.json": config({
            "apply": [step("probe.sh", "a b", "$HOME", "env:WHERE", "env:EMPTY", returncodes=[3],
                           env={"WHERE": "step", "STEP_ROOT": "lost"})],
            "apply-check": [step("apply-check.sh")]}, expected=["profile"]),
        "root_dir/etc/tool/tool.conf": "shipped\n", **scripts(probe=PROBE),
    }, configMap={"profile": "no line end"}, interrupt={"type": "noop"}, resources={
        "cpuRequest": "1", "cpuLimit": "1", "memoryRequest": "1Gi", "memoryLimit": "1Gi",
    }, env=[
        {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        {"name": "WHERE", "value": "$(NODE) via $(KUBERNETES_SERVICE_HOST)"},
        TOKEN,
        {"name": "SITE", "valueFrom": {"configMapKeyRef": {"name": "tool", "key": "site"}}},
        {"name": "MEMORY",
         "valueFrom": {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}},
        {"name": "EMPTY", "value": ""},
        {"name": "COPY_RESOLV", "value": "lost"}])
    rollout = fleet.roll_out("demo", {"tool": package}, nodes=[node])
    copy = copy_path(rollout)

    rollout.wait_to_say(node.name, "Secret", "tool")
    assert "Secret" in node.wait_for_wait("ValueUnavailable")
    assert fleet.history.ever_cordoned() == set()
    create_secret(fleet)

    node.wait_for_step("apply-check")
    properties = node.sh("systemctl show 'nodewright-stage-*'")
    assert "KillMode=mixed" in properties and "hunter2" not in properties
    node.clear_flag("hold")
    rollout.wait_until_complete()

    env = dict(item.split("=", 1) for item in node.read("/root/seen/environ").split("\0")[:-1])
    api_host = env["KUBERNETES_SERVICE_HOST"]
    assert env["KUBERNETES_SERVICE_PORT"] == "443"
    assert {name: value for name, value in env.items() if not name.startswith("KUBERNETES_")} == {
        "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root",
        "HOSTNAME": node.sh("uname -n"), "NODE": node.name, "WHERE": "step", "TOKEN": SECRET,
        "SITE": "north", "MEMORY": "1024",
        "EMPTY": "", "SKYHOOK_RESOURCE_ID": resource_id(rollout), "SKYHOOK_ROOT_DIR": STATE,
        "SKYHOOK_LOG_DIR": LOGS, "SKYHOOK_NODE_ORDER": "0", "COPY_RESOLV": "false",
        "SKYHOOK_DIR": copy, "STEP_ROOT": f"{copy}/skyhook_dir"}
    assert node.read("/root/seen/argv").split("\0")[:-1] == [
        f"{copy}/skyhook_dir/probe.sh", "a b", "$HOME", f"{node.name} via {api_host}", ""]
    assert node.read("/root/seen/process") == f"{copy} 0022 /dev/null 1 333 444\n"
    assert node.read("/root/limit") == "555\n"
    assert node.read("/root/seen/fds").split() == ["0", "1", "2", "3"]  # The last is that of `ls`.
    assert node.read("/root/seen/signals") == ""
    assert node.sh("findmnt -rn -o TARGET | grep ^/mnt/") == "/mnt/shared"
    assert not node.exists("/proc/" + node.read("/root/seen/child").strip())

    assert node.read("/etc/tool/tool.conf") == "shipped\n"
    assert node.read(f"{copy}/configmaps/profile") == "no line end"
    assert json.loads(node.read(f"{copy}/node-metadata/labels.json"))["rack"] == "r7"
    assert json.loads(node.read(f"{copy}/node-metadata/packages.json"))["packages"] == {
        "tool": {"name": "tool", "version": "1.0.0", "image": package["image"],
                 "interrupt": {"type": "noop"}}}
    assert node.sh(f"ls {STATE}/interrupts/flags/{resource_id(rollout)}") == "no_op.complete"
    assert node.read(f"{STATE}/flags/check_results") == "apply-check.sh False"
    assert node.sh(f"cd {STATE}/flags; stat -c %a:%s START apply-check_ALL_CHECKED").split() == [
        "600:0", "600:0"]

    log = node.sh(f"ls {LOGS}/inner_name/9.9.9/probe.sh-*")
    assert re.fullmatch(f".*/probe.sh-{TIME}.log", log) and node.sh(f"stat -c %a {log}") == "600"
    assert node.read(log).startswith(f"out\nerr\ntoken: {SECRET}\n")
    assert stage_messages(node, NODEWRIGHT_NAME="demo", NODEWRIGHT_PACKAGE="tool",
                          NODEWRIGHT_STAGE="apply", NODEWRIGHT_ATTEMPT="1",
                          NODEWRIGHT_STEP="probe.sh")[1:] == ["out", "err", "token: ***", "*** ***"]
    assert "hunter2" not in node.journal_text("--output=export")
    assert node.sh("grep -rls hunter2 /var/lib/nodewright /var/lib/skyhook /run/nodewright "
                   "/run/systemd/transient || true") == ""


def test_flags_and_history_follow_a_package_from_install_to_uninstall(fleet, node):

    def push(version, inner):
        return fleet.package("tool", {}, version, uninstall={"enabled": True}, files={
            "config.json": config({
                "apply": [step("say.sh", "inherited", idempotence=False),
                          step("say.sh", "once", idempotence=False),
                          step("say.sh", "once", idempotence=False), step("say.sh", "once")],
                "upgrade": [step("say.sh", upgrade_step=True)],
                "uninstall": [step("say.sh", "uninstall")],
                **{f"{mode}-check": [step("pass.sh")] for mode in ("apply", "upgrade", "uninstall")}
            }, inner), "root_dir/etc/tool.conf": "",
            **scripts(say='echo "$* [$PREVIOUS_VERSION $CURRENT_VERSION]" >>/root/said', **{"pass": ""})})

    def flag(inner, argument):
        encoded = base64.b64encode(f"{[argument]}_[0]".encode()).decode()
        return f"{STATE}/flags/inner_name/{inner}/say.sh_{encoded}"

    def history():
        stored = json.loads(node.read(f"{STATE}/history/inner_name.json"))
        assert stored["current-version"] == stored["history"][0]["version"]
        return [entry["version"] for entry in stored["history"]]

    # As upstream's older agent leaves them.
    node.write(flag("5.0.0", "inherited"), "last_run: 2025-01-02T03:04:05.678\nstep_always_runs: False")
    node.write(f"{STATE}/history/inner_name.json", json.dumps({
        "current-version": "4.0.0",
        "history": [{"version": "4.0.0", "time": "2025-01-02T03:04:05.678+00:00"}]}))
    rollout = fleet.roll_out("demo", {"tool": push("1.0.0", "5.0.0")}, nodes=[node])
    rollout.wait_until_complete()
    assert node.read("/root/said").splitlines() == ["once [ ]", "once [ ]"]
    assert re.fullmatch(r"last_run: \S+Z\nstep_always_runs: true", node.read(flag("5.0.0", "once")))

    rollout.edit("tool", **push("2.0.0", "6.0.0"))
    rollout.wait_until_complete()
    assert node.read("/root/said").splitlines()[2:] == ["5.0.0 6.0.0 [5.0.0 6.0.0]"]
    assert history() == ["6.0.0", "5.0.0", "4.0.0"]

    node.remove("/etc/tool.conf")
    rollout.edit("tool", uninstall={"apply": True})
    wait_for("the uninstall", history, lambda seen: seen[:2] == ["uninstalled", "6.0.0"])
    assert node.sh(f"ls {STATE}/flags/inner_name/6.0.0") == ""
    assert node.exists(flag("5.0.0", "once")) and not node.exists("/etc/tool.conf")


def test_each_way_that_a_step_fails_is_named(fleet, node):
    node.configure_agent(RETRY_DELAY="10ms")
    create_secret(fleet)
    checks = [step("leak.sh"), step("pass.sh", returncodes=[2]), step("signal.sh", returncodes=[137]),
              step("linger.sh"), step("alien.sh"), step("pass.sh")]
    package = fleet.package("tool", {}, files={
        "config.json": config({"apply": [step("pass.sh")], "apply-check": checks}),
        "skyhook_dir/alien.sh": "#!/usr/bin/cobol -x\n",
        **scripts(leak='echo "no luck with $TOKEN"; exit 7', signal="kill -9 $$",
                  linger="[[ -e /root/lingered ]] && exit 1; touch /root/lingered; sleep 987 &",
                  **{"pass": ""}),
    }, env=[TOKEN])
    unset = fleet.package("unset", {"config": {"script": "", "arguments": ["env:NOWHERE"]}})
    rollout = fleet.roll_out("demo", {"tool": package, "unset": unset}, nodes=[node])

    rollout.wait_for_status("erroring")
    wait_for("the last attempt", lambda: node.node_state("demo")["tool|1.0.0"].get("restarts"),
             lambda restarts: restarts == 4)
    said = "\n".join(stage_messages(node, NODEWRIGHT_ATTEMPT="1"))
    for phrase in ["step leak.sh of apply-check exited with 7",
                   "step pass.sh of apply-check exited with 0, which is not among its returncodes",
                   "step signal.sh of apply-check was killed by signal 9",
                   "step linger.sh of apply-check exited with 0, but left a background process",
                   "its interpreter /usr/bin/cobol is not installed",
                   "step config.sh of config has the argument env:NOWHERE, but NOWHERE is not set"]:
        assert phrase in said
    assert node.runs(package="unset") == []
    assert node.read(f"{STATE}/flags/check_results").split("\n") == [
        "leak.sh True", "pass.sh True", "signal.sh True", "linger.sh True", "alien.sh True",
        "pass.sh False"]
    assert not node.exists(f"{STATE}/flags/apply-check_ALL_CHECKED")
    assert not node.exists(f"{STATE}/history/inner_name.json")
    assert len(node.sh(f"ls {LOGS}/inner_name/9.9.9/pass.sh-*").split()) == 5

    assert "no luck with ***" in json.dumps(node.report())
    assert "hunter2" not in json.dumps([node.report(), node.get(), rollout.get(),
                                        fleet.api.list("Event")])
    assert node.sh("grep -rls hunter2 /var/lib/nodewright || true") == ""


def test_a_full_log_disk_fails_the_step_and_turning_logs_off_gets_past_it(fleet, node):
    node.configure_agent(RETRY_DELAY="5m")  # Only the edit starts another attempt.
    node.sh("mkdir -p /var/log/skyhook && mount -t tmpfs -o size=64k none /var/log/skyhook")
    package = fleet.package("tool", {"apply": "head -c 200000 /dev/zero | tr '\\0' x"})
    rollout = fleet.roll_out("demo", {"tool": package}, nodes=[node])
    rollout.wait_to_say("apply.sh", "its output could not be saved", "No space left on device")

    node.sh(f"rm -r {LOGS}/tool")
    rollout.edit("tool", env=[{"name": "SKYHOOK_AGENT_WRITE_LOGS", "value": "false"}])
    rollout.wait_until_complete()
    assert node.sh("find /var/log/skyhook -type f") == ""


def test_each_stage_starts_from_the_images_files_and_modes(fleet, node, tmp_path):
    write_package(tmp_path, "tool", "1.0.0", {
        "apply": "rm -r skyhook_dir/rootfs; touch configmaps/added",
        "apply-check": "test ! -e skyhook_dir/rootfs",
        "config": "cd skyhook_dir/rootfs; stat -c '%a %u %N' . * >/root/seen"},
        files={"skyhook_dir/rootfs/shadow": "", "skyhook_dir/rootfs/su": "", ".git/HEAD": ""})
    rootfs = tmp_path / "skyhook_dir/rootfs"
    (rootfs / "sh").symlink_to("/bin/absent")
    for name, mode in {"shadow": 0, "su": 0o4755, ".": 0o555}.items():
        (rootfs / name).chmod(mode)

    rollout = fleet.roll_out("demo", {"tool": {
        "image": fleet.registry.push(tmp_path, "tool:1.0.0"), "version": "1.0.0",
        "configMap": {"key": ""}}}, nodes=[node])
    rollout.wait_until_complete()
    assert node.read("/root/seen").splitlines() == [
        "555 0 '.'", "777 0 'sh' -> '/bin/absent'", "0 0 'shadow'", "4755 0 'su'"]
    assert node.sh(f"cd {copy_path(rollout)}; LC_ALL=C ls -A . configmaps").split() == [
        ".:", "config.json", "configmaps", "node-metadata", "skyhook_dir",
        "configmaps:", "added", "key"]


def test_a_stop_lets_the_step_finish_within_its_grace_and_starts_no_other(fleet, node):
    node.set_flag("hold")
    package = fleet.package("tool", {"apply": "trap 'touch /root/signalled' TERM; wait_while hold"})
    rollout = fleet.roll_out("demo", {"tool": package | {"gracefulShutdown": "1m"}}, nodes=[node])
    node.wait_for_step("apply")

    node.stop_agent()
    unit = node.sh("systemctl show --value -pId 'nodewright-stage-*'")
    node.run("systemd-run", f"--property=Conflicts={unit}", "true")
    wait_for("the stop to begin", lambda: node.sh("systemctl show -pSubState 'nodewright-stage-*'"),
             lambda seen: seen == "SubState=stop-sigterm")
    node.clear_flag("hold")
    wait_for("the unit to end", lambda: not node.sh("systemctl show -pSubState 'nodewright-stage-*'"))
    assert [(run.mode, run.exit_code) for run in node.runs()] == [("apply", 0)]
    assert not node.exists("/root/signalled")

    node.start_agent()
    rollout.wait_until_complete()
    assert node.modes_run() == ["apply", "apply", "apply-check"]


def test_retries_edits_and_versions_leave_few_files_and_an_uninstall_needs_no_registry(fleet, node):
    interrupt = {"type": "service", "services": ["zebra", "aardvark"]}
    copies, markers = [], []

    def push(n):
        return fleet.package("tool", {
            "config": 'touch "$SKYHOOK_ROOT_DIR/ours"; ! flag broken',
            "uninstall": 'cp "$SKYHOOK_DIR/payload" /root/uninstalled',
        }, f"1.{n}.0", files={"payload": str(n) * 500_000}, uninstall={"enabled": True},
            interrupt=interrupt, configMap={"key": ""}, configInterrupts={"key": interrupt})

    def find(arguments):
        return node.sh(f"find {arguments} || true").split()

    for name in interrupt["services"]:
        start_service(node, name, f"ExecStopPost=/bin/sh -c 'echo {name} >>/root/stopped'")
    node.configure_agent(JOB_BACKOFF_LIMIT=5, RETRY_DELAY="10ms")
    node.set_flag("broken")
    rollout = fleet.roll_out("demo", {"tool": push(0)}, nodes=[node])
    node.wait_for_step("config", count=6)
    rollout.wait_for_status("erroring")
    assert len(find(f"{LOGS} -type f")) == 5

    node.clear_flag("broken")
    for edit in push(1), push(2), push(3), {"configMap": {"key": "edited"}}:
        version = rollout.edit("tool", **edit)["spec"]["packages"]["tool"]["version"]
        rollout.wait_until_complete()
        copies.append(copy_path(rollout, version=version))
        markers.append(f"{STATE}/interrupts/flags/{resource_id(rollout, version=version)}")

    assert node.read("/root/stopped").split() == ["zebra", "aardvark"] * 4
    assert node.sh(f"ls {markers[-1]}").split() == [f"service_restart_{n}.complete" for n in range(3)]
    logs = node.sh(f"ls {LOGS}/tool/1.3.0/interrupts").split()
    assert len(logs) == 2 and all(re.fullmatch(f"service_restart-{TIME}.log", log) for log in logs)

    wait_for("old copies to go", lambda: find(f"{STATE}/tool-* {STATE}/interrupts/flags/* -prune"),
             lambda found: set(found) == {*copies[-3:], *markers[-3:]})
    wait_for("old images to go", lambda: find("/var/lib/nodewright -name payload"),
             lambda found: len(found) == 1)
    assert len(find("/var/lib/nodewright -type f")) < 20
    assert int(node.sh(f"du -sbc {STATE} /var/lib/nodewright").split()[-2]) < 5 * 500_000
    assert node.exists(f"{STATE}/ours")

    fleet.registry.stop()
    rollout.edit("tool", uninstall={"apply": True})
    node.wait_for_step("uninstall-check")
    assert node.read("/root/uninstalled") == "3" * 500_000


def test_the_examples_install_and_uninstall(fleet):
    def roll_out(name, node):
        text = (EXAMPLES / f"{name}.yaml").read_text()
        *policies, resource = yaml.safe_load_all(text.replace("sleep 2", "sleep 0"))
        resource["spec"]["nodeSelectors"] = {"matchLabels": {"kubernetes.io/hostname": node.name}}
        for package in resource["spec"]["packages"].values():
            folder = package["image"].removeprefix("registry.example.com/")
            package["image"] = fleet.registry.push(EXAMPLES / folder, f"{folder}:1.0.0")
        for body in *policies, resource:
            fleet.api.create(body)
        return Rollout(fleet.api, resource["metadata"]["name"])

    names = sorted(path.stem for path in EXAMPLES.glob("*.yaml"))
    assert names == ["journald", "module-blocklist", "reboot", "reboot-required"]
    journald, blocklist, reboot = map(roll_out, names, fleet.nodes)
    written = [(journald, fleet.nodes[0], "/etc/systemd/journald.conf.d/60-cluster.conf", "4G"),
               (blocklist, fleet.nodes[1], "/etc/modprobe.d/module-blocklist.conf", "blacklist dccp")]

    for rollout, node, path, text in written:
        rollout.wait_until_complete()
        assert text in node.read(path)
        rollout.delete()
    for rollout, node, path, _ in written:
        wait_for(f"{rollout.name} to go", lambda: not fleet.api.find("NodeWright", rollout.name))
        assert not node.exists(path)

    reboot.wait_until_complete()
    assert "The host has booted since" in fleet.nodes[2].journal_text("NODEWRIGHT_PACKAGE=greeting")
    assert [node.boot_count() for node in fleet.nodes] == [1, 3, 2]


def validate(node, target):
    result = node.run("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                      "nodewright-agent", "validate", target, check=False)
    return result.returncode, result.stdout + result.stderr


def test_validate_lists_every_fault_of_a_folder_or_an_image_with_no_root(fleet, node):
    good = fleet.package("good", {"apply": ""})
    bad = fleet.package("bad", {}, files={
        "config.json": config({"apply": [step("dos.sh"), step("gone.sh", on_host=False)]}, "v1"),
        "skyhook_dir/dos.sh": "#!/bin/bash\r\ntrue\r\n"})
    node.write("/srv/image/skyhook-package/config.json", "\ufeff" + config(
        {"config": [step("a.sh")], "config-check": [step("a.sh")]}) + "\r\n")
    node.write("/srv/image/skyhook-package/skyhook_dir/a.sh", "#!/bin/sh\n")

    for target in ("/srv/image", "/srv/image/skyhook-package", f"{good['image']}:1.0.0"):
        status, output = validate(node, target)
        assert status == 0 and "is a valid package" in output, output

    status, output = validate(node, f"{bad['image']}:1.0.0")
    assert status == 1
    for fault in ["config.json: package_version:", "config.json: modes.apply[1].on_host:",
                  "config.json: modes.apply[1].path: skyhook_dir/gone.sh is missing",
                  "config.json: modes.apply-check:", "skyhook_dir/dos.sh has CRLF line ends"]:
        assert fault in output

    rollout = fleet.roll_out("demo", {"tool": bad}, nodes=[node])
    rollout.wait_to_say(node.name, "on_host: false is not supported")

    # A registry that accepts the connection and never answers.
    node.sh("systemd-run --quiet --unit=silent --socket-property=ListenStream=127.0.0.1:5999 "
            "--property=Type=exec sleep inf")
    assert node.run("timeout", "--signal=INT", "0.3", "nodewright-agent", "validate",
                    "127.0.0.1:5999/tool:1.0.0", check=False).returncode == 124
    assert node.sh("find /var/tmp -name 'nodewright-*'") == ""


def one_file_package(script="#!/bin/sh\ntouch /tmp/ran\n"):
    """The shape of NVIDIA's `shellscript`."""
    modes = [mode + suffix for mode in ("apply", "config", "uninstall") for suffix in ("", "-check")]
    return {"config.json": config({mode: [step("run.sh", mode)] for mode in modes}, expected=["key"]),
            "skyhook_dir/run.sh": script}


def test_validate_checks_a_manifest_and_each_package_against_it(fleet, node, tmp_path):
    tool = fleet.package("vetted", {}, files=one_file_package())
    good = tool | {"configMap": {"key": ""}, "env": [TOKEN]}
    others = [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tool"}},
              {"apiVersion": "nodewright.nvidia.com/v1alpha1", "kind": "MaintenancePolicy",
               "metadata": {"name": "default"}, "spec": {}}]

    def validate_packages(**packages):
        node.write("/srv/m.yaml", yaml.safe_dump_all([*others, manifests.nodewright("demo", packages)]))
        status, output = validate(node, "/srv/m.yaml")
        return status, output.splitlines()

    assert validate_packages(tool=good) == (0, ["/srv/m.yaml is a valid manifest."])

    status, lines = validate_packages(bare=tool, typo=good | {"evn": []}, gone=good | {"version": "2.0.0"})
    assert status == 1
    for start, line in zip(["fault: NodeWright demo: spec.packages.typo.evn: there is no such field",
                            "fault: NodeWright demo, package bare: config.json: expected_config_files:",
                            "unchecked: NodeWright demo, package gone: pulling",
                            "/srv/m.yaml is not a valid manifest."], lines, strict=True):
        assert line.startswith(start)

    status, lines = validate_packages(tool=good, gone=good | {"version": "2.0.0"})
    assert status == 1
    assert lines[-1] == "/srv/m.yaml is not known to be valid: 1 of 2 packages could not be pulled."

    def push(architecture, folder):
        layer = registry.package_layer(tmp_path, folder)
        platform = {"os": "linux", "architecture": architecture}
        return {"platform": platform} | fleet.registry.push_manifest("vetted", architecture, {
            "schemaVersion": 2, "mediaType": f"{registry.OCI}.manifest.v1+json",
            "config": fleet.registry.push_blob("vetted", f"{registry.OCI}.config.v1+json",
                                               json.dumps(platform).encode()),
            "layers": [fleet.registry.push_blob("vetted", f"{registry.OCI}.layer.v1.tar", layer)]})

    def validate_index(*images):
        fleet.registry.push_manifest("vetted", "3.0.0", {
            "schemaVersion": 2, "mediaType": f"{registry.OCI}.index.v1+json", "manifests": images})
        return validate_packages(tool=good | {"version": "3.0.0"})

    # The nodes may have another architecture, but its image must not stand in for a broken one.
    write_package(tmp_path, "tool", "3.0.0", {}, one_file_package())
    foreign = push("s390x", "skyhook-package")
    status, lines = validate_index(foreign)
    assert status == 0 and "only on nodes of another architecture" in lines[0], lines
    status, lines = validate_index(foreign, push(registry.ARCHITECTURE, "elsewhere"))
    assert status == 1 and lines[0].startswith("fault: NodeWright demo, package tool: pulling"), lines

    assert node.sh("find /tmp /var/tmp -name 'nodewright-*' -o -name ran") == ""


def test_validate_checks_each_image_of_a_layout(node, tmp_path):
    def add(tag, architecture, files):
        write_package(tmp_path / tag, "tool", tag, {}, files)
        subprocess.run(f"umoci new --image built:{tag} && "
                       f"umoci config --image built:{tag} --architecture {architecture} && "
                       f"umoci insert --rootless --image built:{tag} {tag} /skyhook-package && "
                       f"skopeo --insecure-policy copy --quiet oci:built:{tag} oci:oci:{tag}",
                       shell=True, check=True, cwd=tmp_path)
        archive = subprocess.check_output(["tar", "--create", "--gzip", "--mode=a+rX", "oci"], cwd=tmp_path)
        node.write("/srv/oci.txt", base64.b64encode(archive).decode())
        node.sh("cd /srv && base64 --decode oci.txt >oci.tgz && tar --extract --file=oci.tgz")

    subprocess.run(["umoci", "init", "--layout", "built"], check=True, cwd=tmp_path)
    add("1.0.0", "s390x", one_file_package())
    assert validate(node, "/srv/oci") == (0, "valid: 1.0.0\n/srv/oci is a valid layout of packages.\n")

    add("2.0.0", "amd64", one_file_package("#!/bin/sh\r\n"))
    assert validate(node, "/srv/oci") == (
        1, "valid: 1.0.0\n"
           "fault: 2.0.0: skyhook_dir/run.sh has CRLF line ends; save it with LF\n"
           "/srv/oci is not a valid layout of packages.\n")

    node.sh("cd /srv && tar --create --file=oci.tar oci")
    for archive in ("/srv/oci.tar", "/srv/oci.tgz"):
        status, output = validate(node, archive)
        assert status == 1 and "is an archive. Unpack it" in output

    node.write("/srv/oci/index.json", json.dumps({"schemaVersion": 2, "manifests": None}))
    status, output = validate(node, "/srv/oci")
    assert status == 1 and "lists no Linux image" in output
    assert node.sh("find /tmp /var/tmp -name 'nodewright-*' -o -name ran") == ""
