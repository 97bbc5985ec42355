"""The chart's viewer and editor roles are enough for the plugin's verbs that they are meant for."""

import json
import re

import pytest

from harness import manifests, plugin
from nodelab import control_plane, layout, pki
from nodelab.util import run, wait_for

USERS = ("viewer", "editor")


@pytest.fixture
def roles(fleet):
    objects = run(layout.BIN / "helm", "template", layout.CHECKOUT / "packaging/chart",
                  f"--namespace={layout.NAMESPACE}", "--kube-version=1.31.0",
                  "--set=image.repository=registry.example/nodewright",
                  "--set=rbac.createNodeWrightViewerRole=true,rbac.createNodeWrightEditorRole=true",
                  "--show-only=templates/user-roles.yaml")
    for user in USERS:
        for kind in ("ClusterRole", "Role"):
            objects += "\n---\n" + json.dumps({
                "apiVersion": "rbac.authorization.k8s.io/v1", "kind": f"{kind}Binding",
                "metadata": {"name": user, "namespace": layout.NAMESPACE},
                "roleRef": {"kind": kind, "name": f"nodewright-{user}-role"},
                "subjects": [{"kind": "ServiceAccount", "name": user, "namespace": layout.NAMESPACE}]})
        objects += "\n---\n" + json.dumps({"apiVersion": "v1", "kind": "ServiceAccount",
                                           "metadata": {"name": user, "namespace": layout.NAMESPACE}})

    fleet.kubectl("create", "--filename=-", input=objects)
    for user in USERS:
        control_plane.log_in_service_account(fleet.api, user)
    yield
    fleet.kubectl("delete", "--filename=-", "--wait=false", input=objects)


def test_a_viewer_can_look_and_an_editor_can_act(fleet, node, roles, tmp_path):
    def as_user(user, command, status=0):
        return plugin.run(*command.split(), status=status, env={"KUBECONFIG": pki.kubeconfig_path(user)})

    steps = {"apply": "echo tuned", "config": ""}
    packages = {"tuning": fleet.package("tuning", steps, configMap={"a": "1"}, verify={})}
    (tmp_path / "tune.json").write_text(json.dumps(manifests.nodewright("tune", packages)))
    rollout = fleet.roll_out("tune", packages)
    rollout.wait_until_complete()
    rollout.edit("tuning", configMap={"a": "2"})
    rollout.wait_until_complete()
    wait_for("the roles to take effect", lambda: [as_user(user, "history tune", None) for user in USERS],
             lambda results: not any(result.returncode for result in results))

    for command in ("status tune --wait", "why tune", f"plan -f {tmp_path}/tune.json", "node status",
                    "node list --nodewright tune", "package status tuning --nodewright tune", "report"):
        as_user("viewer", command)
    logs = "package logs tuning --nodewright tune"
    reapply = f"reapply tune {node.name} --package tuning -y"
    for command in (logs, "pause tune -y", "reset tune -y", "undo tune -y", reapply):
        assert re.search("forbidden|may not", as_user("viewer", command, status=1).stderr)
    assert "forbidden" in as_user("viewer", "verify tune", status=2).stderr

    assert "tuned" in as_user("editor", logs).stdout
    as_user("editor", "verify tune")
    for command in ("pause tune -y", "resume tune -y", "undo tune -y", "dp reset tune -y", "reset tune -y"):
        as_user("editor", command)
    node.wait_for_step("apply", count=2)
