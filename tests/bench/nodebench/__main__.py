"""The command line."""

import argparse
import collections
import contextlib
import os
import shutil
import sys
import time
from pathlib import Path

from nodelab import cluster, layout, release
from nodelab.util import LabError, run, say, tail

from . import fleet, hosts, shapes, table
from .rig import Rig

# Each part's sizes, as the targets ask for them, and what it measures.
PARTS = {
    "rollout": ([500, 5000], "CPU, writes, pods, the resource's object and the spread of grants"),
    "server": ([1000], "the API server's and etcd's CPU for a rollout, against the last release's"),
    "busy": ([500], "writes in a rollout with a limit, a window and pods to drain"),
    "memory": ([15000], "the coordinator's peak RSS, with one resource"),
    "crowd": ([5000], "the same with five resources and a MaintenancePolicy"),
    "resources": ([10, 80], "the coordinator's CPU and status writes for that many resources on two nodes"),
    "plugin": ([5000], "status, why, plan and report against a bare client"),
    "rest": ([1000], "requests at rest"),
    "report": ([100, 5000], "the coordinator's CPU for one report"),
    "batches": ([100, 5000], "the time between batches"),
    "floor": ([1000], "a rollout against a bare client"),
    "watches": ([1000, 5000], "what the agents' watches cost the API server"),
    "restart": ([1000, 5000], "the spread of agents after a restart of the API server"),
    "agent": ([3], "real agents: writes, memory and wake-ups"),
    "packages": ([13, 128], "a real agent's CPU for that many packages"),
    "pull": ([1024], "pulling a layer of that many MiB"),
}
ON_HOSTS = {"agent": hosts.agent, "packages": hosts.packages, "pull": hosts.pull}
IN_OWN_LABS = {"busy": shapes.busy, "memory": shapes.memory, "crowd": shapes.crowd,
               "resources": shapes.resources} | ON_HOSTS


def part_argument(text):
    name, given, listed = text.partition("=")
    if name not in PARTS:
        raise argparse.ArgumentTypeError(f"there is no part {name!r}, only {', '.join(PARTS)}")
    if not given:
        return name, PARTS[name][0]

    least = 1 if name in IN_OWN_LABS else 3 * fleet.BATCH_SIZE
    if not all(size.isdecimal() and int(size) >= least for size in listed.split(",")):
        raise argparse.ArgumentTypeError(f"the sizes of {name} must be numbers from {least}, not {listed!r}")
    return name, sorted({int(size) for size in listed.split(",")})


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="tests/bench/bench", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Measures the coordinator and the agent in the lab, which it replaces.",
        epilog="parts:\n" + "\n".join(f"  {name + '=' + ','.join(map(str, sizes)):22}{what}"
                                      for name, (sizes, what) in PARTS.items()))
    parser.add_argument("parts", nargs="*", type=part_argument, metavar="PART[=SIZE,...]",
                        help="all of them by default")
    parser.add_argument("--rest", type=float, default=30, metavar="SECONDS",
                        help="how long a fleet at rest is observed (default 30)")
    parser.add_argument("--step", type=float, default=0, metavar="SECONDS",
                        help="how long each stage and reboot of a played rollout takes (default 0)")
    parser.add_argument("--fairness", action="store_true", help="leave API priority and fairness on")
    parser.add_argument("--release", action="store_true",
                        help="measure the last release's daemons, in the parts with played nodes")
    parser.add_argument("--perf", type=Path, metavar="FOLDER",
                        help="profile the coordinator into FOLDER/PART-SIZE.data, which distorts the figures")
    options = parser.parse_args()
    if options.rest <= 0 or options.step < 0:
        parser.error("--rest must be above 0, and --step not below")
    if options.perf and not shutil.which("perf"):
        parser.error("--perf needs perf, which Debian has in linux-perf")
    options.parts = dict(options.parts) or {name: sizes for name, (sizes, _) in PARTS.items()}
    if options.release and options.parts.keys() & ON_HOSTS:
        parser.error(f"--release needs a list of parts without {', '.join(ON_HOSTS)}")
    return options


def build_release():
    tree = release.ensure()
    run("env", "-i", f"PATH={layout.SYSTEM_PATH}", "make", "-C", tree, "build/bench-load")
    return tree


@contextlib.contextmanager
def own_lab(what, failures):
    """A failure costs the table only the rows of that lab."""
    cluster.down()
    try:
        yield
    except (LabError, OSError) as error:
        failures.append(what)
        for log in [*layout.LOGS.glob("coordinator.log"), *layout.LOGS.glob("load-*.log")]:
            say(f"the end of {log.name}:\n{tail(log.read_text(errors='replace'), 10)}")
        say(f"{what} failed: {error}")
    finally:
        cluster.down()


def measure(options, figures, failures):
    fleets = collections.defaultdict(set)
    for part, sizes in options.parts.items():
        for size in sizes if part not in IN_OWN_LABS else []:
            fleets[size].add(part)

    for size, parts in sorted(fleets.items()):
        with own_lab(f"the fleet of {size}", failures):
            for part, measured in fleet.measure(size, parts, options):
                if part in parts:
                    figures[part][size] = measured

        if size in figures["server"]:
            # Bodies in the audit log cost the server CPU, so they are kept for both or for neither.
            former = argparse.Namespace(**vars(options) | {"tree": build_release()})
            ours = figures["server"].pop(size)
            with own_lab(f"the release's fleet of {size}", failures):
                theirs = fleet.rollout(Rig(size, former, with_bodies="floor" in parts)).server_cpu
                figures["server"][size] = (ours, theirs)

    for part, function in IN_OWN_LABS.items():
        for size in options.parts.get(part, []):
            with own_lab(f"{part}={size}", failures):
                figures[part][size] = function(size, options)


def main():
    options = parse_arguments()
    figures, failures, began = collections.defaultdict(dict), [], time.monotonic()
    try:
        cluster.build("all", "build/bench-load")
        options.tree = build_release() if options.release else layout.CHECKOUT
        measure(options, figures, failures)
    except LabError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        failures.append("what was interrupted")

    say(f"took {time.monotonic() - began:.0f} s on {os.cpu_count()} cores")
    print(table.render(figures, {part for part, sizes in options.parts.items() if sizes != PARTS[part][0]}))
    if failures:
        sys.exit(f"bench: the table lacks figures of {', '.join(failures)}")


main()
