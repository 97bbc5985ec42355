"""Input that is bad or past a limit is refused by name, and holds up nothing else."""

import contextlib
import json

from harness import wait_for
from harness.front import Front, Reply
from nodelab.registry import digest_of


def test_bad_resources_and_a_bad_report_hold_up_no_other(fleet):
    bad_node, *others = fleet.nodes
    package = fleet.package("motd", {"apply": ""})
    nobody = {"matchLabels": {"chosen": "never"}}

    # The API server stores a NUL in a key or an annotation, and every watcher is sent it.
    odd = fleet.roll_out("a-odd", {"motd": package | {"configMap": {"a\0": ""}}}, nodeSelectors=nobody)
    big = fleet.roll_out("b-big", {f"p{number}x": package for number in range(129)})
    others[0].patch({"metadata": {"annotations": {"note": "a\0b"}}})
    wait_for("the agent's first report", bad_node.report)
    bad_node.stop_agent()
    entries = [{"name": "motd", "version": version, "stage": "apply", "state": "complete",
                "config": {"\0": ""}} for version in ("1", "1" * 500000)]
    fleet.api.patch("NodeAssignment", bad_node.name, subresource="status",
                    patch={"status": {"resources": [{"name": "good", "entries": entries}]}})

    good = fleet.roll_out("good", {"motd": package})

    wait_for("the other nodes to complete", good.status, lambda seen: seen.get("completeNodes") == "2/3")
    assert "version: is over the limit of 128 bytes" in good.wait_for_condition("Waiting")["message"]
    assert "129 packages are over the limit of 128" in big.wait_for_condition("InvalidSpec")["message"]
    assert r"configMap.a\x00: is not a usable file name" in odd.wait_for_condition("InvalidSpec")["message"]


def index_chain(length):
    """The bodies of indexes that each name the next, by tag or digest. The first has the tag "deep"."""
    bodies, body = {}, b"{}"
    for _ in range(length):
        bodies[digest_of(body)] = body
        body = json.dumps({"manifests": [{"digest": digest_of(body)}]}).encode()
    return bodies | {"deep": body}


def test_a_registry_that_goes_past_a_limit_is_refused(fleet, node):
    blob = {"digest": digest_of(b""), "size": 0}
    manifests = index_chain(6) | {"large": b" " * (4 * 1024 * 1024 + 1),
                                  "layers": json.dumps({"config": blob, "layers": 257 * [blob]}).encode()}

    def answer(request):
        name = request.path.rpartition("/")[2]
        if name == "loop":
            return Reply(307, {"Location": request.path})
        return Reply(200, {}, manifests.get(name, b""))

    with contextlib.closing(Front(answer)) as front:
        for tag, refusal in [("large", "over the limit of 4194304 bytes"), ("layers", "limit of 256"),
                             ("deep", "deeper than the limit of 4"), ("loop", "more than 10 times")]:
            result = node.run("nodewright-agent", "validate", f"{front.host}/tool:{tag}", check=False)

            assert result.returncode == 1 and refusal in result.stdout + result.stderr
