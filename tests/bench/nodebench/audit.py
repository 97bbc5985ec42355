"""What the API server was asked, read from its audit log."""

import collections
import datetime
import json
import time
from typing import NamedTuple

from nodelab import control_plane
from nodelab.coordinator import ACCOUNT as COORDINATOR
from nodelab.disk import AGENT_ACCOUNT as AGENT
from nodelab.util import wait_for

NODE_CLAIM = "authentication.kubernetes.io/node-name"
REPORTS = "nodeassignments/status"


def policy(with_bodies):
    rules = [{"level": "None", "users": ["system:apiserver", "admin"]}]
    if with_bodies:
        rules.append({"level": "Request", "verbs": control_plane.WRITES})
    return control_plane.AUDIT_POLICY | {"rules": [*rules, {"level": "Metadata"}]}


class Request(NamedTuple):
    user: str  # Of a service account, the bare name.
    node: str | None  # That the token is bound to.
    program: str
    verb: str
    resource: str  # With its subresource: "nodes/status".
    name: str | None
    uri: str
    code: int
    received: float
    answered: float
    body: object

    def is_write(self):
        return self.verb in control_plane.WRITES

    def is_product_write(self):
        """Refused ones count; the coordinator's Lease does not."""
        return self.is_write() and self.user in (AGENT, COORDINATOR) and self.resource != "leases"

    def subject(self):
        """The name of what a write is about. For an event, that takes its body."""
        return self.body["regarding"]["name"] if self.resource == "events" else self.name

    def succeeded(self):
        return self.code < 300


def _seconds(timestamp):
    return datetime.datetime.fromisoformat(timestamp).timestamp()


def _parse(event):
    target, user = event.get("objectRef", {}), event["user"]
    return Request(
        user.get("username", "").rpartition(":")[2], user.get("extra", {}).get(NODE_CLAIM, [None])[0],
        event.get("userAgent", ""), event["verb"],
        "/".join(target[key] for key in ("resource", "subresource") if key in target), target.get("name"),
        event["requestURI"], event.get("responseStatus", {}).get("code", 0),
        _seconds(event["requestReceivedTimestamp"]), _seconds(event["stageTimestamp"]),
        event.get("requestObject"))


class Recording:
    """The requests that are answered from now on. A watch counts when it begins."""

    def __init__(self):
        self.began = time.time()
        self._offset = control_plane.AUDIT_LOG.stat().st_size
        self._requests = []
        self._last_write = self.began

    def requests(self):
        with control_plane.AUDIT_LOG.open("rb") as log:
            log.seek(self._offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                self._add(json.loads(line))
        return self._requests

    def _add(self, event):
        if event["verb"] != "watch" or event["stage"] == "ResponseStarted":
            self._requests.append(request := _parse(event))
            if request.is_product_write():
                self._last_write = max(self._last_write, request.answered)

    def writes(self):
        return [request for request in self.requests() if request.is_product_write()]

    def reads(self):
        """The agents'. Each page of a list counts, and each renewal of a watch."""
        return [request for request in self.requests() if request.user == AGENT and not request.is_write()]

    def reports(self):
        """The reports that were stored: for each node that made any, oldest first."""
        by_node = collections.defaultdict(list)
        for request in self.writes():
            if request.resource == REPORTS and request.succeeded():
                by_node[request.name].append(request)
        return by_node

    def wait_for_quiet(self, seconds=3):
        """Waits until neither daemon has written for that long, and returns when one last did."""
        called = time.time()

        def silence():
            now = time.time()
            self.requests()
            return now - max(called, self._last_write)

        wait_for("the writes to end", silence, lambda seen: seen >= seconds, timeout=1800, interval=0.25)
        return self._last_write


def describe(requests, size):
    """What they were, for each of that many nodes."""
    kinds = collections.Counter(
        f"{request.user.removeprefix('nodewright-')} {request.verb} {request.resource}"
        + ("" if request.succeeded() else f" ({request.code})") for request in requests)
    return ", ".join(f"{count / size:.2f} {kind}" for kind, count in kinds.most_common()) or "none"
