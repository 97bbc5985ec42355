"""The measurements on lab nodes, with the real agent."""

import io
import itertools
import json
import shutil
import string
import sys
import tarfile
import time
from types import SimpleNamespace as Figures

from harness import manifests
from harness.fleet import Fleet
from nodelab import cluster, layout, network
from nodelab.util import LabError, run, say

from . import audit, resource
from .process import MIB, status_field
from .server import ApiServer

SMALL_LAYER_MIB = 2
PULLS = 2

# A child's peak RSS starts from its parent's, so the parent is a new and small process.
TIMER = """
import os, sys, time
began = time.monotonic()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.monotonic() - began} {usage.ru_maxrss * 1024}")
sys.exit(status != 0)
"""


def _agent_status(node):
    return node.sh(f"cat /proc/{node.agent_pid()}/status")


def agent(size, options):
    cluster.up(size)
    ApiServer(with_bodies=True, fairness=options.fairness)
    fleet = Fleet()
    package = fleet.package(resource.NAME, {"apply": "", "config": "", "post-interrupt": ""},
                            interrupt=resource.REBOOT)
    resource.introduce(fleet.api, size)

    recording = audit.Recording()
    resource.roll_out(fleet.api, package, size)
    recording.wait_for_quiet()
    # Among so few nodes, the resource's own writes would count for too much.
    writes = [write for write in recording.writes() if write.subject() in map(str, fleet.nodes)]
    if any(node.boot_count() != 2 for node in fleet.nodes):
        raise LabError("the rollout is complete, but not every node has rebooted once")
    reads = recording.reads()
    say(f"writes for each real node: {audit.describe(writes, size)}")
    say(f"reads by each real agent: {audit.describe(reads, size)}")

    for write in recording.reports()["node-1"]:
        report = write.body[0]["value"]
        say(f"node-1 reported after {write.received - recording.began:.1f} s: "
            f"{report.get('waiting', {}).get('message', 'it waits for nothing')}")

    # Long enough for most watches to be renewed.
    seconds = 2 * options.rest
    before = [_agent_status(node) for node in fleet.nodes]
    time.sleep(seconds)
    after = [_agent_status(node) for node in fleet.nodes]
    sleeps = [sum(status_field(status, "voluntary_ctxt_switches") for status in statuses)
              for statuses in (before, after)]
    return Figures(writes=len(writes) / size, reads=len(reads) / size,
                   wake_ups=(sleeps[1] - sleeps[0]) / size / seconds * 60,
                   anonymous=max(status_field(status, "RssAnon") for status in after))


def packages(count, options):
    cluster.up(1)
    ApiServer(with_bodies=False, fairness=options.fairness)
    fleet = Fleet()
    node = fleet.nodes[0]
    letters = string.ascii_lowercase
    names = [f"part-{first}{second}" for first in letters for second in letters][:count]
    entries = {name: fleet.package(name, {"apply": "", "config": ""}) for name in names}
    resource.introduce(fleet.api, 1)

    def cpu():
        return int(node.sh(f"cat /proc/{node.agent_pid()}/schedstat").split()[0]) / 1e9

    recording, before = audit.Recording(), cpu()
    resource.roll_out_new(fleet.api, [manifests.nodewright("many", entries)], 1)
    seconds = recording.wait_for_quiet() - recording.began
    say(f"{count} packages took {seconds:.1f} s; for each: "
        f"{audit.describe(recording.writes() + recording.reads(), count)}")
    return cpu() - before


def _push_programs(registry, mebibytes):
    """Pushes an image whose one layer holds one file of that size, made of program binaries."""
    data = bytearray()
    programs = itertools.cycle(sorted(layout.BIN.iterdir()))
    while len(data) < mebibytes * MIB:
        data += next(programs).read_bytes()

    layer, entry = io.BytesIO(), tarfile.TarInfo("skyhook-package/programs")
    entry.size = mebibytes * MIB
    with tarfile.open(fileobj=layer, mode="w") as archive:
        archive.addfile(entry, io.BytesIO(data))
    return registry.push_layers([layer.getvalue()], f"programs:{mebibytes}") + f":{mebibytes}"


def _timed(argv, input=""):
    *output, figures = run(sys.executable, "-S", "-c", TIMER, *argv, input=input).splitlines()
    seconds, rss = figures.split()
    return Figures(seconds=float(seconds), rss=int(rss), output="\n".join(output))


def _pull_as_agent(node, reference):
    store = "/var/tmp/store"
    pull = _timed(node.command(["nodewright-agent", "pull"]),
                  json.dumps({"reference": reference, "store": store}))
    if not any(node.disk.path(store).rglob("programs")):
        raise LabError(f"the agent did not pull {reference}: {pull.output}")
    shutil.rmtree(node.disk.path(store))
    return pull


def _pull_with_tools(node, reference):
    """On the node's disk and in its network, though the node's root has neither tool."""
    folder = node.disk.path("/var/tmp/tools")
    (folder / "certificates").mkdir(parents=True)
    shutil.copy(layout.CA, folder / "certificates")
    copy = _timed(network.command(node.netns, [
        "env", "NO_PROXY=*", "no_proxy=*", "skopeo", "--insecure-policy", "copy", "--quiet",
        f"--src-cert-dir={folder}/certificates", f"docker://{reference}", f"oci:{folder}/image:it"]))
    unpack = _timed(["umoci", "unpack", f"--image={folder}/image:it", folder / "bundle"])
    shutil.rmtree(folder)
    return Figures(seconds=copy.seconds + unpack.seconds)


def pull(mebibytes, options):
    lab = cluster.up(1)
    node = lab.nodes[0]
    small, large = (_push_programs(lab.registry, size) for size in (SMALL_LAYER_MIB, mebibytes))
    ours, theirs = zip(*[(_pull_as_agent(node, large), _pull_with_tools(node, large)) for _ in range(PULLS)])
    return Figures(seconds=min(each.seconds for each in ours), floor=min(each.seconds for each in theirs),
                   rss=max(each.rss for each in ours), small_rss=_pull_as_agent(node, small).rss)
