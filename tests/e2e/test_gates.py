"""The MaintenancePolicy's gates and notifications, against servers that hang, fail and redirect."""

import json
import re
import ssl
import time
from pathlib import Path

import pytest

from harness import daemonset, manifests, plugin
from harness.endpoints import HANG, Endpoints, secret
from harness.fleet import ROLLOUT_TIMEOUT
from harness.monitoring import PROMETHEUS_PORT, Prometheus, get, total
from harness.why import Answer
from nodelab import kube
from nodelab.util import wait_for

METRICS_PORT = 8080
TOKEN = "t0ken0fTheGate"
HOOK = "/services/T000/s3cretOfTheHook"
QUICK = {"timeout": "1s", "interval": "1s"}


@pytest.fixture
def server(fleet):
    fleet.coordinator.stop()
    fleet.coordinator.start(f"--plain-metrics-port=:{METRICS_PORT}")
    with Endpoints() as endpoints:
        yield endpoints


def set_policy(fleet, **spec):
    with kube.ignoring(404):
        return fleet.api.patch("MaintenancePolicy", "default", {"spec": spec})
    return fleet.api.create(manifests.maintenance_policy(**spec))


def disruptive_package(fleet, apply=""):
    return {"tuning": fleet.package("tuning", {"apply": apply}, interrupt={"type": "noop"})}


def metrics(fleet):
    return get(METRICS_PORT, "/metrics").text


def all_that_is_shown(fleet, rollout):
    objects = [fleet.api.list(kind) for kind in ("MaintenancePolicy", "NodeAssignment", "Node", "Event")]
    return json.dumps([objects, rollout.get()]) + fleet.coordinator.log() + metrics(fleet)


@pytest.mark.parametrize("spec, complaint", [
    ({"gates": [{"name": "g"}]}, "set either http or prometheus"),
    ({"gates": [{"name": "g", "http": {}}]}, "set either url or urlSecretRef"),
    ({"gates": [{"name": "g", "http": {"url": "file:///etc/passwd"}}]}, "spec.gates[0].http.url"),
    ({"gates": [{"name": "g", "http": {"url": "http://a"}, "timeout": "1m"}]}, "spec.gates[0].timeout"),
    ({"gates": [{"name": "g", "prometheus": {"url": "http://a"}}]}, "spec.gates[0].prometheus.query"),
    ({"notifications": [{"name": "n", "format": "Slack"}]}, "set either url or urlSecretRef"),
    ({"notifications": [{"name": "n", "format": "Slack", "url": "http://a", "events": ["All"]}]}, "events"),
])
def test_the_api_server_refuses_a_bad_gate_or_receiver(lab, spec, complaint):
    with pytest.raises(kube.ApiError, match=re.escape(complaint)):
        set_policy(lab, **spec)


def test_only_a_yes_of_an_http_gate_lets_a_batch_begin_and_a_node_be_cordoned(fleet, server):
    busy, *others = fleet.nodes
    server.replies["/allow"] = HANG
    set_policy(fleet, gates=[{"name": "tickets", **QUICK,
                              "http": {"url": server.url("/allow"), "secretRef": {"name": "tickets"}}}])
    tune = fleet.roll_out("tune", disruptive_package(fleet), interruptionBudget={"count": 1})
    tune.wait_to_say("GateClosed", "has no Secret tickets with the key token")
    assert server.requests == []

    fleet.api.create(secret("tickets", token=TOKEN + "\n"))
    tune.wait_to_say("GateClosed", "did not answer in time")
    server.replies["/allow"] = (307, "", ("Location", server.url("/elsewhere")))
    tune.wait_to_say("GateClosed", "answers 307")
    server.replies["/allow"] = lambda request: (500, f"bad {request.headers['Authorization']}\n\033[2J")
    tune.wait_to_say("GateClosed", r"tickets, which answers 500: bad Bearer *** \x1b[2J")

    assert "answers 500" in Answer(fleet, "tune", {node: "GateClosed" for node in fleet.nodes}).text
    assert "answers 500" in plugin.run("plan", "-f", "-", input=json.dumps(tune.get())).stdout
    assert total(metrics(fleet), "nodewright_waiting_nodes", reason="GateClosed") == 3
    assert total(metrics(fleet), "nodewright_gate_requests_total", gate="tickets", result="error") >= 4
    assert TOKEN not in all_that_is_shown(fleet, tune)
    assert not any(node.runs() for node in fleet.nodes) and not fleet.history.ever_cordoned()

    first = server.requests[-1]
    assert first.headers["Authorization"] == f"Bearer {TOKEN}"
    assert {"before": "Batch", "resource": "tune", "revision": tune.status()["rollout"]["revision"],
            "nodes": [busy.name]}.items() <= first.body.items()

    # One node is refused at its cordon. It gives its place back, and the others go first.
    refused = {"before": "Cordon", "nodes": [busy.name]}
    server.replies["/allow"] = lambda request: (
        (409, "a job runs there") if refused.items() <= request.body.items() else (204, ""))
    tune.wait_until(lambda status: status["completeNodes"] == "2/3")
    tune.wait_to_say("GateClosed", f"{busy.name}: ", "a job runs there")
    assert set(fleet.history.ever_cordoned()) == {node.name for node in others}
    assert not busy.runs()

    del server.replies["/allow"]
    tune.wait_until_complete()
    asked = len(server.requests)
    time.sleep(1.5)
    assert len(server.requests) == asked
    assert server.bodies("/elsewhere") == []
    assert "erroring" not in fleet.history.statuses("tune")


