"""One lab for the session, and a clean fleet for each test."""

import os

import pytest

from harness import report
from harness.fleet import Fleet
from harness.history import History
from harness.reset import reset
from nodelab import cluster

NODE_COUNT = int(os.environ.get("LAB_NODES", 3))


@pytest.fixture(scope="session")
def lab():
    """With LAB_KEEP=1, a lab that is up gets this build and is reused, and the lab stays up."""
    keep = os.environ.get("LAB_KEEP") == "1"
    if keep and cluster.is_up() and len(cluster.attach().nodes) == NODE_COUNT:
        cluster.build()
        cluster.attach().apply_manifests()
    else:
        cluster.up(NODE_COUNT)
    yield Fleet()
    if not keep:
        cluster.down()


@pytest.fixture
def fleet(lab, request):
    reset(lab, 1 if "node" in request.fixturenames else None)
    lab.history = History(lab.api)
    yield lab
    lab.history.stop()


@pytest.fixture
def node(fleet):
    """A test that asks for this gets a fleet of one."""
    return fleet.nodes[0]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    result = (yield).get_result()
    if result.failed and "lab" in item.funcargs:
        result.sections.extend(report.sections(item.funcargs["lab"]))
