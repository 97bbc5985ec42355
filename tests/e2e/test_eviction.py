"""Whose pods a node's token may evict, and what that check costs."""

import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import PREFIX, pod, wait_for
from harness.admission import VERSION, wait_for_policies
from nodelab import control_plane, kube, layout, pki
from nodelab.disk import OWN_TOKEN

NO_LABEL, NOT_OWN, NO_UID = "must have the label", "only the pods of its own node", "UID as a precondition"
ALLOWED = "allowed"


def client_of(node):
    pki.store_credentials("tenant", node.read(OWN_TOKEN))
    return kube.Client("tenant")


def evict(client, body, label="own-pod", options=None, **query):
    """Returns ALLOWED or the refusal. Without `options`, the pod's UID is the precondition."""
    name, namespace = body["metadata"]["name"], body["metadata"]["namespace"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction",
                "metadata": {"name": name, "labels": label and {f"{PREFIX}eviction": label}},
                "deleteOptions": precondition(body) if options is None else options}
    try:
        client.request("POST", kube.path_of("Pod", name, namespace, "eviction"), eviction, **query)
    except kube.ApiError as error:
        return str(error)
    return ALLOWED


def precondition(body):
    return {"preconditions": {"uid": body["metadata"]["uid"]}}


def wait_until_seen(agent, foreign):
    """Admission sees pods in the order of their creation. The wrong UID keeps this one from harm."""
    wait_for("admission to see the pods",
             lambda: evict(agent, foreign, options={"preconditions": {"uid": "another"}}),
             lambda said: NOT_OWN in said)


def untouched(api):
    return {body["metadata"]["name"] for body in api.list("Pod", "default")
            if "deletionTimestamp" not in body["metadata"]
            and "DisruptionTarget" not in str(body["status"])}


@pytest.mark.hosts
def test_a_nodes_token_evicts_only_the_pods_of_its_node(fleet):
    api, (node, other) = fleet.api, fleet.nodes[:2]
    agent = client_of(node)
    earlier = api.create(pod("moved", node))
    api.delete("Pod", "moved", "default", gracePeriodSeconds=0)
    moved, own = api.create(pod("moved", other)), api.create(pod("own", node))
    unscheduled = api.create(pod("unscheduled", node, nodeName=None, nodeSelector={"pool": "none"}))
    foreign = api.create(pod("foreign", other))
    missing = {"metadata": {"name": "missing", "namespace": "default", "uid": "gone"}}
    dry_options = precondition(foreign) | {"dryRun": ["All"]}
    wait_until_seen(agent, foreign)

    answers = {
        "another's pod": (evict(agent, foreign), NOT_OWN),
        "no label": (evict(agent, foreign, None), NO_LABEL),
        "no label, for its own pod": (evict(agent, own, None), NO_LABEL),
        "an unknown label": (evict(agent, foreign, "other"), NO_LABEL),
        "the label of a dry run": (evict(agent, foreign, "dry-run"), NO_LABEL),
        "a dry run only in the body": (evict(agent, foreign, "dry-run", dry_options), NO_LABEL),
        "a dry run only in the query": (evict(agent, foreign, "dry-run", dryRun="All"), ALLOWED),
        "a dry run that the body denies": (
            evict(agent, foreign, "dry-run", dry_options | {"dryRun": []}, dryRun="All"), ALLOWED),
        "no UID": (evict(agent, own, options={}), NO_UID),
        "another's UID": (evict(agent, own, options=precondition(foreign)), NO_UID),
        "its own pod's UID": (evict(agent, foreign, options=precondition(own)), NOT_OWN),
        "a name that it once had": (evict(agent, moved), NOT_OWN),
        "a name and a UID that it once had": (evict(agent, earlier), NOT_OWN),
        "an unscheduled pod": (evict(agent, unscheduled), NOT_OWN),
        "a missing pod": (evict(agent, missing), ": 404 "),
        "a pod that is yet to come": (evict(agent, missing, options={}), NO_UID),
        "an empty UID": (evict(agent, missing, options={"preconditions": {"uid": ""}}), NO_UID),
    }
    assert {case: said for case, (said, words) in answers.items() if words not in said} == {}
    assert untouched(api) == {"own", "foreign", "moved", "unscheduled"}

    assert evict(agent, own) == ALLOWED
    assert evict(api, foreign, None, {}) == ALLOWED
    assert untouched(api) == {"moved", "unscheduled"}


