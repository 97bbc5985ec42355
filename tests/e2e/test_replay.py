"""The replay of jobs, which `make bench-jobs` measures with. It needs no lab."""

import pytest

from jobbench import jobs, replay
from nodelab import cluster

HEADER = "job_id,submission_time,duration,num_gpu\n"


def read(tmp_path, text):
    path = tmp_path / "jobs.csv"
    path.write_text(text, newline="")
    return jobs.read_trace(str(path))


@pytest.mark.parametrize("text", [
    HEADER + "a,90000,60,8\nb,86400,30.5,1\n",
    "\ufeffJobs\r\n\r\nNUM_GPU; duration; submission_time\r\n8;60;90000\r\n1;31;86400\r\n0;1;86400\r\n;;\r\n",
    HEADER + "a,90000,60,8\nb,86400,31,1\nTotal,176400,91,9\n",
])
def test_a_trace_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == [(0, 31, 1), (3600, 60, 8)]


@pytest.mark.parametrize("text, complaint", [
    ("a,b\n1,2\n", "no line names the columns"),
    (HEADER + "a,1,n/a,8\n", "line 2: duration is 'n/a'"),
    (HEADER + "a,1,1,641\n", "num_gpu is '641'; write a number from 0 to 640"),
    (HEADER.replace(",", ";") + "a;5.810;1;8\n", "line 2: the point in '5.810' may group digits"),
    (HEADER, "it has 0 jobs"),
])
def test_a_bad_trace_is_refused_with_the_cause(tmp_path, text, complaint):
    with pytest.raises(jobs.TraceError, match=complaint):
        read(tmp_path, text)


@pytest.mark.parametrize("protected", [False, True])
def test_the_cores_beat_the_oldest_first_and_their_own_account_is_that_of_the_model(protected):
    cluster.build("build/replay")
    scenario = {"ages": list(range(jobs.NODES)), "budget": 8, "start": 13 * jobs.DAY,
                "jobs": [{**job._asdict(), "protected": protected} for job in jobs.draw_mixed(1)]}
    ours, baseline = replay.replay(scenario), replay.replay(scenario | {"baseline": True})

    assert ours["hours"] < baseline["hours"] / 2 if protected else ours["evictions"] < baseline["evictions"]
    assert ours["reportedGPUHours"] == pytest.approx(ours["gpuHours"], rel=0.1)
