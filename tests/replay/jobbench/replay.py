"""Runs build/replay."""
import json
import os
import random
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from .jobs import DAY, Job

PROGRAM = Path(__file__).resolve().parents[3] / "build/replay"
START_DAYS = range(8, 44, 5)

# Of the Nodes' ages, for each start. With only one, the baseline's loss varies by half from draw to draw.
ORDERS = 8


class Mean(NamedTuple):
    hours: float
    gpu_hours: float
    evictions: float
    evicted_twice: float


def replay(scenario: dict[str, Any]) -> dict[str, Any]:
    done = subprocess.run([PROGRAM], input=json.dumps(scenario), text=True, stdout=subprocess.PIPE,
                          check=True)
    return json.loads(done.stdout)


def mean_rollout(jobs: list[Job], nodes: int, protected: bool, **settings: Any) -> Mean:
    """A scheduler pays no heed to a Node's age, so each rollout has the ages in another order."""
    listed = [{**job._asdict(), "protected": protected} for job in jobs]
    scenarios = [{"ages": random.Random(day * ORDERS + order).sample(range(nodes), nodes),
                  "budget": nodes // 10, "start": day * DAY, "jobs": listed, **settings}
                 for day in START_DAYS for order in range(ORDERS)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(replay, scenarios))
    return Mean(*(statistics.mean(result[key] for result in results)
                  for key in ("hours", "gpuHours", "evictions", "evictedTwice")))
