"""The measurements on a played fleet. Each returns its figures; table.py judges them."""

import bisect
import statistics
import time
from types import SimpleNamespace as Figures

from harness import manifests
from nodelab.util import LabError, in_parallel, wait_for

from . import audit, floors, nodes, plugin, resource
from .process import describe_cpu
from .rig import Rig, package

BATCH_SIZE = 4
BATCHES = 15
STEPPED_NODES = 2
STATUS_WINDOW = 10
TIMED_WRITES = 500

# More than a report's delay, and than the interval between writes of a status.
QUIET = 1.5


def busiest(times, seconds):
    """The most that fall into any span of that length."""
    times = sorted(times)
    return max((bisect.bisect_left(times, start + seconds) - n for n, start in enumerate(times)), default=0)


def spread(times, origin):
    return Figures(busiest=busiest(times, 1), half=statistics.median(times) - origin,
                   last=max(times) - origin)


def is_batch_change(before, after):
    def outline(status):
        return (status.get("status"), status.get("observedGeneration"),
                [(each.get("batch"), each.get("batchState"))
                 for each in status.get("compartmentStatuses", {}).values()])

    def admitted(status):
        return set(status.get("rollout", {}).get("admissions", {}))

    return outline(before) != outline(after) or bool(admitted(after) - admitted(before))


def rollout(rig):
    with rig.profiled("rollout"):
        tally = rig.tally(coordinator=rig.coordinator.cpu, load=rig.load.cpu)
        recording = audit.Recording()
        versions = resource.roll_out(rig.api, package("1.0.0"), rig.size)
        seconds = recording.wait_for_quiet() - recording.began
        cpu = tally.read()
    rig.connected_at = time.time()

    requests, writes, reads = list(recording.requests()), recording.writes(), recording.reads()
    rebooted = [body for body in rig.api.list("NodeAssignment")
                if body["status"]["bootID"] != nodes.FIRST_BOOT_ID]
    if len(rebooted) != rig.size:
        raise LabError(f"the rollout is complete, but {len(rebooted)} agents came back from a reboot")

    grants = {write.name: write.answered for write in reversed(writes)
              if write.resource == "nodeassignments" and write.verb == "patch" and write.succeeded()}
    changes = [(old, new) for old, new in zip(versions, versions[1:]) if old.status != new.status]
    routine = [new.seen for old, new in changes if not is_batch_change(old.status, new.status)]

    rig.say(f"rolled out in {seconds:.1f} s; CPU: {describe_cpu(cpu)}")
    rig.say(f"writes for each node: {audit.describe(writes, rig.size)}")
    rig.say(f"reads by each agent: {audit.describe(reads, rig.size)}")
    rig.say(f"{sum(each.code == 429 for each in requests)} requests were turned away; "
            f"{rig.lab.coordinator.log().count('event is lost')} events were lost")
    return Figures(
        seconds=seconds, cpu=cpu["coordinator"], server_cpu=cpu["API server"] + cpu["etcd"],
        writes=len(writes) / rig.size, reads=len(reads) / rig.size, requests=requests,
        pods=sum(write.verb == "create" and write.resource == "pods" for write in writes),
        grants=spread(grants.values(), recording.began), object_size=max(each.size for each in versions),
        status_writes=len(changes), routine_writes=busiest(routine, STATUS_WINDOW))


def rest(rig):
    with rig.profiled("rest"):
        recording, cpu = audit.Recording(), rig.coordinator.cpu()
        time.sleep(rig.options.rest)
        cpu = rig.coordinator.cpu() - cpu
    rig.say(f"at rest the coordinator takes {cpu / rig.options.rest:.2%} of a core")
    return Figures(seconds=rig.options.rest, writes=len(recording.writes()),
                   polls=sum(request.user == audit.AGENT and request.verb != "watch"
                             for request in recording.requests()))


def begin_batches(rig):
    """Begins a rollout in small batches, and holds the first in its first stage. Returns that batch's nodes,
    and a recording that begins once the others have said how busy they are."""
    def admitted():
        status = rig.api.get("NodeWright", resource.NAME)["status"]
        return [] if status["status"] == "complete" else sorted(status["rollout"].get("admissions", {}))

    recording = audit.Recording()
    rig.load.tell("steps held")
    rig.api.create(manifests.policy("batches", {"count": BATCH_SIZE}, initialBatch=BATCH_SIZE))
    resource.set_package(rig.api, package("2.0.0"), deploymentPolicy="batches", interruptionBudget=None)
    first = wait_for("the first batch", admitted, lambda names: len(names) == BATCH_SIZE, 300, 0.5)
    recording.wait_for_quiet()
    return first, audit.Recording()


