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
    """Admission sees pods in the order of their creation. Without its UID this one cannot be evicted."""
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

CROWD, SAMPLES, TURNS, DRAINED = 2000, 20, 8, 100
BINDINGS = f"{VERSION}/ValidatingAdmissionPolicyBinding"


def median_ms(client, bodies, label, **query):
    def one(body):
        start = time.monotonic()
        assert evict(client, body, label, **query) == ALLOWED
        return 1000 * (time.monotonic() - start)

    return statistics.median(map(one, bodies))


def pod_watches(api):
    """A cache of pods that the API server kept for the policy would add one."""
    metrics = api.request("GET", "/metrics").decode()
    return int(re.search(r'^apiserver_longrunning_requests.*"pods",scope="cluster".*"WATCH".* (\d+)$',
                         metrics, re.M)[1])


@pytest.mark.long
def test_in_a_large_namespace_only_an_agents_real_evictions_are_slower(fleet, node):
    """Prints the figures of docs/performance.md."""
    api, agent = fleet.api, client_of(node)

    def create(names, **spec):
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda name: api.create(pod(name, node, **spec)), names))

    def bind(bound):
        if bound:
            fleet.kubectl("apply", "--server-side", f"--filename={layout.CHECKOUT}/crds/node-policy.yaml")
        for name in [] if bound else ["nodewright-own-node", "nodewright-own-pods"]:
            api.delete(BINDINGS, name)
        wait_for_policies(api)

    def measure(client, label, **query):
        bodies = create(f"sample-{index}" for index in range(SAMPLES))
        time.sleep(1)  # The kubelet starts them.
        latency = median_ms(client, bodies, label, **query)
        for body in bodies:
            api.delete("Pod", body["metadata"]["name"], "default", gracePeriodSeconds=0)
        return latency

    # No scheduler or kubelet attends to these.
    create((f"crowd-{index}" for index in range(CROWD)), nodeName=None, schedulerName="none")
    cases = {"another user's eviction": (api, None, {}), "an agent's eviction": (agent, "own-pod", {}),
             "an agent's dry run": (agent, "dry-run", {"dryRun": "All"})}
    times = {(case, bound): [] for case in cases for bound in (False, True)}
    watches = {False: [], True: []}
    try:
        # This server has never seen the policies in force. Its clients take a while to come back.
        bind(False)
        fleet.restart_api_server()
        time.sleep(30)
        for bound in [False, True, True, False] * (TURNS // 2):
            bind(bound)
            watches[bound].append(pod_watches(api))
            for case, (client, label, query) in cases.items():
                times[case, bound].append(measure(client, label, **query))
    finally:
        bind(True)

    create(f"drained-{index}" for index in range(DRAINED))
    package = fleet.package("motd", {"apply": ""}, interrupt={"type": "noop"})
    start = time.monotonic()
    fleet.roll_out("greet", {"motd": package}, nodes=[node]).wait_for_status("complete", timeout=600)
    print(f"\nA rollout that drains {DRAINED} pods: {time.monotonic() - start:.1f} s")
    api.delete("Pod", None, "default")

    typical = {key: statistics.median(medians) for key, medians in times.items()}
    for (case, bound), medians in times.items():
        print(f"{case}, {'with' if bound else 'without'} the policies: {typical[case, bound]:.1f} ms "
              f"({min(medians):.1f} to {max(medians):.1f})")
    print(f"watches of all pods: {watches[False]} without the policies, {watches[True]} with them")
    print("load:", Path("/proc/loadavg").read_text())

    for case in ("another user's eviction", "an agent's dry run"):
        assert typical[case, True] < 2 * typical[case, False]
