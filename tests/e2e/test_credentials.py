"""A node's token: how the agent keeps one, and what it does and does not allow."""

import base64
import contextlib
import hashlib
import json
import re
import subprocess
import time

import pytest

from harness import PREFIX, pod, wait_for
from nodelab import control_plane, kube, layout, pki
from nodelab.disk import AGENT_ACCOUNT, FIRST_TOKEN, OWN_TOKEN

pytestmark = pytest.mark.hosts

DAY = 24 * 3600
FOREIGN_MARK = "karpenter.sh/do-not-disrupt"


def encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def claims_of(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


def aged(token, seconds):
    """The token as the lab's API server would have issued it that much earlier."""
    claims = claims_of(token)
    claims |= {name: claims[name] - seconds for name in ("iat", "nbf", "exp")}
    text = f"{token.split('.')[0]}.{encode(json.dumps(claims).encode())}"
    der = subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", pki.SIGNING_KEY],
                                  input=text.encode())
    parsed = subprocess.check_output(["openssl", "asn1parse", "-inform", "DER"], input=der).decode()
    numbers = [int(number, 16).to_bytes(32, "big") for number in re.findall(r"INTEGER *:(\w+)", parsed)]
    return f"{text}.{encode(b''.join(numbers))}"


def boot_with_token(node, token):
    """Returns the claims of the token that the agent gets in its place."""
    node.power_off()
    node.write(OWN_TOKEN, token, 0o600)
    node.power_on()
    return claims_of(wait_for("a new token", lambda: node.read(OWN_TOKEN), lambda seen: seen != token))


def assert_works(fleet, node):
    package = fleet.package("motd", {"apply": ""}, interrupt={"type": "noop"})
    fleet.roll_out("greet", {"motd": package}, nodes=[node]).wait_for_status("complete")


def client_of(token):
    pki.store_credentials("tenant", token)
    return kube.Client("tenant")


def store(fleet, kind, name, value):
    """Returns the entry for `env` that names the value."""
    fleet.api.create({"apiVersion": "v1", "kind": kind,
                      "metadata": {"name": name, "namespace": layout.NAMESPACE},
                      "stringData" if kind == "Secret" else "data": {"key": value}})
    source = "secretKeyRef" if kind == "Secret" else "configMapKeyRef"
    return {"name": name.upper(), "valueFrom": {source: {"name": name, "key": "key"}}}


