"""The targets, and the one table. A row is (what, measured, target, whether it is met or None)."""

from .fleet import STATUS_WINDOW
from .hosts import SMALL_LAYER_MIB
from .process import MIB
from .shapes import RESOURCES_IN_A_CROWD


def _mib(size):
    return f"{size / MIB:.1f} MiB"


def _ms(seconds):
    return f"{seconds * 1000:.1f} ms"


def _spread(what, spread, size):
    return (what, f"{spread.busiest / size:.0%} in the busiest second; half after {spread.half:.1f} s, "
            f"all after {spread.last:.1f} s", "under half in any second", spread.busiest < size / 2)


def _memory(what, each, mebibytes):
    peak = max(each.serving, each.starting)
    return (f"Coordinator's peak RSS, {what}",
            f"{_mib(peak)} (rollout {_mib(each.serving)}, start-up {_mib(each.starting)})",
            f"{mebibytes} MiB", peak <= mebibytes * MIB)


def _at_most(what, measured, most):
    return what, f"{measured:.1f}", f"{most}", round(measured, 1) <= most


def _ratio(what, measured, base, most, show="{:.2f} s".format):
    return (what, f"{measured / base:.2f} times ({show(measured)}, {show(base)})", f"{most:.3g} times",
            measured / base <= most)


def memory(by_size):
    for size, each in by_size.items():
        yield _memory(f"{size:,} nodes", each, 48 if size <= 5000 else 80)


def crowd(by_size):
    for size, each in by_size.items():
        yield _memory(f"{size:,} nodes, {RESOURCES_IN_A_CROWD} resources and a policy", each, 48)


def server(by_size):
    for size, (ours, theirs) in by_size.items():
        yield _ratio(f"API server's and etcd's CPU, {size:,} nodes, against the release", ours, theirs, 0.5)


def busy(by_size):
    for size, each in by_size.items():
        yield _at_most(f"Writes for each of {size:,} nodes with a limit, a window and a pod, but for "
                       f"{each.evictions:.1f} evictions", each.writes, 12)


def resources(by_count):
    few, many = min(by_count), max(by_count)
    what, most = f"{many} resources against {few}", 1.25 * many / few
    yield _ratio(f"Coordinator's CPU, {what}", by_count[many].cpu, by_count[few].cpu, most)
    yield _ratio(f"Status writes, {what}", by_count[many].status_writes, by_count[few].status_writes, most,
                 str)


def packages(by_count):
    few, many = min(by_count), max(by_count)
    yield _ratio(f"Agent's CPU, {many} packages against {few}", by_count[many], by_count[few],
                 12 / (128 / 13) * many / few)


def plugin(by_size):
    for size, commands in by_size.items():
        for verb, each in commands.items():
            yield _ratio(f"`{verb}` at {size:,} nodes, against a bare client's same reads", each.seconds,
                         each.floor, 2)


def rollout(by_size):
    few, many = min(by_size), max(by_size)
    small, large = by_size[few], by_size[many]
    if few < many:
        yield _ratio(f"Coordinator's CPU for a rollout, {many:,} nodes against {few:,}", large.cpu, small.cpu,
                     1.1 * many / few)
    for size, each in by_size.items():
        yield _at_most(f"Writes for each known node, {size:,} nodes", each.writes, 10)
    yield _at_most(f"Reads by each agent, {few:,} nodes", small.reads, 6)

    pods = sum(each.pods for each in by_size.values())
    yield "Pods created", str(pods), "0", pods == 0
    yield (f"The resource's object, {many:,} nodes", f"{large.object_size / 1024:.0f} KiB", "under 256 KiB",
           large.object_size < 256 * 1024)
    # Versions are timed as a watch brings them, so one more may fall into a window.
    yield (f"Its status writes apart from batch changes, {many:,} nodes",
           f"at most {large.routine_writes} in {STATUS_WINDOW} s ({large.status_writes} of any kind in "
           f"{large.seconds:.0f} s)", "1 a second", large.routine_writes <= STATUS_WINDOW + 1)
    yield _spread(f"Grants, and so pulls, in a batch of {many:,}", large.grants, many)


