"""The plugin's commands that read the whole fleet, each against a bare client that makes the same reads."""

import contextlib
import json
import time
from types import SimpleNamespace as Figures

from harness import manifests
from nodelab import layout, network, pki
from nodelab.util import run

from . import audit, resource
from .floors import BareClient
from .rig import package

TURNS = 3

# The audit log leaves the administrator out.
USER = "kube-scheduler"
JSON = "application/json"
METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


def _run(rig, arguments):
    recording, began = audit.Recording(), time.monotonic()
    run(*network.command(network.CONTROL, [
        "env", f"KUBECONFIG={pki.kubeconfig_path(USER)}", "NO_PROXY=*", "no_proxy=*",
        layout.BUILD / "kubectl-nodewright", *arguments]))
    seconds = time.monotonic() - began
    time.sleep(0.5)  # The log is written after the answer.
    return seconds, [request for request in recording.requests()
                     if request.user == USER and request.verb in ("get", "list") and request.succeeded()]


def _repeat(rig, reads, nodes_as):
    with contextlib.closing(BareClient()) as client:
        began = time.monotonic()
        for read in reads:
            accept = nodes_as if (read.verb, read.resource) == ("list", "nodes") else JSON
            client.begin("GET", read.uri, rig.token_of(USER), accept=accept)
            client.answer().read()
        return time.monotonic() - began


def measure(rig):
    edit = layout.STATE / "edit.json"
    edit.write_text(json.dumps(manifests.nodewright(resource.NAME, {resource.NAME: package("3.0.0")},
                                                    interruptionBudget={"percent": 10})))
    commands = {"status": [resource.NAME], "why": [resource.NAME], "plan": ["-f", edit], "report": []}

    figures = {}
    for verb, arguments in commands.items():
        turns = []
        for _ in range(TURNS):
            seconds, reads = _run(rig, [verb, *arguments])
            turns.append((seconds, _repeat(rig, reads, METADATA_LIST if verb == "report" else JSON)))
        figures[verb] = Figures(seconds=min(turn[0] for turn in turns), floor=min(turn[1] for turn in turns))
    return figures