@pytest.mark.variant
def test_an_api_server_that_has_just_started_judges_the_first_evictions(fleet):
    node, other = fleet.nodes[:2]
    agent = client_of(node)
    own, foreign = fleet.run_pod("own", node), fleet.run_pod("foreign", other)
    answers = []

    def try_foreign():
        try:
            answers.append(evict(agent, foreign))
        except kube.CONNECTION_ERRORS:
            return False
        return NOT_OWN in answers[-1]

    control_plane.kill_api_server()
    control_plane.run_api_server()
    wait_for("the policy's first refusal", try_foreign, interval=0.01)

    assert ALLOWED not in answers
    assert evict(agent, own) == ALLOWED
    control_plane.wait_for_api_server(fleet.api)
    assert untouched(fleet.api) == {"foreign"}


# The cost

CROWD, SAMPLES, TURNS, DRAINED = 2000, 20, 3, 100
BINDINGS = f"{VERSION}/ValidatingAdmissionPolicyBinding"
UNBOUND = {"no policy": ["own-node", "own-pods"], "own-node": ["own-pods"], "both": []}

# A cache of pods that the API server kept for the policy would add a watch.
POD_WATCHES = r'apiserver_longrunning_requests.*"pods",scope="cluster".*"WATCH"'
IN_POLICIES = (r'apiserver_admission_controller_admission_duration_seconds_sum'
               r'.*"ValidatingAdmissionPolicy",operation="CREATE",rejected="false"')


def server_metric(api, pattern):
    return float(re.search(rf"^{pattern}.* (\S+)$", api.request("GET", "/metrics").decode(), re.M)[1])


def time_evictions(api, client, bodies, label, query):
    """Returns the median latency, and the mean time in all admission policies, in milliseconds."""
    latencies, before = [], server_metric(api, IN_POLICIES)
    for body in bodies:
        start = time.monotonic()
        assert evict(client, body, label, **query) == ALLOWED
        latencies.append(time.monotonic() - start)
    in_policies = (server_metric(api, IN_POLICIES) - before) / len(bodies)
    return 1000 * statistics.median(latencies), 1000 * in_policies


@pytest.mark.long
def test_in_a_large_namespace_only_an_agents_real_evictions_are_slower(fleet, node):
    """Prints the figures of docs/performance.md."""
    api, agent = fleet.api, client_of(node)

    def create(names, **spec):
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda name: api.create(pod(name, node, **spec)), names))

    def bind(bound):
        fleet.kubectl("apply", "--server-side", f"--filename={layout.CHECKOUT}/crds/node-policy.yaml")
        for name in UNBOUND[bound]:
            api.delete(BINDINGS, f"nodewright-{name}")
        wait_for_policies(api)

    def measure(client, label, query):
        bodies = create(f"sample-{index}" for index in range(SAMPLES))
        time.sleep(1)  # The kubelet starts them.
        result = time_evictions(api, client, bodies, label, query)
        for body in bodies:
            api.delete("Pod", body["metadata"]["name"], "default", gracePeriodSeconds=0)
        return result

    # No scheduler or kubelet attends to these.
    create((f"crowd-{index}" for index in range(CROWD)), nodeName=None, schedulerName="none")
    cases = {"another user's eviction": (api, None, {}), "an agent's eviction": (agent, "own-pod", {}),
             "an agent's dry run": (agent, "dry-run", {"dryRun": "All"})}
    times = {(case, bound): [] for case in cases for bound in UNBOUND}
    watches = {bound: [] for bound in UNBOUND}
    try:
        # The new server starts with no policy for pods. Its clients take a while to come back.
        bind("no policy")
        fleet.restart_api_server()
        time.sleep(30)
        for bound in [*UNBOUND, *reversed(UNBOUND)] * TURNS:
            bind(bound)
            watches[bound].append(int(server_metric(api, POD_WATCHES)))
            for case, arguments in cases.items():
                times[case, bound].append(measure(*arguments))
    finally:
        bind("both")

    create(f"drained-{index}" for index in range(DRAINED))
    package = fleet.package("motd", {"apply": ""}, interrupt={"type": "noop"})
    start = time.monotonic()
    fleet.roll_out("greet", {"motd": package}, nodes=[node]).wait_for_status("complete", timeout=600)
    print(f"\nA rollout that drains {DRAINED} pods: {time.monotonic() - start:.1f} s")
    api.delete("Pod", None, "default")

    in_policies = {key: statistics.median(ms for _, ms in turns) for key, turns in times.items()}
    for (case, bound), turns in times.items():
        latencies = [ms for ms, _ in turns]
        print(f"{case}, with {bound}: {statistics.median(latencies):.1f} ms "
              f"({min(latencies):.1f} to {max(latencies):.1f}), {in_policies[case, bound]:.2f} in policies")
    print("watches of all pods:", watches)
    print("load:", Path("/proc/loadavg").read_text())

    for case in ("another user's eviction", "an agent's dry run"):
        assert in_policies[case, "both"] < in_policies["an agent's eviction", "both"] / 20
