"""One lab for the session, or for each worker of `pytest -n`, and a clean fleet for each test."""

import os

import pytest

from harness import report
from harness.fleet import Fleet
from harness.history import History
from harness.reset import reset
from harness.session import set_up_and_seal
from nodelab import cluster, layout

NODE_COUNT = int(os.environ.get("LAB_NODES", 3))


def pytest_configure(config):
    # A plain user can run the tests that need no lab.
    set_up_and_seal(config, cluster.prepare if os.geteuid() == 0 else cluster.build)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Workers take the longest jobs first, so that they end together."""
    if not hasattr(config, "workerinput"):
        return

    # The tests of a file that have no fleet of their own share its fixtures, so under
    # --dist=loadgroup they are one job.
    for item in items:
        if "fleet" not in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    items.sort(key=lambda item: (not item.get_closest_marker("slow"), "fleet" in item.fixturenames,
                                 "node" in item.fixturenames))


@pytest.fixture(scope="session")
def lab():
    """With LAB_KEEP=1, a lab that is up gets this build and is reused, and the lab stays up."""
    keep = os.environ.get("LAB_KEEP") == "1"
    running = keep and cluster.is_up() and cluster.attach()
    if running and (len(running.nodes), running.kubernetes()) == (NODE_COUNT, layout.KUBERNETES):
        cluster.build()
        running.apply_manifests()
    else:
        cluster.up(NODE_COUNT)
    yield Fleet()
    if not keep:
        cluster.down()


@pytest.fixture
def systemd():
    """The nodes' version. A test picks others with @pytest.mark.parametrize("systemd", ["257"])."""
    return layout.SYSTEMD


@pytest.fixture
def fleet(lab, systemd, request):
    reset(lab, 1 if "node" in request.fixturenames else None, systemd=systemd)
    lab.history = History(lab.api)
    yield lab
    lab.history.stop()
    assert lab.crashes() == []


@pytest.fixture
def node(fleet):
    """A test that asks for this gets a fleet of one."""
    return fleet.nodes[0]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    result = (yield).get_result()
    if result.failed and "lab" in item.funcargs:
        result.sections.extend(report.sections(item.funcargs["lab"]))
