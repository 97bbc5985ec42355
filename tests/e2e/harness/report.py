"""What is printed under a failed test."""

import yaml

from nodelab import kube
from nodelab.util import LabError, tail

OBJECT_LINES_MAX = 150
LOG_LINES_MAX = 50


def sections(fleet):
    """Yields (title, text). A part of the lab that is broken does not hide the others."""
    parts = [("NodeWrights", _objects, fleet.api, "NodeWright", ["status"]),
             ("Skyhooks", _objects, fleet.api, "Skyhook", ["status"]),
             ("NodeAssignments", _objects, fleet.api, "NodeAssignment", ["spec", "status"]),
             ("Nodes", _objects, fleet.api, "Node", ["spec"]),
             ("coordinator", lambda: tail(fleet.coordinator.log(), LOG_LINES_MAX))]
    parts += [(node.name, _host, node) for node in fleet.nodes]
    for title, describe, *args in parts:
        try:
            yield title, describe(*args)
        except (LabError, *kube.CONNECTION_ERRORS) as error:
            yield title, f"unavailable: {error}"


def _objects(api, kind, fields):
    def describe(body):
        brief = {"annotations": body["metadata"].get("annotations"),
                 **{field: body.get(field) for field in fields}}
        text = yaml.safe_dump({body["metadata"]["name"]: brief}, default_flow_style=None, width=160)
        return "\n".join(text.splitlines()[:OBJECT_LINES_MAX])

    return "\n".join(map(describe, api.list(kind)))


def _host(node):
    boots = node.boot_ids()
    runs = [f"boot {boots.index(run.boot_id) + 1}: {run.package} {run.mode} -> {run.exit_code}"
            for run in node.runs()]
    journal = node.journal_text("--output=short-precise", "--no-hostname", "--unit=nodewright-*",
                                "--unit=systemd-logind.service")
    return "\n".join([f"{'up' if node.is_up() else 'down'}, {len(boots)} boot(s)",
                      *runs[-LOG_LINES_MAX:], tail(journal, LOG_LINES_MAX)])
