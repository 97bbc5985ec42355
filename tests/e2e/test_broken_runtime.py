"""A package breaks the container runtime, and with it the kubelet and kube-proxy. The agent needs neither."""

import pytest

from harness import wait_for
from harness.reboots import REBOOT
from harness.why import Answer
from nodelab import kubelet, layout, network

SERVICE = layout.API_SERVICE_ADDRESS
ADDRESSES = "/var/lib/nodewright/api-addresses"

ON_THE_RUNTIME = "[Unit]\nBindsTo=containerd.service\nAfter=containerd.service\n"
UNITS = {
    "containerd.service": f"[Unit]\nWants={kubelet.UNIT} kube-proxy.socket\n"
                          "[Service]\nExecStartPre=test ! -e /etc/containerd/broken\nExecStart=sleep inf\n"
                          "[Install]\nWantedBy=multi-user.target\n",
    kubelet.UNIT: f"{ON_THE_RUNTIME}[Service]\nExecStart=sleep inf\n",
    "kube-proxy.socket": f"{ON_THE_RUNTIME}DefaultDependencies=no\nConflicts=shutdown.target\n"
                         f"[Socket]\nListenStream={SERVICE}:443\n",
    "kube-proxy.service": f"{ON_THE_RUNTIME}[Service]\n"
                          f"ExecStart=/lib/systemd/systemd-socket-proxyd "
                          f"{layout.API_ADDRESS}:{layout.API_PORT}\n",
}


@pytest.fixture
def node(fleet):
    """Its agent knows the API server as a pod does, by the address of the Service."""
    node = fleet.nodes[0]
    network.ip(node.netns, f"address add {SERVICE}/32 dev lo")
    for name, text in UNITS.items():
        node.write(f"/etc/systemd/system/{name}", text)
    node.write("/etc/nodewright/kubeconfig", node.read("/etc/nodewright/kubeconfig").replace(
        f"{layout.API_ADDRESS}:{layout.API_PORT}", f"{SERVICE}:443"))
    node.sh(f"systemctl enable --now containerd; systemctl start kube-proxy.socket; rm -f {ADDRESSES}")
    node.configure_agent(BOOT_WAIT="1s", JOB_BACKOFF_LIMIT=0)
    yield node
    network.ip(node.netns, f"address delete {SERVICE}/32 dev lo")


def runtime_package(fleet, version, script, check):
    steps = {"apply": script, "upgrade": script, "config": "", "post-interrupt-check": check,
             "post-interrupt": ""}
    return fleet.package("runtime", steps, version, interrupt=REBOOT)


def miss_the_kubelet(fleet, node):
    """The node controller would take most of a minute. It does the tainting."""
    fleet.api.patch("Node", node.name, {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}},
                    subresource="status")
    wait_for("the taint", lambda: [taint["key"] for taint in node.get()["spec"].get("taints", [])],
             lambda keys: "node.kubernetes.io/unreachable" in keys)


@pytest.mark.slow
@pytest.mark.parametrize("check, cause, reapply", [
    pytest.param("systemctl is-active containerd", "StepFailed", "false", id="its-check-fails"),
    pytest.param("systemctl is-active containerd", "StepFailed", "true", id="it-is-reapplied"),
    pytest.param("", "WaitingForHealth", "false", id="it-has-no-check"),
])
def test_the_node_reports_and_a_corrected_package_repairs_it(fleet, node, check, cause, reapply):
    node.configure_agent(REAPPLY_ON_REBOOT=reapply)
    fleet.coordinator.stop()
    fleet.coordinator.start(f"--reapply-on-reboot={reapply}")
    # If that one is to be reapplied, it waits for the kubelet.
    fleet.roll_out("earlier", {"tool": fleet.package("tool", {"apply": ""})}).wait_until_complete()
    broken = runtime_package(fleet, "1.0.0", "mkdir -p /etc/containerd; touch /etc/containerd/broken", check)
    rollout = fleet.roll_out("runtime", {"runtime": broken})

    node.wait_for_boot(2)
    miss_the_kubelet(fleet, node)
    Answer(fleet, "runtime", {node: cause})
    assert node.report()["bootID"] == node.boot_id() != node.get()["status"]["nodeInfo"]["bootID"]

    doctor = node.sh("nodewright-agent doctor")
    assert f"the configured address https://{SERVICE}:443 fails" in doctor
    assert f"its own address {layout.API_ADDRESS}:{layout.API_PORT} answers" in doctor

    rollout.edit("runtime", **runtime_package(fleet, "1.0.1", "rm -f /etc/containerd/broken", check))
    rollout.wait_until_complete()
    assert kubelet.is_ready(node.get()) and not node.is_cordoned() and node.boot_count() == 3


def test_doctor_finds_a_fault_when_no_way_leads_to_the_server(fleet, node):
    wait_for("the addresses", lambda: node.exists(ADDRESSES))
    node.sh("systemctl stop containerd")
    node.cut_off("api")

    result = node.run("nodewright-agent", "doctor", check=False)
    assert result.returncode == 1 and "FAULT    no address works" in result.stdout
    wait_for("the agent to say so", node.status_line, lambda line: "own addresses fail too" in line,
             timeout=90)