def test_a_real_prometheus_holds_a_rollout_while_its_query_returns_a_sample(fleet, node, server, request):
    def set_query(query):
        set_policy(fleet, gates=[{"name": "alerts", **QUICK, "prometheus": {
            "url": f"http://127.0.0.1:{PROMETHEUS_PORT}", "query": query}}])

    server.replies["/metrics"] = (200, 'incident{team="r&d #1+2"} 1\n')
    set_query("incident{")
    tune = fleet.roll_out("tune", disruptive_package(fleet))
    tune.wait_to_say("GateClosed", "cannot reach")

    prometheus = Prometheus()
    request.addfinalizer(prometheus.stop)
    prometheus.start([server.server_port], "unused", scheme="http")
    tune.wait_to_say("GateClosed", "answers 400", "parse error")

    wait_for("the first scrape", lambda: prometheus.query("incident"), timeout=60, interval=0.2)
    set_query('incident{team="r&d #1+2"} > 0')
    tune.wait_to_say("GateClosed", "returns 1 sample: incident{", 'team="r&d #1+2"')
    assert not node.runs() and not fleet.history.ever_cordoned()

    server.replies["/metrics"] = (200, 'incident{team="r&d #1+2"} 0\n')
    tune.wait_until_complete()


def test_receivers_that_hang_fail_and_redirect_hold_nothing_up_and_lose_nothing(fleet, node, server):
    def failing():
        return fleet.api.get("MaintenancePolicy", "default").get("status", {}).get("failingReceivers", {})

    def receiver(name):
        return {"name": name, "format": "CloudEvents", "url": server.url(f"/{name}")}

    server.replies.update({"/hangs": HANG, "/moved": (308, "", ("Location", server.url("/elsewhere"))),
                           HOOK: lambda request: (500, f"nothing at {request.path}")})
    fleet.api.create(secret("chat", url=server.url(HOOK)))
    set_policy(fleet, notifications=[
        receiver("works"), receiver("hangs"), receiver("moved"),
        {"name": "chat", "format": "Slack", "urlSecretRef": {"name": "chat", "key": "url"},
         "events": ["RolloutStopped"]}])

    node.configure_agent(JOB_BACKOFF_LIMIT=0)
    node.set_flag("broken")
    policy = manifests.policy("marked-up")
    policy["spec"]["compartments"] = [{"name": "<!channel> <http://a|b>", "budget": {"count": 1},
                                       "selector": {"matchLabels": {"kubernetes.io/hostname": node.name}}}]
    fleet.api.create(policy)
    tune = fleet.roll_out("tune", disruptive_package(fleet, "if flag broken; then exit 1; fi"),
                          deploymentPolicy="marked-up")
    server.wait_for_bodies("/works", 3)
    node.clear_flag("broken")
    plugin.run("retry", "tune")
    tune.wait_until_complete()

    events = server.wait_for_bodies("/works", 4)
    assert [event["data"]["event"] for event in events] == [
        "RolloutStarted", "NodeFailed", "RolloutStopped", "RolloutComplete"]
    assert events[1]["data"]["nodes"] == [node.name]
    assert {"specversion": "1.0", "type": "com.nvidia.nodewright.NodeFailed", "subject": "tune",
            "source": "/apis/nodewright.nvidia.com/v1alpha1/nodewrights/tune"}.items() <= events[1].items()

    seen = wait_for("two receivers to fail", failing, lambda seen: {"moved", "chat"} <= set(seen))
    assert seen["chat"] == "it answers 500: nothing at ***"
    assert "308" in seen["moved"]
    assert total(metrics(fleet), "nodewright_notifications_total", receiver="works", result="delivered") == 4
    assert total(metrics(fleet), "nodewright_notifications_pending") == 4
    assert "s3cretOfTheHook" not in all_that_is_shown(fleet, tune)

    # The next leader has only the status to go by.
    fleet.coordinator.stop()
    server.replies.clear()
    server.requests.clear()
    fleet.coordinator.start()
    wait_for("the outbox to empty", tune.status, lambda status: "pending" not in status["notifications"],
             ROLLOUT_TIMEOUT)
    wait_for("no receiver to fail", failing, lambda seen: not seen)

    assert server.bodies("/hangs") == server.bodies("/moved") == events
    [message] = server.bodies(HOOK)
    assert "&lt;!channel&gt; &lt;http://a|b&gt;" in message["text"]
    assert events[2]["id"] in message["text"]
    assert server.bodies("/elsewhere") == []


def test_the_image_trusts_the_public_authorities_and_none_of_the_build_machines_own(lab):
    daemonset.unpack_image()
    shipped = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    shipped.load_verify_locations(daemonset.IMAGE / "etc/ssl/certs/ca-certificates.crt")
    public = {ssl.PEM_cert_to_DER_cert(path.read_text())
              for path in Path("/usr/share/ca-certificates/mozilla").glob("*.crt")}

    assert len(public) > 100 and set(shipped.get_ca_certs(binary_form=True)) == public
