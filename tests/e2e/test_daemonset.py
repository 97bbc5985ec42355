"""The DaemonSet's pod: it installs the agent on hosts as they are, upgrades it and removes it."""

import os
import time

import pytest

from harness import daemonset, wait_for
from harness.admission import updates_refused, wait_for_policies
from harness.daemonset import AgentPod
from harness.reboots import assert_installed_with_one_reboot, assert_never_failed, reboot_package
from nodelab import layout
from nodelab.disk import AGENT_UNIT, FIRST_TOKEN, OWN_TOKEN
from nodelab.util import run

UNIT_FILE = f"/etc/systemd/system/{AGENT_UNIT}"
HOME = "/var/lib/nodewright-agent"

# Gives the host a noexec /var, and at each boot a new /etc with a new machine ID.
FORGETFUL_INIT = """#!/bin/sh -e
mount -t tmpfs tmpfs /mnt
mkdir /mnt/upper /mnt/work
cp -a /etc /mnt/lower
mount -t overlay overlay -o lowerdir=/mnt/lower,upperdir=/mnt/upper,workdir=/mnt/work /etc
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
mount --bind /var /var
mount -o remount,bind,noexec /var
exec /usr/lib/systemd/systemd.real "$@"
"""


@pytest.fixture(scope="module")
def image(lab):
    daemonset.unpack_image()


@pytest.fixture
def node(image, fleet):
    daemonset.remove_packaged_agent(fleet.nodes[0])
    return fleet.nodes[0]


def agent_program(node):
    return node.sh(f"readlink /proc/{node.agent_pid()}/exe")


def bundles(node):
    return sorted(path.name for path in node.disk.path(HOME).glob("*"))


def test_the_image_holds_two_programs_and_what_they_load(image):
    files = [path.relative_to(daemonset.IMAGE) for path in daemonset.IMAGE.rglob("*") if path.is_file()]
    files = [path for path in files if path.name != "copyright" and path.parent.name != "common-licenses"
             and not path.is_relative_to("usr/share/zoneinfo")]

    assert sorted(str(path) for path in files if ".so" not in path.name) == [
        "etc/ssl/certs/ca-certificates.crt",
        "opt/nodewright/bin/nodewright-agent", "opt/nodewright/bin/nodewright-coordinator",
        "opt/nodewright/id"]
    assert "nodewright-coordinator" in run(
        "unshare", f"--root={daemonset.IMAGE}", "--mount-proc", "--setuid=65532", "--setgid=65532",
        "/opt/nodewright/bin/nodewright-coordinator", "--version")


def test_the_installed_agent_needs_nothing_of_the_host_and_passes_nothing_on(fleet, node):
    # A host of another family: a read-only /usr, other libraries and NSS modules, authorities elsewhere.
    node.sh("""
        rm /usr/lib/*/lib{curl,jansson,archive,yaml}*
        sed -i 's/^hosts:.*/hosts: compat files/' /etc/nsswitch.conf
        echo /usr/lib/*/libanl.so.1 >/etc/ld.so.preload
        mkdir -p /etc/pki/tls/certs; mv /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt
        mount --bind -o ro /usr /usr""")
    node.write("/etc/hosts", node.read("/etc/hosts") + f"{layout.API_ADDRESS} {layout.API_NAME}\n")
    server = f"https://{layout.API_NAME}:{layout.API_PORT}"
    AgentPod(fleet, node, API_SERVER=server).start().wait_until_ready()

    mapped = node.sh(f"grep -o '/.*' /proc/{node.agent_pid()}/maps").split()
    assert mapped and [path for path in mapped if not path.startswith((HOME, str(layout.FINDINGS)))] == []
    confinement = "grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/%s/status"
    assert node.sh(confinement % node.agent_pid()).split()[1::2] == ["000000000000000a", "1", "2"]
    assert node.run("nsenter", f"--target={node.agent_pid()}", "--mount", "touch", "/etc/x",
                    check=False).returncode != 0

    look = ("grep -E '^(Cap|NoNewPrivs|Seccomp)' /proc/self/status >/etc/%s; "
            "grep -c nodewright-agent /proc/self/maps /proc/self/environ >>/etc/%s || true")
    node.run("systemd-run", "--quiet", "--wait", "bash", "-c", look % ("plain", "plain"))
    rollout = fleet.roll_out("tune", reboot_package(fleet, {"apply": look % ("step", "step")}), nodes=[node])
    rollout.wait_for_status("complete")
    assert_installed_with_one_reboot(node)
    assert node.read("/etc/step") == node.read("/etc/plain")


