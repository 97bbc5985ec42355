"""The kubectl plugin against a mock API server on loopback, for what the lab cannot bring about at will."""

import copy
import http.server
import json
import socket
import subprocess
import sys
import threading
import urllib.parse

import pytest

from harness import plugin
from nodelab import cluster, layout

PACKAGE = {"image": "example.com/abc", "version": "2.0.0", "interrupt": {"type": "reboot"}}
OWING = {"name": "abc", "version": "2.0.0", "stage": "interrupt", "state": "in_progress"}
PAID = OWING | {"stage": "post-interrupt", "state": "complete", "interrupted": True}
REVISION = "tune-9d30c01599fc18d5"  # Of Api.resource.
RERUN = ["package", "rerun", "abc", "--nodewright=tune", "--node=.*"]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        status, answer = self.server.answer(self.command, url.path, dict(urllib.parse.parse_qsl(url.query)),
                                            body)
        self.send_response(status)
        self.end_headers()
        for document in answer if isinstance(answer, list) else [answer]:
            self.wfile.write(json.dumps(document).encode() + b"\n")

    do_PATCH = do_POST = do_GET

    def log_message(self, *args):
        pass


def failure(code):
    return code, {"kind": "Status", "code": code, "message": f"mishap {code}"}


class Api(http.server.HTTPServer):
    """Serves `objects`, and stores no write. `mishap` may answer in its place."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.resource = {"metadata": {"name": "tune", "uid": "t", "generation": 1, "resourceVersion": "1"},
                         "spec": {"packages": {"abc": copy.deepcopy(PACKAGE)}}}
        self.objects = {"nodewrights": [self.resource], "nodes": [], "nodeassignments": []}
        self.patches = []
        self.mishap = lambda method, path, query: None

    def add_node(self, name, entry, **report):
        """Returns its assignment."""
        self.objects["nodes"].append({"metadata": {"name": name, "uid": name}})
        self.objects["nodeassignments"].append({
            "metadata": {"name": name, "uid": name, "resourceVersion": "1"}, "spec": {"nodeUID": name},
            "status": {"nodeUID": name, "finished": True,
                       "resources": [{"name": "tune", "entries": [dict(entry)], **report}]}})
        return self.objects["nodeassignments"][-1]

    def answer(self, method, path, query, body):
        if answer := self.mishap(method, path, query):
            return answer
        if method == "POST":
            return 201, {"status": {"allowed": True}}

        *_, before, last = path.split("/")
        if method == "PATCH":
            self.patches.append(last)
            return 200, body
        if "watch" in query:
            return 200, {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "1"}}}
        if before in self.objects:
            return 200, next(each for each in self.objects[before] if each["metadata"]["name"] == last)

        items = [each for each in self.objects.get(last, []) if query.get("fieldSelector") in (
            None, f"metadata.name={each['metadata']['name']}")]
        start = int(query.get("continue", 0))
        end = start + int(query.get("limit", len(items)))
        return 200, {"items": items[start:end],
                     "metadata": {"resourceVersion": "1", "continue": str(end) if end < len(items) else ""}}

    def handle_error(self, request, address):
        """The plugin hangs up on its watches when it ends."""
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, address)

    def run(self, *args, status=0, under=()):
        result = subprocess.run([*under, plugin.BINARY, *args, "--server", self.url], text=True,
                                env={"PATH": layout.SYSTEM_PATH}, capture_output=True, timeout=60)
        assert result.returncode == status, result.stdout + result.stderr
        return result


@pytest.fixture(autouse=True, scope="module")
def built():
    cluster.build()


@pytest.fixture
def api():
    with Api() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_rerun_of_post_interrupt_skips_no_reboot(api):
    api.add_node("applying", OWING | {"stage": "apply"})
    api.add_node("owing", OWING)
    api.add_node("paid", PAID)

    warnings = api.run(*RERUN, "--stage=post-interrupt", "-y").stderr

    assert api.patches == ["paid"]
    assert "applying" in warnings and "owing" in warnings


@pytest.mark.parametrize("before, entry, uid, words", [
    (OWING, PAID, "a", "has changed meanwhile"),
    (PAID, PAID | {"changedKeys": ["k"], "rebootKeys": ["k"]}, "a", "has changed meanwhile"),
    (PAID, PAID, "successor", "has been replaced"),
], ids=["would repeat a reboot", "would skip a reboot", "another machine"])
def test_a_change_is_not_sent_if_the_node_has_moved_on_since_the_question(api, before, entry, uid, words):
    assignment = api.add_node("a", before)
    api.add_node("b", PAID)

    def move_on(method, path, query):
        if "fieldSelector" in query:
            assignment["status"]["resources"][0]["entries"] = [entry]
            assignment["spec"]["nodeUID"] = uid

    api.mishap = move_on
    assert words in api.run(*RERUN, "--stage=config", "-y", status=1).stderr
    assert api.patches == ["b"]


def test_a_change_is_sent_to_a_node_that_has_only_failed_again(api):
    entry = api.add_node("a", OWING | {"stage": "apply"})["status"]["resources"][0]["entries"][0]
    api.mishap = lambda method, path, query: entry.update(restarts=entry.get("restarts", 0) + 1)

    api.run("update-state", "tune", "abc", "2.0.0", "apply", "complete", "-y")

    assert api.patches == ["a"]


@pytest.mark.parametrize("flags, patches", [([], ["a", "status"]), (["--skip-batch-reset"], ["a"])])
def test_a_reset_restarts_the_batches_unless_told_not_to(api, flags, patches):
    api.add_node("a", PAID)
    api.resource["status"] = {"compartmentStatuses": {"__default__": {"batchState": {"currentBatch": 2}}}}

    api.run("reset", "tune", "-y", *flags)

    assert api.patches == patches


def test_clearing_stale_errors_is_refused_while_paused(api):
    api.resource["metadata"]["annotations"] = {"nodewright.nvidia.com/pause": "true"}

    assert "paused" in api.run("dp", "reset", "tune", "-y", "--clear-stale-erroring", status=1).stderr
    assert api.patches == []


def test_the_clients_version_needs_no_cluster(api):
    asked = []
    api.mishap = lambda *request: asked.append(request)

    assert api.run("version", "--client-only").stdout.count("\n") == 1
    assert asked == []


def test_an_assignment_that_cannot_be_read_is_named(api):
    api.add_node("a", PAID)
    api.add_node("b", PAID | {"stage": "unheard-of"})

    assert "reading the NodeAssignment b" in api.run("reset", "tune", "-y", status=1).stderr
    assert api.patches == []


@pytest.mark.parametrize("namespace", ["nodewright", "skyhook", "other"])
def test_the_operators_namespace_is_found(api, namespace):
    found = {"items": [{"metadata": {"name": "nodewright-coordinator", "namespace": namespace}}]}
    api.mishap = lambda method, path, query: (200, found) if path.endswith(
        (f"/{namespace}/deployments", "/v1/deployments")) else None

    result = api.run("why", "tune")

    assert f"the Lease {namespace}/" in result.stdout
    assert ("Note:" in result.stderr) == (namespace == "skyhook")


def test_retry_goes_on_past_a_node_that_it_cannot_write_to(api):
    for name in "abc":
        api.add_node(name, OWING, uid="t", holdsPlace=True, compartment="__default__",
                     revision=REVISION,
                     failures=[{"reason": "StepFailed", "message": "no"}])
    api.mishap = lambda method, path, query: failure(403) if path.endswith("/a") else None

    assert "1 of 2 nodes" in api.run("retry", "tune", "a", "b", status=1).stderr
    assert api.patches == ["status", "b"]


def test_a_wait_outlasts_a_server_that_has_yet_to_load_its_roles_and_definitions(api):
    api.resource["status"] = {"status": "complete", "observedGeneration": 0}
    answers = [None, None, failure(403), failure(410), failure(404)]  # To a list, three watches and a list.

    def restart(method, path, query):
        if path.endswith("/nodewrights"):
            api.resource["status"]["observedGeneration"] = 0 if answers else 1
            return answers.pop(0) if answers else None

    api.mishap = restart
    api.run("status", "tune", "--wait")
    assert answers == []


def test_a_wait_lists_again_after_a_break_since_a_restored_server_would_send_no_event(api):
    api.resource["status"] = {"status": "complete", "observedGeneration": 0}

    def restore(method, path, query):
        if "watch" in query:
            api.resource["status"]["observedGeneration"] = 1

    api.mishap = restore
    api.run("status", "tune", "--wait", "--timeout=20s")


def test_a_wait_ends_at_once_for_a_user_who_may_not_watch(api):
    api.mishap = lambda method, path, query: failure(403) if "watch" in query else None

    assert "mishap 403" in api.run("status", "tune", "--wait", status=1).stderr


def test_a_watch_is_read_on_past_the_heartbeat_of_a_node(api):
    api.add_node("a", OWING)
    heartbeat = {"metadata": api.objects["nodes"][0]["metadata"] | {"resourceVersion": "2"}}
    events = [{"type": "MODIFIED", "object": heartbeat}, {"type": "ERROR", "object": failure(403)[1]}]
    api.mishap = lambda method, path, query: "watch" in query and path.endswith("/nodes") and (200, events)

    assert "mishap 403" in api.run("status", "tune", "--watch", "--timeout=10s", status=1).stderr


def test_no_logs_are_empty_data(api):
    result = api.run("package", "logs", "abc", "--nodewright=tune", "-ojson")

    assert json.loads(result.stdout) == [] and "No node has package abc" in result.stderr


def test_logs_are_not_followed_on_more_nodes_than_the_limit(api):
    for number in range(21):
        api.add_node(f"node-{number}", PAID)

    result = api.run("package", "logs", "abc", "--nodewright=tune", "--follow", status=1)

    assert "up to 20 nodes, not 21" in result.stderr and api.patches == []


def test_a_reader_of_logs_past_the_limit_displaces_no_other(api):
    queries = [{"id": str(number), "resource": "tune", "package": "abc"} for number in range(8)]
    api.add_node("busy", PAID)["spec"]["logQueries"] = queries

    result = api.run("package", "logs", "abc", "--nodewright=tune", "--timeout=100ms", status=1)

    assert "8 others are reading its logs, which is the limit" in result.stderr and api.patches == []


def test_the_way_past_a_refused_undo_leads_to_the_same_cluster(api):
    api.resource["spec"]["packages"]["abc"]["uninstall"] = {"enabled": True}
    api.objects["controllerrevisions"] = [{
        "metadata": {"name": "tune-old", "ownerReferences": [{"uid": "t"}]}, "revision": 1,
        "data": {"spec": {"packages": {"abc": PACKAGE | {"version": "1.0.0"}}}}}]
    api.mishap = lambda method, path, query: failure(422) if method == "PATCH" else None

    advice = api.run("undo", "tune", "--to-revision=1", "-nours", status=1).stderr

    patch, *ours = [line for line in advice.splitlines() if line.startswith("  kubectl ")]
    assert patch.endswith(f" --server={api.url}")
    assert [line.endswith(f" --server={api.url} --namespace=ours") for line in ours] == [True, True]


def test_the_previous_operator_is_stopped_where_it_holds_its_lease(api):
    api.add_node("a", OWING)
    held = {"holderIdentity": "one", "leaseDurationSeconds": 15, "renewTime": "2099-01-01T00:00:00.000000Z"}
    api.objects["leases"] = [{"metadata": {"name": name, "namespace": namespace}, "spec": held}
                             for name, namespace in [("3c22c1ae.nvidia.com", "theirs"),
                                                     ("nodewright-coordinator", "ours")]]

    [scale] = [line for line in api.run("why", "tune", "-nours").stdout.splitlines() if " scale " in line]

    assert "--namespace=theirs" in scale


def test_five_thousand_nodes_are_read_a_page_at_a_time(api):
    """Each Node lists 50 images, as a kubelet's does. Parsed all at once they take over 150 MiB."""
    for number in range(5000):
        api.add_node(f"node-{number:04}", PAID)
        api.objects["nodes"][-1]["status"] = {"images": [{"names": ["a", "b"], "sizeBytes": 1}] * 50}

    result = api.run("reset", "tune", "--dry-run", under=["prlimit", f"--data={100 << 20}"])

    assert "node-4999" in result.stdout


