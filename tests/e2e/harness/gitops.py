"""Reads a resource as Argo CD and Flux do."""

import subprocess

import yaml

from nodelab import layout

from . import status

ARGO_PATCH = layout.BUILD.parent / "packaging/argocd/health.yaml"


def lua_value(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"[{lua_value(key)}]={lua_value(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(lua_value, value)) + "}"
    if isinstance(value, str):
        return '"' + "".join(f"\\{byte:03}" for byte in value.encode()) + '"'
    return "nil" if value is None else str(value).lower()


def argo_health(body):
    """Runs the shipped script under Lua 5.1, with no library. Returns its status and its message."""
    key = f"resource.customizations.health.{body['apiVersion'].split('/')[0]}_{body['kind']}"
    script = yaml.safe_load(ARGO_PATCH.read_text())["data"][key]
    program = f"""
        local check = assert(loadstring({lua_value(script)}))
        setfenv(check, {{obj = {lua_value(body)}, ipairs = ipairs, pairs = pairs}})
        getmetatable("").__index = nil
        local health = check()
        io.write(health.status, "\\n", health.message)"""
    result = subprocess.run(["lua5.1", "-"], input=program, capture_output=True, text=True)
    assert not result.stderr, result.stderr
    return tuple(result.stdout.split("\n", 1))


def kstatus(body):
    """kstatus's rules for a kind that it does not know, in their order."""
    def holds(type):
        return (status.condition(body, type) or {}).get("status")

    generation = body["metadata"]["generation"]
    if "deletionTimestamp" in body["metadata"]:
        return "Terminating"
    if body.get("status", {}).get("observedGeneration", generation) != generation:
        return "InProgress"
    if holds("Reconciling") == "True":
        return "InProgress"
    if holds("Stalled") == "True":
        return "Failed"
    return "Current" if holds("Ready") in ("True", None) else "InProgress"
