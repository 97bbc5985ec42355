"""Measures each row, and holds it against its targets."""
from .jobs import DAY, NODE_GPUS, NODES, RACK_SIZE, RACKS, Job
from .replay import ORDERS, START_DAYS, Mean, mean_rollout

VISIT_HOURS = 0.5
FLOOR = NODES * NODE_GPUS * VISIT_HOURS
HEADER = ("Jobs are", "Oldest first", "NodeWright", "Measured", "Target", "")

# A figure, its target, and whether it is met.
Verdict = tuple[str, str, bool]


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else float(part > 0)


def sooner(ours: Mean, baseline: Mean, least: float) -> Verdict:
    times = baseline.hours / ours.hours
    return f"{times:.2f} times sooner", f"{least}", times >= least


def at_most(value: float, most: float, what: str) -> Verdict:
    return f"{value:.2f} {what}", f"{most}", round(value, 2) <= most


def describe(mean: Mean) -> str:
    evictions = f", {mean.evictions:.1f} evicted" if mean.evictions else ""
    return f"{mean.hours:.1f} h, {mean.gpu_hours:,.0f} GPU-h{evictions}"


def rows(name: str, baseline: Mean, ours: Mean, *verdicts: Verdict) -> list[tuple[str, ...]]:
    heads = [(name, describe(baseline), describe(ours))] + [("", "", "")] * len(verdicts)
    return [(*head, figure, target, "" if met else "MISSED")
            for head, (figure, target, met) in zip(heads, verdicts)]


def protected_rows(jobs: list[Job]) -> list[tuple[str, ...]]:
    baseline = mean_rollout(jobs, NODES, True, baseline=True)
    patient = mean_rollout(jobs, NODES, True, preferIdleFor="72h")
    default = mean_rollout(jobs, NODES, True)
    return (rows("Protected; preferIdleFor: 72h", baseline, patient, sooner(patient, baseline, 4),
                 at_most(patient.gpu_hours / FLOOR, 1.2, "times the floor")) +
            rows("Protected; defaults", baseline, default, sooner(default, baseline, 3.5),
                 at_most(default.gpu_hours / baseline.gpu_hours, 1, "of the loss")))


def evicted_rows(jobs: list[Job]) -> list[tuple[str, ...]]:
    baseline = mean_rollout(jobs, NODES, False, baseline=True)
    default = mean_rollout(jobs, NODES, False)
    patient = mean_rollout(jobs, NODES, False, preferIdleFor="72h")
    return (rows("Evicted; defaults", baseline, default,
                 at_most(default.gpu_hours / baseline.gpu_hours, 0.5, "of the loss"),
                 at_most(default.hours / baseline.hours, 1.2, "times as long")) +
            rows("Evicted; preferIdleFor: 72h", baseline, patient,
                 at_most(patient.gpu_hours / FLOOR, 1.15, "times the floor"),
                 at_most(ratio(patient.evictions, baseline.evictions), 0.1, "of the evictions")))


def rack_rows(jobs: list[Job]) -> list[tuple[str, ...]]:
    baseline = mean_rollout(jobs, RACKS * RACK_SIZE, False, rackSize=RACK_SIZE, baseline=True)
    default = mean_rollout(jobs, RACKS * RACK_SIZE, False, rackSize=RACK_SIZE)
    return rows("Rack-sized, evicted", baseline, default,
                at_most(default.evicted_twice, 0, f"evicted twice, against {baseline.evicted_twice:.2f}"))


def measure(mixed: list[Job], racks: list[Job]) -> str:
    table = [HEADER] + protected_rows(mixed) + evicted_rows(mixed) + rack_rows(racks)
    widths = [max(map(len, column)) for column in zip(*table)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    lines.append(f"Each is the mean of {len(START_DAYS) * ORDERS} rollouts. "
                 f"The floor is {FLOOR:.0f} GPU-hours on {NODES} nodes. "
                 f"The last row has drawn jobs, on {RACKS} racks of {RACK_SIZE}.")
    if mixed[-1].submitted < START_DAYS[-1] * DAY:
        lines.append(f"The last job comes on day {mixed[-1].submitted // DAY}, before the last rollout "
                     f"starts on day {START_DAYS[-1]}, so the fleet is emptier than the targets assume.")
    return "\n".join(lines)
