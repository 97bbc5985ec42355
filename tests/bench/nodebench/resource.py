"""The NodeWrights that the benchmark rolls out."""

import contextlib
import json
import threading
import time
from typing import NamedTuple

from harness import manifests
from nodelab import kube
from nodelab.util import LabError, wait_for

from . import audit

NAME = "tuning"
REBOOT = {"type": "reboot"}
STALL_SECONDS = 300


class Version(NamedTuple):
    seen: float
    size: int
    status: dict


def size_of(body):
    return len(json.dumps(body, separators=(",", ":")))


@contextlib.contextmanager
def followed(api):
    """Yields a list that grows by each version of the resource."""
    watch = api.watch("NodeWright")
    versions = []

    def follow():
        with contextlib.suppress(*kube.CONNECTION_ERRORS):
            for _, body in watch:
                versions.append(Version(time.time(), size_of(body), body.get("status", {})))

    threading.Thread(target=follow, daemon=True).start()
    try:
        yield versions
    finally:
        watch.interrupt()


def _wait_until_complete(versions, body, size):
    def progress():
        status = versions[-1].status if versions else {}
        if versions and time.time() > versions[-1].seen + STALL_SECONDS:
            raise LabError(f"the status has not changed for {STALL_SECONDS} s: {status.get('conditions')}")
        return [status.get(key) for key in ("observedGeneration", "status", "completeNodes")]

    goal = [body["metadata"]["generation"], "complete", f"{size}/{size}"]
    wait_for(f"the status to be {goal}", progress, goal.__eq__, timeout=STALL_SECONDS + size, interval=0.1)


def introduce(api, size):
    """Creates it with no package, which makes every node known to the coordinator."""
    recording = audit.Recording()
    with followed(api) as versions:
        _wait_until_complete(versions, api.create(manifests.nodewright(NAME, {})), size)
    wait_for("every agent to report", lambda: len(recording.reports()), size.__eq__, 60 + size, interval=1)
    recording.wait_for_quiet(2)
    return recording


def set_package(api, package, **spec):
    return api.patch("NodeWright", NAME, {"spec": {"packages": {NAME: package}, **spec}})


def roll_out(api, package, size):
    """Takes it to every node at once. Returns the resource's versions, from the one before the edit."""
    with followed(api) as versions:
        edited = set_package(api, package, interruptionBudget={"percent": 100})
        _wait_until_complete(versions, edited, size)
    return versions


def roll_out_new(api, bodies, size):
    """Creates further resources at once, and waits until all are complete."""
    def pending():
        return [body["metadata"]["name"] for body in api.list("NodeWright")
                if body.get("status", {}).get("completeNodes") != f"{size}/{size}"]

    for body in bodies:
        api.create(body)
    wait_for("the resources to be complete", pending, lambda names: not names, STALL_SECONDS + size, 1)