def test_the_agent_keeps_itself_in_a_token(fleet):
    node, other = fleet.nodes[:2]
    token, first = node.read(OWN_TOKEN), node.read(FIRST_TOKEN)
    assert claims_of(token)["exp"] - claims_of(token)["iat"] == 7 * DAY

    # Its own is enough to renew with, and the renewal comes due while the agent runs.
    node.write(FIRST_TOKEN, "dead")
    assert boot_with_token(node, aged(token, 7 * DAY // 2 - 3))["exp"] > time.time() + 6 * DAY
    node.write(FIRST_TOKEN, first)

    # One that came with another host's disk is never used.
    assert boot_with_token(node, other.read(OWN_TOKEN))["kubernetes.io"]["node"]["name"] == node.name

    # One that expired while the host was off is replaced by means of the first.
    assert boot_with_token(node, aged(token, 8 * DAY))["exp"] > time.time()
    assert_works(fleet, node)

    # With none that works it says so, and takes the next first token that comes.
    node.write(FIRST_TOKEN, "dead")
    node.write(OWN_TOKEN, aged(token, 8 * DAY), 0o600)
    node.crash()
    wait_for("the agent to say why", node.status_line, lambda line: "with the first token" in line)
    node.disk.hand_over_token(first)
    wait_for("the agent to be in touch", node.status_line, lambda line: line == "Idle")

    # One for each start and one for each case above; a late refusal may cost one more.
    assert len(fleet.writes("serviceaccounts", user=AGENT_ACCOUNT)) - len(fleet.nodes) in (4, 5)


def test_a_pods_token_brings_the_agent_back_to_a_node_made_anew(fleet):
    node = fleet.nodes[0]
    fleet.api.create(pod("agent", node, namespace=layout.NAMESPACE, serviceAccountName=AGENT_ACCOUNT,
                         tolerations=[{"operator": "Exists"}]))
    node.write(FIRST_TOKEN, control_plane.request_token(fleet.api, AGENT_ACCOUNT, "Pod", "agent"))
    unused = aged(node.read(OWN_TOKEN), 1)  # The API server would accept the other for ten seconds more.

    labels = node.get()["metadata"]["labels"]
    fleet.api.delete("Node", node.name)
    made = fleet.api.create({"apiVersion": "v1", "kind": "Node",
                             "metadata": {"name": node.name, "labels": labels}})
    node.write(OWN_TOKEN, unused, 0o600)

    assert_works(fleet, node)
    assert claims_of(node.read(OWN_TOKEN))["kubernetes.io"]["node"]["uid"] == made["metadata"]["uid"]


def test_a_nodes_token_serves_only_its_own_node(fleet):
    own, other = fleet.nodes[:2]
    store(fleet, "Secret", "named", "value")
    fleet.roll_out("greet", {"motd": fleet.package("motd", {"apply": ""})},
                   nodes=[own, other]).wait_for_status("complete")
    for node in (own, other):
        fleet.run_pod(f"on-{node}", node)
    own.patch({"metadata": {"annotations": {"team": "a"}},
               "spec": {"taints": [{"key": "quarantine", "effect": "NoSchedule"}]}})
    agent = client_of(own.read(OWN_TOKEN))

    def patch_node(node=own, **patch):
        return lambda: agent.patch("Node", node.name, patch)

    def report_for(node):
        return lambda: agent.patch("NodeAssignment", node.name, {"status": {"beat": 7}}, subresource="status")

    def get_token(kind=None, name=None, account=AGENT_ACCOUNT):
        return lambda: control_plane.request_token(agent, account, kind, name)

    def delete_pod(node):
        return lambda: agent.request("DELETE", kube.path_of("Pod", f"on-{node}", "default"))

    cordon = {"spec": {"unschedulable": True}, "metadata": {"annotations": {f"{PREFIX}cordon_x": "true"}}}
    own_node, only_cordon, by_rbac = "only for its own node", "nothing on its Node but", "cannot"
    only_own_marks = "only those that it has added"
    own.patch({"metadata": {"annotations": {FOREIGN_MARK: "true"}}})
    forbidden = {
        "report for another": (report_for(other), own_node),
        "cordon another": (patch_node(other, **cordon), own_node),
        "another's token": (get_token("Node", other.name), "bound to its own Node"),
        "an unbound token": (get_token(), "bound to its own Node"),
        "a Secret's token": (get_token("Secret", "named"), "bound to its own Node"),
        "the coordinator's token": (get_token("Node", own.name, "nodewright-coordinator"), by_rbac),
        "delete another's pod": (delete_pod(other), "only the pods of its own node"),
        "add a label": (patch_node(metadata={"labels": {"role": "gpu"}}), only_cordon),
        "drop the labels": (patch_node(metadata={"labels": None}), only_cordon),
        "add an annotation": (patch_node(metadata={"annotations": {f"{PREFIX}status_x": ""}}), only_cordon),
        "edit an annotation": (patch_node(metadata={"annotations": {"team": "b"}}), only_cordon),
        "drop an annotation": (patch_node(metadata={"annotations": {"team": None}}), only_cordon),
        "accept its own health": (patch_node(metadata={"annotations": {f"{PREFIX}acceptHealth": "true"}}),
                                  only_cordon),
        "add an unlisted mark": (patch_node(metadata={"annotations": {"karpenter.sh/do-not-repair": "true"}}),
                                 only_own_marks),
        "drop another's mark": (patch_node(metadata={"annotations": {FOREIGN_MARK: None}}), only_own_marks),
        "list another's mark": (patch_node(metadata={"annotations": {f"{PREFIX}marks": FOREIGN_MARK}}),
                                only_own_marks),
        "add a finalizer": (patch_node(metadata={"finalizers": ["example.com/keep"]}), only_cordon),
        "drop a taint": (patch_node(spec={"taints": None}), only_cordon),
        "set the provider": (patch_node(spec={"providerID": "x://y"}), only_cordon),
        "edit the status": (lambda: agent.patch("Node", own.name, {}, subresource="status"), by_rbac),
        "grant itself work": (lambda: agent.patch("NodeAssignment", own.name, {"spec": {"serial": 99}}),
                              by_rbac),
        "edit a resource": (lambda: agent.patch("NodeWright", "greet", {"spec": {"priority": 1}}), by_rbac),
        "read a Secret": (lambda: agent.get("Secret", "named", layout.NAMESPACE), by_rbac),
        "list the Secrets": (lambda: agent.list("Secret", layout.NAMESPACE), by_rbac),
    }
    assert {act: said for act, (attempt, words) in forbidden.items()
            if words not in (said := refusal_of(attempt))} == {}

    for allowed in (report_for(own), patch_node(**cordon), get_token("Node", own.name), delete_pod(own)):
        allowed()

    agent = client_of(control_plane.request_token(fleet.api, AGENT_ACCOUNT))
    for attempt in (report_for(own), patch_node(**cordon), get_token("Node", own.name), delete_pod(other)):
        assert "must be bound" in refusal_of(attempt)


def collections_of(api):
    """The path of every kind that the API server has, in each namespace that it could be read in."""
    namespaces = [each["metadata"]["name"] for each in api.list("Namespace")]
    groups = [f"/apis/{group['preferredVersion']['groupVersion']}"
              for group in api.request("GET", "/apis")["groups"]]
    for group in ["/api/v1", *groups]:
        for kind in api.request("GET", group)["resources"]:
            if "list" in kind["verbs"]:
                places = [f"/namespaces/{name}" for name in namespaces] if kind["namespaced"] else [""]
                yield from (f"{group}{place}/{kind['name']}" for place in places)


def all_that_is_readable(api, client):
    """By path, every collection and every object that the client can read, as text."""
    readable = {}
    for collection in collections_of(api):
        names = [item["metadata"]["name"] for item in api.request("GET", collection)["items"]]
        for path in (collection, *(f"{collection}/{name}" for name in names)):
            with contextlib.suppress(kube.ApiError):
                readable[path] = json.dumps(client.request("GET", path))
    return readable


def spellings(value):
    """The value, and what base64 makes of it at each of the three offsets."""
    return [value, *(base64.b64encode(b" " * offset + value.encode()).decode()[4:-4] for offset in range(3))]


def test_values_reach_only_the_node_whose_work_names_them_and_last_without_the_coordinator(fleet):
    licensed, other = fleet.nodes[:2]
    values = {"licence": "licence-0123456789abcdef", "server": "server-0123456789abcdef"}
    env = [store(fleet, "Secret", "licence", values["licence"]),
           store(fleet, "ConfigMap", "server", values["server"])]
    check = f'[[ $(sha256sum <<<"$LICENCE $SERVER") == {digest_of_line(*values.values())}* ]]'
    licensed.set_flag("hold")
    package = fleet.package("tool", {"apply": check, "config": "wait_while hold", "post-interrupt": check},
                            env=env, interrupt={"type": "reboot"})
    rollout = fleet.roll_out("licensed", {"tool": package}, nodes=[licensed])
    licensed.wait_for_step("config")

    def holders(readable):
        return {path for path, text in readable.items()
                if any(spelling in text for value in values.values() for spelling in spellings(value))}

    stolen = all_that_is_readable(fleet.api, client_of(other.read(OWN_TOKEN)))
    assert "sealed" in stolen[kube.path_of("NodeAssignment", licensed.name)]
    assert holders(stolen) == set()
    secret = kube.path_of("Secret", "licence", layout.NAMESPACE)
    assert secret in holders(all_that_is_readable(fleet.api, fleet.api))

    fleet.coordinator.stop()
    licensed.clear_flag("hold")
    licensed.wait_for_step("post-interrupt-check")
    wait_for("the node to finish", licensed.report, lambda report: report["finished"])
    assert {run.exit_code for run in licensed.runs()} == {0} and not licensed.is_cordoned()
    assert licensed.sh(f"grep -rlF {values['licence']} /var/lib/nodewright /var/log || true") == ""

    fleet.coordinator.start()
    rollout.wait_until_complete()
    wait_for("the values to go", lambda: fleet.api.get("NodeAssignment", licensed.name)["spec"],
             lambda spec: "content" not in spec)


def digest_of_line(*words):
    return hashlib.sha256(f"{' '.join(words)}\n".encode()).hexdigest()


def refusal_of(attempt):
    try:
        attempt()
    except kube.ApiError as error:
        return str(error) if error.status == 403 else f"failed with {error.status}"
    return "allowed"
