"""Every version of every Node and NodeWright during a test, for claims of "never" and "always"."""

import contextlib
import threading

from nodelab import kube
from nodelab.util import wait_for

from . import status


class Recorder:
    """Records the changes to one kind, in the API server's order."""

    def __init__(self, api, kind):
        self._api = api
        self._kind = kind
        self._changes = []
        self._watch = api.watch(kind)
        self._thread = threading.Thread(target=self._record, daemon=True)
        self._thread.start()

    def _record(self):
        with contextlib.suppress(*kube.CONNECTION_ERRORS):
            for change in self._watch:
                self._changes.append(change)

    def changes(self):
        """Each (type, object) so far. Waits to catch up, so a broken watch cannot pass as calm."""
        def version(body):
            return body["metadata"]["resourceVersion"]

        present = {version(body) for body in self._api.list(self._kind)}
        wait_for(f"the history of {self._kind} to catch up",
                 lambda: present - {version(body) for _, body in self._changes[:]},
                 lambda missing: not missing, timeout=10)
        return self._changes[:]

    def versions(self, name):
        return [body for _, body in self.changes() if body["metadata"]["name"] == name]

    def stop(self):
        self._watch.interrupt()
        self._thread.join()


class History:
    def __init__(self, api):
        self.nodes = Recorder(api, "Node")
        self.nodewrights = Recorder(api, "NodeWright")

    def stop(self):
        self.nodes.stop()
        self.nodewrights.stop()

    def cordons(self):
        """The set of cordoned nodes' names, after each change to a Node."""
        sets = [set()]
        for change, node in self.nodes.changes():
            name = {node["metadata"]["name"]}
            cordoned = change != "DELETED" and status.is_cordoned(node)
            sets.append(sets[-1] | name if cordoned else sets[-1] - name)
        return sets

    def most_cordoned_at_once(self):
        return max(map(len, self.cordons()))

    def ever_cordoned(self):
        return set().union(*self.cordons())

    def statuses(self, resource):
        """Every value that the NodeWright's `status.status` has had."""
        return {body.get("status", {}).get("status")
                for body in self.nodewrights.versions(resource)} - {None}

    def node_statuses(self, node, resource):
        """Every value that the node's `status_` annotation has had."""
        return {status.annotation(body, f"status_{resource}")
                for body in self.nodes.versions(node.name)} - {None}

    def package_states(self, node, resource):
        """Every entry that the node's `nodeState_` annotation has held."""
        return [entry for body in self.nodes.versions(node.name)
                for entry in status.node_state(body, resource).values()]
