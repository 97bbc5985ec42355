"""A package that waits for the test, for seeing which nodes work together."""

import time

from nodelab.util import in_parallel, wait_for

from .status import PREFIX

NOOP = {"type": "noop"}
GATE = "wait_while hold; ! flag broken"
PRODUCT_ACCOUNTS = ["nodewright-agent", "nodewright-coordinator"]


def gated_package(fleet, name="tuning", steps=None, **fields):
    """Returns spec.packages. Its config step waits on the flag "hold", and fails on "broken"."""
    return {name: fleet.package(name, {"config": GATE, **(steps or {})},
                                **{"interrupt": NOOP, **fields})}


def hold(*nodes):
    for node in nodes:
        node.set_flag("hold")


def configure_agents(nodes, **settings):
    in_parallel(lambda node: node.configure_agent(**settings), nodes)


def in_pick_order(nodes):
    return sorted(nodes, key=lambda node: (node.get()["metadata"]["creationTimestamp"], node.name))


def product_writes(fleet):
    """What the daemons have asked to write, apart from the Lease."""
    return [f"{event['user']['username']} {event['verb']} {event['requestURI']}"
            for event in fleet.writes()
            if event["user"].get("username", "").rpartition(":")[2] in PRODUCT_ACCOUNTS
            and event["objectRef"]["resource"] != "leases"]


def wait_until_quiet(fleet, seconds=0.4):
    """Waits for a spell with no write, so that whatever was going to start has done so."""
    first_seen = {}

    def spell():
        count = len(product_writes(fleet))
        return time.monotonic() - first_seen.setdefault(count, time.monotonic())

    wait_for("the daemons to stop writing", spell, lambda seen: seen >= seconds, interval=0.1)


def at_work(fleet):
    """The nodes that are in a step."""
    return {node for node in fleet.nodes for run in node.runs()[-1:] if run.end is None}


def expect_batch(fleet, *nodes):
    """Waits for these nodes to be held in a step, and requires that no other joins them."""
    wait_for(f"{nodes} to be at work", lambda: at_work(fleet), lambda seen: seen >= set(nodes))
    wait_until_quiet(fleet)
    assert at_work(fleet) == set(nodes)


def release(*nodes):
    for node in nodes:
        node.clear_flag("hold")


def pass_batch(fleet, *nodes):
    """Like expect_batch, and then lets the nodes go on."""
    expect_batch(fleet, *nodes)
    release(*nodes)
    wait_for(f"{nodes} to leave their steps", lambda: at_work(fleet) & set(nodes),
             lambda seen: not seen)


def wait_for_node_status(node, resource, value):
    wait_for(f"{node} to read {value} for {resource}", lambda: node.status(resource),
             lambda seen: seen == value)


def cordon_holds(body):
    """The resources that hold the cordon of this Node."""
    return {key.removeprefix(f"{PREFIX}cordon_") for key in body["metadata"].get("annotations", {})
            if key.startswith(f"{PREFIX}cordon_")}


def switch(rollout, name, on):
    """Sets or removes the annotation "pause" or "disable"."""
    rollout.patch({"metadata": {"annotations": {PREFIX + name: "true" if on else None}}})


def wait_until_gone(rollout):
    wait_for(f"{rollout.name} to go", lambda: rollout.api.find("NodeWright", rollout.name),
             lambda seen: seen is None)
