"""The jobs to replay: those of a trace, or drawn ones."""
import csv
import math
import random
import re
from typing import NamedTuple

HOUR = 3600
DAY = 24 * HOUR
DAYS = 60

NODE_GPUS = 8
NODES = 80
RACK_SIZE = 18
RACKS = 10

COLUMNS = ("submission_time", "duration", "num_gpu")
JOBS_MAX = 1_000_000
DURATION_MAX = 365 * DAY
SUBMISSION_MAX = 10**10

# For each number of GPUs: jobs a day, their median length in hours, and the spread of its logarithm. Small
# jobs are many and short. Those of whole nodes take most of the GPU time, and a few of them run for a week.
MIXED = {1: (200, 2, 0.9), 2: (2, 0.5, 1.2), 4: (9, 2, 0.9), 8: (45, 5, 1.4), 16: (3, 14, 1.2),
         32: (4, 18, 1.0), 64: (0.1, 60, 0.7)}
RACK_SIZED = {RACK_SIZE * NODE_GPUS: (5, 20, 0.8), RACK_SIZE // 2 * NODE_GPUS: (4, 10, 0.8)}
DRAWN_DURATION_MAX = 14 * DAY


class Job(NamedTuple):
    submitted: int
    duration: int
    gpus: int


class TraceError(Exception):
    pass


def draw(profile: dict[int, tuple[float, float, float]], seed: int) -> list[Job]:
    chance = random.Random(seed)
    jobs = []
    for gpus, (daily, hours, spread) in profile.items():
        time = 0.0
        while (time := time + chance.expovariate(daily / DAY)) < DAYS * DAY:
            duration = min(chance.lognormvariate(math.log(hours * HOUR), spread), DRAWN_DURATION_MAX)
            jobs.append(Job(round(time), math.ceil(duration), gpus))
    return sorted(jobs)


def draw_mixed(seed: int) -> list[Job]:
    return draw(MIXED, seed)


def draw_racks(seed: int) -> list[Job]:
    return draw(RACK_SIZED, seed)


def number(text: str, column: str, most: int) -> float:
    # A comma may be a decimal point or may group digits, so it is not guessed at.
    if not re.fullmatch(r"\+?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]{1,2})?", text) or float(text) > most:
        raise TraceError(f"{column} is {text!r}; write a number from 0 to {most}, with no comma and no unit")
    return float(text)


def job_from(cells: list[str]) -> Job:
    submitted, duration, gpus = map(number, cells, COLUMNS, (SUBMISSION_MAX, DURATION_MAX, NODES * NODE_GPUS))
    return Job(round(submitted), math.ceil(duration), math.ceil(gpus))


def read_rows(lines: list[str]) -> list[Job]:
    start = next((i for i, line in enumerate(lines) if all(name in line.lower() for name in COLUMNS)), None)
    if start is None:
        raise TraceError(f"no line names the columns {', '.join(COLUMNS)}")

    delimiter = max(",;\t|", key=lines[start].count)
    rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    header = [name.strip().lower() for name in next(rows)]
    for name in COLUMNS:
        if header.count(name) != 1:
            raise TraceError(f"line {start + 1}: there must be one column {name}")

    jobs = []
    try:
        for row in rows:
            cells = [cell.strip() for cell in row] + [""] * len(header)
            if any(cells[len(header):]):
                raise TraceError("it has more values than there are columns")
            if not any(cells) or cells[0].lower().rstrip(":") in ("total", "sum"):
                continue
            values = [cells[header.index(name)] for name in COLUMNS]
            for value in values:
                if delimiter == ";" and re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", value):
                    raise TraceError(f"the point in {value!r} may group digits; write numbers without that")
            jobs.append(job_from(values))
    except (TraceError, csv.Error) as error:
        raise TraceError(f"line {start + rows.line_num}: {error}") from None
    return jobs


def read_trace(path: str) -> list[Job]:
    """Jobs with no GPU are left out. Times count from the start of the first job's day."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
            jobs = [job for job in read_rows(list(file)) if job.gpus > 0]
    except OSError as error:
        raise TraceError(error.strerror) from None
    if not 0 < len(jobs) <= JOBS_MAX:
        raise TraceError(f"it has {len(jobs)} jobs with GPUs, and must have from 1 to {JOBS_MAX}")

    jobs.sort(key=lambda job: job.submitted)
    origin = jobs[0].submitted // DAY * DAY
    return [job._replace(submitted=job.submitted - origin) for job in jobs]
