"""Reads the product's public keys out of Node and NodeWright objects."""

import json

PREFIX = "nodewright.nvidia.com/"
PREFIXES = {"NodeWright": PREFIX, "Skyhook": "skyhook.nvidia.com/"}


def is_cordoned(node):
    return node["spec"].get("unschedulable", False)


def annotation(body, key, kind="NodeWright"):
    return body["metadata"].get("annotations", {}).get(PREFIXES[kind] + key)


def label(body, key, kind="NodeWright"):
    return body["metadata"].get("labels", {}).get(PREFIXES[kind] + key)


def node_state(node, resource, kind="NodeWright"):
    """Maps `name|version` to that package's entry."""
    return json.loads(annotation(node, f"nodeState_{resource}", kind) or "{}")


def condition(body, type):
    conditions = body.get("status", {}).get("conditions", [])
    return next((entry for entry in conditions if entry["type"] == type), None)
