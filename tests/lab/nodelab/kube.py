"""A small Kubernetes client. Objects are dicts, and a call takes a few milliseconds."""

import contextlib
import http.client
import json
import select
import socket
import threading
import urllib.parse

from . import layout, network, pki
from .util import LabError

API_VERSIONS = {
    kind: version
    for version, kinds in {
        "apiextensions.k8s.io/v1": "CustomResourceDefinition",
        "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
        "batch/v1": "Job",
        "coordination.k8s.io/v1": "Lease",
        "nodewright.nvidia.com/v1alpha1": "DeploymentPolicy MaintenancePolicy NodeAssignment NodeWright",
        "policy/v1": "PodDisruptionBudget",
        "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
        "skyhook.nvidia.com/v1alpha1": "Skyhook",
    }.items()
    for kind in kinds.split()
}
PATCH_TYPES = {
    "json": "application/json-patch+json",
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
}

# What a call raises when the server cannot be reached or hangs up.
CONNECTION_ERRORS = (OSError, http.client.HTTPException)


class ApiError(LabError):
    def __init__(self, request, status, body):
        super().__init__(f"{request}: {status} {body.decode(errors='replace')}")
        self.status = status


@contextlib.contextmanager
def ignoring(*statuses):
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


def path_of(kind, name=None, namespace=None, subresource=None):
    """`kind` is "Pod", or with its version where that is not the usual one: "apps/v1/Foo"."""
    version, _, kind = kind.rpartition("/")
    version = version or API_VERSIONS.get(kind, "v1")
    plural = kind.lower()[:-1] + "ies" if kind.endswith("y") else kind.lower() + "s"
    parts = ["/apis" if "/" in version else "/api", version,
             namespace and f"namespaces/{namespace}", plural, name, subresource]
    return "/".join(part for part in parts if part)


class Client:
    """Acts as one of the lab's users. Safe to share between threads."""

    def __init__(self, user="admin", netns=network.CONTROL, timeout=30):
        self._token = pki.token_path(user).read_text()
        self._netns = netns
        self._timeout = timeout
        self._idle = []
        self._lock = threading.Lock()

    def _connect(self, timeout):
        return network.Connection(layout.API_ADDRESS, layout.API_PORT, self._netns, timeout)

    def _take_connection(self):
        with self._lock:
            while self._idle:
                connection = self._idle.pop()
                # An idle connection is readable only once the server has closed it.
                if connection.sock and not select.select([connection.sock], [], [], 0)[0]:
                    return connection
                connection.close()
        return self._connect(self._timeout)

    def _send(self, connection, method, path, query, body=None, content_type="application/json"):
        if query:
            path += "?" + urllib.parse.urlencode(query)
        connection.request(method, path, None if body is None else json.dumps(body).encode(), {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": content_type,
            "User-Agent": "lab",
        })
        response = connection.getresponse()
        if response.status >= 300:
            raise ApiError(f"{method} {path}", response.status, response.read())
        return response

    def request(self, method, path, body=None, content_type="application/json", **query):
        connection = self._take_connection()
        try:
            response = self._send(connection, method, path, query, body, content_type)
            data = response.read()
        except BaseException:
            connection.close()
            raise
        with self._lock:
            self._idle.append(connection)
        return json.loads(data) if "json" in response.getheader("Content-Type", "") else data

    def get(self, kind, name, namespace=None):
        return self.request("GET", path_of(kind, name, namespace))

    def find(self, kind, name, namespace=None):
        """Like get, but None if there is no such object."""
        with ignoring(404):
            return self.get(kind, name, namespace)

    def list(self, kind, namespace=None, **query):
        return self.request("GET", path_of(kind, None, namespace), **query)["items"]

    def create(self, body):
        kind = f"{body['apiVersion']}/{body['kind']}"
        return self.request("POST", path_of(kind, None, body["metadata"].get("namespace")), body,
                            fieldValidation="Strict")

    def patch(self, kind, name, patch, namespace=None, subresource=None, type="merge"):
        return self.request("PATCH", path_of(kind, name, namespace, subresource), patch,
                            PATCH_TYPES[type])

    def delete(self, kind, name, namespace=None, **query):
        """Deletes the object if it exists; with None for a name, all of the kind."""
        with ignoring(404):
            self.request("DELETE", path_of(kind, name, namespace), **query)

    def watch(self, kind, namespace=None, **query):
        listing = self.request("GET", path_of(kind, None, namespace), **query)
        connection = self._connect(self._timeout)
        response = self._send(connection, "GET", path_of(kind, None, namespace), {
            **query, "watch": "1", "resourceVersion": listing["metadata"]["resourceVersion"]})
        connection.sock.settimeout(None)
        return Watch(listing["items"], connection, response)


class Watch:
    """Yields (type, object): ADDED for each object that exists, then every change."""

    def __init__(self, items, connection, response):
        self._items = items
        self._connection = connection
        self._socket = connection.sock
        self._response = response

    def __iter__(self):
        with contextlib.closing(self._connection):
            for item in self._items:
                yield "ADDED", item
            for line in self._response:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError("watch", event["object"].get("code"), line)
                yield event["type"], event["object"]

    def interrupt(self):
        """Ends the iteration from another thread, perhaps with one of CONNECTION_ERRORS."""
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