def report(rig, first_batch):
    def cpu_during(action):
        cpu, began = rig.coordinator.cpu(), time.monotonic()
        action()
        return rig.coordinator.cpu() - cpu, time.monotonic() - began

    def step_nodes():
        for name in first_batch[:STEPPED_NODES]:
            while not rig.api.get("NodeAssignment", name)["status"].get("finished"):
                step = audit.Recording()
                rig.load.tell(f"step {name}")
                wait_for(f"{name} to report", step.reports, interval=0.2)
                step.wait_for_quiet(QUIET)

    rig.load.tell("heartbeats off")
    recording = audit.Recording()
    recording.wait_for_quiet(QUIET)
    idle_cpu, idle_seconds = cpu_during(lambda: time.sleep(rig.options.rest / 3))
    with rig.profiled("report"):
        cpu, seconds = cpu_during(step_nodes)
    rig.load.tell("heartbeats on")

    count = sum(map(len, recording.reports().values()))
    background = idle_cpu / idle_seconds * seconds
    rig.say(f"{count} single reports took {cpu * 1000:.1f} ms of CPU, {background * 1000:.1f} ms of it as at "
            f"rest; writes for each: {audit.describe(recording.writes(), count)}")
    return (cpu - background) / count


def gaps(rig, batches):
    """From the arrival of each batch's last report to the answer to the next one's first acceptance."""
    goal = min(rig.size // BATCH_SIZE, BATCHES + 1) * BATCH_SIZE
    with rig.profiled("batches"):
        rig.load.tell("steps 0s")
        wait_for("the batches", lambda: len(batches.reports()), lambda count: count >= goal, 600, 0.5)
    rig.load.tell("steps held")
    batches.wait_for_quiet(QUIET)

    # A node's first report accepts its grant, and its last gives back its place.
    nodes = sorted(batches.reports().values(), key=lambda reports: reports[0].answered)
    groups = [nodes[n:n + BATCH_SIZE] for n in range(0, goal, BATCH_SIZE)]
    seconds = [after[0][0].answered - max(reports[-1].received for reports in before)
               for before, after in zip(groups, groups[1:])]
    if min(seconds) < 0:
        raise LabError("a batch began before the last had ended")
    return Figures(median=statistics.median(seconds), worst=max(seconds))


def _server_cost(rig, seconds, mark):
    def write(number):
        rig.api.patch("NodeAssignment", rig.names[number % rig.size],
                      {"metadata": {"annotations": {"bench": f"{mark}-{number}"}}})

    server = rig.server.process
    memory = rig.server.live_memory()
    recording, before = audit.Recording(), server.cpu()
    time.sleep(seconds)
    rested = server.cpu()
    rig.say(f"{mark} watches: {len(recording.requests()) / seconds:.1f} requests a second")
    in_parallel(write, range(TIMED_WRITES))
    return Figures(memory=memory, rest=(rested - before) / seconds,
                   write=(server.cpu() - rested) / TIMED_WRITES)


def watches(rig):
    # Watches that began together take a while to fall out of step.
    time.sleep(max(0, rig.connected_at + 2 * rig.options.rest - time.time()))
    watched = _server_cost(rig, rig.options.rest, "with")
    rig.stop_agents()
    return Figures(watched=watched, alone=_server_cost(rig, rig.options.rest / 3, "without"))


def restart(rig):
    recording = audit.Recording()
    rig.server.restart()
    rig.wait_for_watches(recording)
    rig.wait_for_coordinator(recording)
    recording.wait_for_quiet()

    requests = [request for request in recording.requests() if request.user == audit.AGENT]
    arrivals = {request.node: request.received for request in reversed(requests)}
    rig.say(f"{len(requests) / rig.size:.1f} requests by each agent after a restart, "
            f"{busiest([request.received for request in requests], 1)} in the busiest second")
    return Figures(agents=spread(arrivals.values(), min(arrivals.values())), rss=rig.coordinator.peak_rss())


def measure(size, parts, options):
    """Yields (part, figures). Every part leaves the fleet fit for those that follow."""
    rig = Rig(size, options, with_bodies="floor" in parts)

    if parts & {"rollout", "server", "plugin", "floor"}:
        whole = rollout(rig)
        yield "rollout", whole
        yield "server", whole.server_cpu
    if "plugin" in parts:
        yield "plugin", plugin.measure(rig)
    if "rest" in parts:
        yield "rest", rest(rig)

    if parts & {"report", "batches"}:
        first_batch, batches = begin_batches(rig)
    if "report" in parts:
        yield "report", report(rig, first_batch)
    if "batches" in parts:
        between = gaps(rig, batches)

    rig.load.tell("heartbeats off")
    if "restart" in parts:
        yield "restart", restart(rig)

    rig.lab.coordinator.stop()
    if "watches" in parts:
        yield "watches", watches(rig)

    rig.stop_agents()
    if "floor" in parts:
        yield "floor", Figures(seconds=whole.seconds, floor=floors.replay(rig, whole.requests))
    if "batches" in parts:
        yield "batches", Figures(**vars(between), floor=floors.relay(rig))
