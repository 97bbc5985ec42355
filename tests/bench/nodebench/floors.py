"""What the API server takes by itself: bare clients that decide nothing and parse next to nothing."""

import collections
import contextlib
import json
import statistics
import threading
import time

from nodelab import kube, layout, network
from nodelab.util import LabError, in_parallel

from . import audit, resource
from .process import describe_cpu

METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE"}
METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
RELAYS = 20

# A serial may not fall.
SERIAL_LEAP = 1000


class BareClient(network.Connection):
    def __init__(self):
        super().__init__(layout.API_ADDRESS, layout.API_PORT, timeout=60)

    def begin(self, method, uri, token, body=None, program="bare", accept=METADATA_ONLY):
        if method != "PATCH":
            content_type = "application/json"
        elif isinstance(body, list):
            content_type = kube.PATCH_TYPES["json"]
        else:
            is_node_status = uri.startswith("/api/v1/nodes/") and "/status" in uri
            content_type = kube.PATCH_TYPES["strategic" if is_node_status else "merge"]

        self._uri = uri
        self.request(method, uri, body and json.dumps(body).encode(), {
            "Authorization": f"Bearer {token}", "Content-Type": content_type, "Accept": accept,
            "User-Agent": program})

    def answer(self):
        response = self.getresponse()
        if response.status >= 300:
            raise kube.ApiError(f"the bare client's call to {self._uri}", response.status, response.read())
        return response


def _version_in(answer):
    return json.loads(answer)["metadata"]["resourceVersion"]


def _repeatable(write):
    """The write's body, without what ties it to the moment when it was first made."""
    if isinstance(write.body, list):
        return [step for step in write.body if not step["path"].startswith("/metadata/")]

    write.body.get("metadata", {}).pop("resourceVersion", None)
    if "serial" in write.body.get("spec", {}):
        write.body["spec"]["serial"] += SERIAL_LEAP
    return write.body


def replay(rig, requests):
    """Makes a rollout's stored writes again, each node's in their order. Returns the seconds that it took."""
    chains = collections.defaultdict(list)
    for write in requests:
        if (write.is_write() and write.succeeded()
                and write.resource not in ("leases", "controllerrevisions", "roles")):
            chains[write.subject()].append((write, rig.token_of(write.user, write.node), _repeatable(write)))

    local, clients = threading.local(), []
    first_version = rig.api.get("NodeWright", resource.NAME)["metadata"]["resourceVersion"]

    def run(chain):
        if not hasattr(local, "client"):
            local.client = BareClient()
            clients.append(local.client)
        version = first_version
        for write, token, body in chain:
            if write.verb == "update":
                body["metadata"]["resourceVersion"] = version
            local.client.begin(METHODS[write.verb], write.uri, token, body, write.program)
            answer = local.client.answer().read()
            if write.resource.startswith("nodewrights"):
                version = _version_in(answer)

    revision, tally, began = rig.server.revision(), rig.tally(), time.monotonic()
    in_parallel(run, sorted(chains.values(), key=len, reverse=True))
    seconds = time.monotonic() - began
    rig.say(f"the bare client made {sum(map(len, chains.values()))} writes in {seconds:.1f} s, of which "
            f"{rig.server.revision() - revision} changed something; CPU: {describe_cpu(tally.read())}")
    for client in clients:
        client.close()
    return seconds


def relay(rig):
    """The median time of a report, an admission, a grant and an acceptance, each made when a watch has
    delivered the one before. No daemon may be running."""
    last, first = rig.names[-2:]
    owner = rig.api.get("NodeWright", resource.NAME)
    report = rig.api.get("NodeAssignment", rig.names[0])["status"]
    serial = rig.api.get("NodeAssignment", first)["spec"].get("serial", 0)
    coordinator = rig.token_of(audit.COORDINATOR)
    tokens = {name: rig.token_of(audit.AGENT, name) for name in (last, first)}

    def report_of(name, beat):
        patch = [{"op": "add", "path": "/status", "value": report | {"beat": beat}}]
        return "PATCH", rig.assignment_path(name, "status"), tokens[name], patch

    with contextlib.ExitStack() as stack:
        def connect():
            return stack.enter_context(contextlib.closing(BareClient()))

        def watch(kind, name):
            client = connect()
            version = rig.api.request("GET", kube.path_of(kind), limit=1)["metadata"]["resourceVersion"]
            client.begin("GET", f"{kube.path_of(kind)}?watch=1&fieldSelector=metadata.name={name}"
                         f"&resourceVersion={version}", coordinator, accept="application/json")
            return client.answer()

        watches = [watch("NodeAssignment", last), watch("NodeWright", resource.NAME),
                   watch("NodeAssignment", first)]
        watches.append(watches[-1])
        clients = [connect() for _ in watches]
        recording = audit.Recording()

        for turn in range(RELAYS + 1):
            owner["status"]["nodeOrderOffset"] = owner["status"].get("nodeOrderOffset", 0) + 1
            calls = [
                report_of(last, turn + 1),
                ("PUT", kube.path_of("NodeWright", resource.NAME, subresource="status"), coordinator,
                 owner | {"metadata": {key: owner["metadata"][key] for key in ("name", "resourceVersion")}}),
                ("PATCH", rig.assignment_path(first), coordinator, {"spec": {"serial": serial + turn + 1}}),
                report_of(first, turn + 1),
            ]
            delivered = []
            for client, call, events in zip(clients, calls, watches):
                client.begin(*call)
                delivered.append(events.readline())
            versions = [_version_in(client.answer().read()) for client in clients]
            if [json.loads(line)["object"]["metadata"]["resourceVersion"] for line in delivered] != versions:
                raise LabError("a watch delivered something other than the bare client's write")
            owner["metadata"]["resourceVersion"] = versions[1]

    recording.wait_for_quiet(0.25)
    reports = recording.reports()
    if not len(reports[last]) == len(reports[first]) == RELAYS + 1:
        raise LabError("the audit log lacks some of the bare client's reports")
    # The first turn opens the connections.
    return statistics.median(accepted.answered - finished.received
                             for finished, accepted in zip(reports[last][1:], reports[first][1:]))