# As `aws eks update-kubeconfig`, `gcloud container clusters get-credentials` and `kubelogin` write them.
CLOUD_USERS = {"eks": """
      apiVersion: client.authentication.k8s.io/v1beta1
      args:
      - --region
      - us-west-2
      command: aws
      env: null
      interactiveMode: IfAvailable
      provideClusterInfo: false""", "gke": """
      apiVersion: client.authentication.k8s.io/v1beta1
      args: null
      command: gke-gcloud-auth-plugin
      installHint: Install the plugin by following
        https://example.com/kubernetes-engine#install_plugin
      provideClusterInfo: true""", "aks": """
      apiVersion: client.authentication.k8s.io/v1beta1
      args:
      - get-token
      - --server-id
      - 6e000000-0000-0000-0000-000000000000
      command: kubelogin
      env: null
      installHint: '

        kubelogin isn''t installed.

        '
      provideClusterInfo: false"""}


@pytest.fixture
def closed_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.mark.parametrize("cloud, words", [
    ("eks", "aws --region us-west-2"), ("gke", "gke-gcloud-auth-plugin "),
    ("aks", "kubelogin get-token --server-id 6e000000-0000-0000-0000-000000000000")])
def test_a_clouds_kubeconfig_leads_to_its_credential_plugin(tmp_path, closed_port, cloud, words):
    """Nothing listens on the port, so the plugin comes as far as to connect."""
    name = "arn:aws:eks:us-west-2:012345678901:cluster/prod"
    (tmp_path / "config").write_text(
        f"apiVersion: v1\nclusters:\n- cluster:\n    server: https://127.0.0.1:{closed_port}\n"
        f"  name: {name}\ncontexts:\n- context:\n    cluster: {name}\n    user: {name}\n  name: {name}\n"
        f"current-context: {name}\nkind: Config\npreferences: {{}}\n"
        f"users:\n- name: {name}\n  user:\n    exec:{CLOUD_USERS[cloud]}\n")
    answer = {"kind": "ExecCredential", "apiVersion": "client.authentication.k8s.io/v1beta1", "spec": {},
              "status": {"expirationTimestamp": "2099-01-01T00:00:00Z", "token": "t"}}
    login = tmp_path / words.split()[0]
    login.write_text(f"#!/bin/sh\necho \"${{0##*/}} $*\" >&2\necho '{json.dumps(answer)}'\n")
    login.chmod(0o755)

    result = subprocess.run([plugin.BINARY, "node", "status"], capture_output=True, text=True, timeout=60,
                            env={"KUBECONFIG": tmp_path / "config", "PATH": tmp_path})

    called, error = result.stderr.splitlines()
    assert called == words and "cannot reach" in error
