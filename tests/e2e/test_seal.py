"""No test can send anything to the machine's network. These look at the namespace, and dial nothing."""

import json
import shutil
import subprocess

import pytest

from nodelab import layout, network

AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


def output(*argv):
    return subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout


def interfaces(*enter):
    """Those that are up. Some kernels give each namespace tunnel devices, which stay down."""
    return {link["ifname"] for link in json.loads(output(*enter, "ip", "-json", "link"))
            if "UP" in link["flags"]}


def routes(*enter):
    return json.loads(output(*enter, "ip", "-json", "route", "show", "table", "all"))


def assert_only_loopback(*enter):
    assert interfaces(*enter) == {"lo"}
    assert {route["dev"] for route in routes(*enter)} == {"lo"}


def test_the_tests_have_only_loopback():
    assert_only_loopback()


@pytest.mark.parametrize("user", [[], AS_NOBODY], ids=["root", "plain user"])
def test_a_sealed_command_loses_its_callers_network_and_gains_no_right(lab, tmp_path, user):
    # The checkout may be closed to other users.
    tmp_path.chmod(0o755)
    for script in ("install", "sealed"):
        shutil.copyfile(layout.CHECKOUT / "tests" / script, tmp_path / script).chmod(0o755)

    # The lab's network stands for the machine's.
    caller = network.command(network.CONTROL, ["env", f"--chdir={tmp_path}", *user])
    identity = ["grep", "-E", "^(Uid|CapEff):", "/proc/self/status"]

    assert "bridge0" in interfaces(*caller)
    assert_only_loopback(*caller, "./sealed")
    assert output(*caller, "./sealed", *identity) == output(*caller, *identity)


def test_the_labs_network_ends_at_its_nodes(lab):
    control = network.command(network.CONTROL, [])

    assert interfaces(*control) == {"lo", "bridge0", *(node.name for node in lab.find_nodes())}
    assert [route for route in routes(*control) if route["dst"] == "default" or "gateway" in route] == []
    for node in lab.find_nodes():
        assert interfaces(*network.command(node.netns, [])) == {"lo", "eth0"}