def report(by_size):
    few, many = min(by_size), max(by_size)
    ratio = by_size[many] / by_size[few]
    if few == many:
        yield f"Coordinator's CPU for one report, {many:,} nodes", _ms(by_size[many]), "", None
    else:
        yield (f"Coordinator's CPU for one report, {many:,} nodes against {few:,}",
               f"{ratio:.1f} times ({_ms(by_size[many])}, {_ms(by_size[few])})", "2 times", ratio <= 2)


def rest(by_size):
    for size, each in by_size.items():
        yield (f"Writes at rest but for the Lease, {size:,} nodes", f"{each.writes} in {each.seconds:g} s",
               "0", each.writes == 0)
        yield (f"Agents' requests at rest but for watches, {size:,} nodes",
               f"{each.polls} in {each.seconds:g} s", "0", each.polls == 0)


def floor(by_size):
    for size, each in by_size.items():
        yield _ratio(f"{size:,} nodes at 100%, against a bare client's same writes", each.seconds, each.floor,
                     1.25)


def batches(by_size):
    for size, each in by_size.items():
        ratio = each.median / each.floor
        yield (f"A batch's last report to the next acceptance, {size:,} nodes",
               f"{ratio:.1f} times ({_ms(each.median)}, {_ms(each.floor)}); worst {_ms(each.worst)}",
               "3 times", ratio <= 3)


def watches(by_size):
    for size, each in by_size.items():
        memory = each.watched.memory - each.alone.memory
        yield (f"What {size:,} agents' watches cost the API server",
               f"{_mib(memory)} ({memory / size / 1024:.0f} KiB each); "
               f"{each.watched.rest - each.alone.rest:.1%} of a core at rest; "
               f"{_ms(each.watched.write)} of CPU for a write, against {_ms(each.alone.write)}", "", None)


def restart(by_size):
    for size, each in by_size.items():
        yield _spread(f"Return of {size:,} agents to a restarted API server", each.agents, size)
        yield (f"Coordinator's peak RSS through that, {size:,} nodes", _mib(each.rss), "48 MiB",
               each.rss <= 48 * MIB)


def agent(by_size):
    for size, each in by_size.items():
        yield _at_most(f"Writes for each of {size} real nodes, but for the resource's", each.writes, 10)
        yield _at_most(f"Reads by each of {size} real agents", each.reads, 6)
        yield "Agent's anonymous memory at rest", _mib(each.anonymous), "3 MiB", each.anonymous <= 3 * MIB
        yield "Agent's wake-ups at rest", f"{each.wake_ups:.1f} a minute", "", None


def pull(by_size):
    for size, each in by_size.items():
        ratio = each.seconds / each.floor
        yield (f"Pulling a layer of {size:,} MiB, against skopeo and umoci",
               f"{ratio:.2f} times ({each.seconds:.1f} s, {each.floor:.1f} s)", "1 time", ratio <= 1)
        yield (f"Its peak RSS, against a layer of {SMALL_LAYER_MIB} MiB",
               f"{_mib(each.rss)}, {_mib(each.small_rss)}", "within 10%", each.rss <= 1.1 * each.small_rss)


ROWS = {part.__name__: part
        for part in (floor, server, rollout, busy, resources, packages, crowd, memory, plugin, report, rest,
                     batches, restart, watches, agent, pull)}


def render(figures, scaled):
    """`figures` is by part and then by size. The parts in `scaled` were not run at the targets' sizes."""
    rows = [("What", "Measured", "Target", "Result")]
    for part, rows_of in ROWS.items():
        for *cells, met in rows_of(figures[part]) if figures.get(part) else []:
            verdict = "" if met is None else "met" if met else "MISSED"
            rows.append((*cells, verdict + " at this size" * bool(verdict and part in scaled)))

    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
