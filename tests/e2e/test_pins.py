"""One revision runs one image on every node, whatever becomes of its tag."""

import shutil

import pytest

from harness import plugin, wait_for
from harness.why import Answer
from nodelab import layout, registry

pytestmark = pytest.mark.hosts

RAN = "/var/lib/lab/ran"


def push(fleet, mark, config="", **fields):
    """Each stage notes which push it is from. Returns the package, and what its tag now stands for."""
    note = f"echo -n {mark} >>{RAN}"
    package = fleet.package("tool", {"apply": note, "config": f"{config}\n{note}", "post-interrupt": note},
                            **fields)
    return package, (manifests_folder() / "tags/1.0.0/current/link").read_text()


def manifests_folder():
    return layout.STATE / "registry/docker/registry/v2/repositories/tool/_manifests"


def drop(digest):
    """As a registry's garbage collection does."""
    shutil.rmtree(manifests_folder() / "revisions" / digest.replace(":", "/"))


def push_index(fleet, digest):
    """Moves the tag to an index with the image for this architecture, and returns the index's digest."""
    blob = layout.STATE / f"registry/docker/registry/v2/blobs/sha256/{digest[7:9]}/{digest[7:]}/data"
    image = {"mediaType": f"{registry.OCI}.manifest.v1+json", "digest": digest, "size": blob.stat().st_size}
    return fleet.registry.push_manifest("tool", "1.0.0", {
        "schemaVersion": 2, "mediaType": f"{registry.OCI}.index.v1+json",
        "manifests": [image | {"platform": {"os": "linux", "architecture": architecture}}
                      for architecture in ("s390x", registry.ARCHITECTURE)]})["digest"]


def ran(nodes):
    return [node.read(RAN) if node.exists(RAN) else "" for node in nodes]


def test_a_moved_tag_changes_nothing_until_the_pinned_image_is_gone_and_the_user_retries(fleet):
    first, joins, last = fleet.nodes
    first.set_flag("hold")
    first.label({"pool": "a"})
    package, image = push(fleet, "A", "wait_while hold", interrupt={"type": "reboot"})
    pinned = push_index(fleet, image)
    rollout = fleet.roll_out("tune", {"tool": package}, nodeSelectors={"matchLabels": {"pool": "a"}})
    first.wait_for_step("config")

    _, moved = push(fleet, "B")
    first.clear_flag("hold")
    rollout.wait_until_complete()
    joins.label({"pool": "a"})
    rollout.wait_until(lambda status: status["completeNodes"] == "2/2")

    assert ran([first, joins]) == ["AAA", "AAA"]
    assert rollout.status()["rollout"]["images"]["tool"]["digest"] == pinned
    assert plugin.data("status", "tune")["images"] == {"tool": {"digest": pinned, "resolvedBy": first.name}}
    assert pinned in plugin.run("status", "tune").stdout

    drop(pinned)
    last.label({"pool": "a"})
    answer = Answer(fleet, "tune", {last: "PinnedImageUnavailable"}, failed=1)
    assert "no longer has that digest" in " ".join(answer.text.split()) and moved in answer.text
    assert not any(last.name in nodes for nodes in fleet.history.cordons())

    answer.follow("PinnedImageUnavailable")
    rollout.wait_until(lambda status: status["completeNodes"] == "3/3")
    assert ran(fleet.nodes) == ["AAA", "AAA", "BBB"]


def test_a_retry_runs_the_fix_that_was_pushed_under_the_same_tag_and_says_so(fleet):
    done, fails, waits = fleet.nodes
    fails.configure_agent(JOB_BACKOFF_LIMIT="0")
    fails.set_flag("odd")
    package, broken = push(fleet, "A", "if flag odd; then exit 1; fi")
    rollout = fleet.roll_out("tune", {"tool": package}, interruptionBudget={"count": 1})
    Answer(fleet, "tune", {fails: "StepFailed", waits: "BudgetExhausted"}, failed=1)

    _, fixed = push(fleet, "B")
    plugin.run("retry", "tune", fails)
    rollout.wait_until_complete()

    assert ran(fleet.nodes) == ["AA", "AB", "BB"]
    assert f"from {broken} to {fixed}" in rollout.condition("ImageMoved")["message"]
    assert f"its tag has moved from {broken}" in plugin.run("status", "tune").stdout
    wait_for("the event", lambda: [event["message"] for event in fleet.api.list("Event", "default")],
             lambda seen: any(fixed in message for message in seen))


def test_a_node_cannot_pin_another_version_of_the_package(fleet):
    liar, honest = fleet.nodes[:2]
    fleet.package("tool", {"apply": f"echo -n old >>{RAN}"}, version="0.9.0")
    older = (manifests_folder() / "tags/0.9.0/current/link").read_text()
    package, _ = push(fleet, "A")
    honest.cut_off("registry")
    liar.cut_off("registry")
    rollout = fleet.roll_out("tune", {"tool": package}, nodes=[liar, honest],
                             interruptionBudget={"count": 2})
    liar.wait_for_wait("PullingImage")
    liar.stop_agent()

    [report] = liar.report()["resources"]
    lie = {"revision": rollout.status()["rollout"]["revision"], "resolved": {"digests": {"tool": older}}}
    fleet.api.patch("NodeAssignment", liar.name, {"status": {"resources": [report | lie]}},
                    subresource="status")
    rollout.wait_until(lambda status: "images" in status["rollout"])
    honest.reconnect()

    rollout.wait_to_say(honest.name, "declares version 0.9.0")
    assert honest.runs() == []