def test_the_pod_keeps_the_host_current(fleet, node):
    pod = AgentPod(fleet, node, API_SERVER=f"https://{layout.API_ADDRESS}:1").start()
    pod.wait_to_say(f"cannot reach {layout.API_ADDRESS}:1")

    odd = """a "b" 'c' \\n $HOME `id` %i # é """
    pod.configure(NO_PROXY=odd)
    pod.wait_until_ready()
    agent = node.agent_pid()
    assert f"NO_PROXY={odd}" in node.run("cat", f"/proc/{agent}/environ").stdout.split("\0")

    pod.configure(JOB_STAGE_TIMEOUT="soon")
    pod.wait_to_say('JOB_STAGE_TIMEOUT is "soon"')
    pod.configure(NO_PROXY=odd)
    pod.rotate_token()
    wait_for("the new first token", lambda: node.read(FIRST_TOKEN) == pod.token)
    assert node.sh(f"stat -c %a {FIRST_TOKEN} {OWN_TOKEN} /etc/nodewright/agent.env").split() == ["600"] * 3

    pod.delete()
    pod = AgentPod(fleet, node, "next", NO_PROXY=odd).start().wait_until_ready()
    wait_for("the next pod's token", lambda: node.read(FIRST_TOKEN) == pod.token)
    assert node.agent_pid() == agent

    node.sh(f"systemctl disable --now {AGENT_UNIT}; rm {UNIT_FILE}")
    pod.wait_until_ready()
    assert node.sh(f"systemctl is-enabled {AGENT_UNIT}") == "enabled"

    node.stop_agent()
    pod.rotate_token()
    wait_for("the pod's next pass", lambda: node.read(FIRST_TOKEN) == pod.token)
    assert "not active" in pod.unreadiness()

    pod.configure(INSTALL_DIR="/srv")
    pod.wait_until_ready()
    assert agent_program(node).startswith("/srv/nodewright-agent/")
    wait_for("the former bundle to go", lambda: not node.exists(HOME))

    fleet.run_pod("slow", node, linger=600)
    fleet.roll_out("tune", reboot_package(fleet), nodes=[node])
    wait_for("the cordon", node.is_cordoned)
    pod.configure(INSTALL_DIR="/srv", UNINSTALL="now")
    pod.wait_until_ready()
    assert node.agent_pid() == 0 and not node.exists("/srv/nodewright-agent")


def test_a_step_runs_on_through_an_upgrade_and_removal_waits_for_the_work(fleet, node):
    old = AgentPod(fleet, node).start().wait_until_ready()
    old_program, [old_bundle] = agent_program(node), bundles(node)
    node.set_flag("apply")
    node.set_flag("config")
    steps = {"apply": "wait_while apply", "config": "wait_while config"}
    rollout = fleet.roll_out("tune", {"tuning": fleet.package("tuning", steps, interrupt={"type": "noop"})},
                             nodes=[node])
    node.wait_for_step("apply")

    old.delete()
    pod = AgentPod(fleet, node, "new", version="next").start().wait_until_ready()
    assert agent_program(node) != old_program
    assert node.exists(old_program)

    pod.configure(UNINSTALL="true")
    pod.wait_to_say("once it has finished its work on tune")
    node.clear_flag("apply")
    node.wait_for_step("config")
    assert node.is_cordoned()
    node.clear_flag("config")

    rollout.wait_for_status("complete")
    assert node.modes_run() == ["apply", "apply-check", "config", "config-check"]
    assert_never_failed(fleet, node)

    pod.wait_until_ready()
    assert not node.is_cordoned() and node.agent_pid() == 0
    assert node.sh("find /etc /var/lib -name 'nodewright-agent*' -o -path '/etc/nodewright*'") == ""
    assert not node.exists(OWN_TOKEN)
    assert node.exists("/var/lib/nodewright/record.json") and node.exists("/var/lib/skyhook/tune")

    pod.configure()
    pod.wait_until_ready()
    assert len(bundles(node)) == 1 and bundles(node) != [old_bundle]
    assert len(node.runs()) == 4


def test_an_agent_that_is_stopped_as_its_work_ends_reports_that_first(fleet, node):
    AgentPod(fleet, node).start().wait_until_ready()
    node.set_flag("config")
    rollout = fleet.roll_out("tune", {"tuning": fleet.package("tuning", {"config": "wait_while config"})},
                             nodes=[node])
    node.wait_for_step("config")

    reports = {"apiGroups": ["*"], "resources": ["nodeassignments/status"]}
    with updates_refused(fleet.api, "no-reports", reports, "false", "not now"):
        wait_for_policies(fleet.api)
        node.clear_flag("config")
        wait_for("the work to end", lambda: "Done with tune." in node.journal_text(f"--unit={AGENT_UNIT}"))
        node.run("systemctl", "stop", "--no-block", AGENT_UNIT)

    rollout.wait_for_status("complete", timeout=20)
    wait_for("the agent to stop", lambda: node.agent_pid() == 0, timeout=5)


def test_the_agent_works_on_when_its_pod_is_deleted_in_mid_drain(fleet, node):
    pod = AgentPod(fleet, node).start().wait_until_ready()
    fleet.run_pod("slow", node, linger=600)
    rollout = fleet.roll_out("tune", reboot_package(fleet), nodes=[node])
    wait_for("the eviction",
             lambda: "deletionTimestamp" in fleet.api.get("Pod", "slow", "default")["metadata"])

    pod.delete()
    node.write(FIRST_TOKEN, "dead")  # At once: the API server remembers a good token for ten seconds.
    fleet.api.delete("Pod", "slow", "default", gracePeriodSeconds=0)

    rollout.wait_for_status("complete")
    assert_installed_with_one_reboot(node)


def test_a_host_with_noexec_var_and_volatile_etc_completes_a_reboot(fleet, node):
    node.sh("mv /usr/lib/systemd/systemd /usr/lib/systemd/systemd.real")
    node.write("/usr/lib/systemd/systemd", FORGETFUL_INIT, 0o755)
    node.crash()
    machine_id = node.sh("cat /etc/machine-id")
    pod = AgentPod(fleet, node).start().wait_until_ready()
    assert agent_program(node).startswith("/opt/")

    rollout = fleet.roll_out("tune", reboot_package(fleet), nodes=[node])
    node.wait_for_boot(3)
    assert node.sh("cat /etc/machine-id") != machine_id
    assert node.run("test", "-e", UNIT_FILE, check=False).returncode == 1
    pod.start()

    rollout.wait_for_status("complete")
    assert node.modes_by_boot() == [[], ["apply", "apply-check", "config", "config-check"],
                                    ["post-interrupt", "post-interrupt-check"]]
    assert not node.is_cordoned()
    assert "noexec" in node.sh("findmnt --noheadings --output=OPTIONS --target /var/lib/skyhook")


def test_where_selinux_is_on_the_agent_keeps_the_labels_of_programs_and_libraries(fleet, node):
    # The lab's kernel enforces no policy, so this shows the labelling and nothing of its effect.
    labels = {"/usr/bin": b"system_u:object_r:bin_t:s0\0", "/usr/lib": b"system_u:object_r:lib_t:s0\0"}
    like_their_folders = {UNIT_FILE: b"system_u:object_r:systemd_unit_t:s0\0",
                          FIRST_TOKEN: b"system_u:object_r:etc_t:s0\0"}
    node.sh("mkdir /etc/nodewright")
    for folder, label in labels.items():
        os.setxattr(node.disk.path(folder), "security.selinux", label)
    for file, label in like_their_folders.items():
        os.setxattr(node.disk.path(file).parent, "security.selinux", label)
    node.sh("mkdir -p /run/fs/selinux /run/fs/cgroup; touch /run/fs/selinux/enforce; "
            "mount --rbind /sys/fs/cgroup /run/fs/cgroup; mount --rbind /run/fs /sys/fs")

    pod = AgentPod(fleet, node).start().wait_until_ready()

    [bundle] = node.disk.path("/opt/nodewright-agent").iterdir()
    wanted = {path: label for folder, label in labels.items()
              for path in (bundle / folder.removeprefix("/usr/")).iterdir()}
    assert {path: os.getxattr(path, "security.selinux") for path in wanted} == wanted
    for file, label in like_their_folders.items():
        assert os.getxattr(node.disk.path(file), "security.selinux") == label

    pod.delete()
    for path in wanted:
        os.setxattr(path, "security.selinux", b"system_u:object_r:var_t:s0")
    node.run("systemctl", "restart", AGENT_UNIT)

    assert {path: os.getxattr(path, "security.selinux") for path in wanted} == wanted


def test_with_no_logind_a_reboot_is_refused_before_the_cordon(fleet, node):
    # As in kind, which has no D-Bus for logind to be on.
    node.sh("systemctl stop systemd-logind dbus.socket dbus.service; rm /usr/lib/systemd/system/dbus.*; "
            "systemctl daemon-reload")
    AgentPod(fleet, node).start().wait_until_ready()

    fleet.roll_out("plain", {"motd": fleet.package("motd", {"apply": ""})},
                   nodes=[node]).wait_for_status("complete")
    fleet.roll_out("tune", reboot_package(fleet), nodes=[node]).wait_to_say(node.name, "has no logind")
    assert node.runs(package="tuning") == []
    assert fleet.writes("nodes", user="nodewright-agent") == []


def test_a_unit_file_that_cannot_be_written_is_tried_ever_more_slowly(fleet, node):
    node.sh(f"mkdir -p {UNIT_FILE}/in-the-way")
    AgentPod(fleet, node).start()
    wait_for("the pod to say so", lambda: node.journal("--grep=Cannot bring the host up to date"))

    # Each try leaves its mark on the folder.
    def changed_at():
        return node.disk.path(UNIT_FILE).parent.stat().st_mtime

    wait_for("a second with no try", lambda: time.time() - changed_at(), lambda age: age > 1, timeout=15)


def test_a_second_pod_waits_for_the_first_to_end(fleet, node):
    first = AgentPod(fleet, node).start().wait_until_ready()
    program = agent_program(node)
    second = AgentPod(fleet, node, "new", version="2").start()
    wait_for("the second pod to wait", lambda: node.journal_text("--unit=pod-new"),
             lambda seen: "no other pod" in seen)
    assert second.unreadiness() and agent_program(node) == program

    first.delete()
    second.wait_until_ready()
    assert agent_program(node) != program
