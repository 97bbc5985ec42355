"""etcd is restored from a backup: versions, serials and whole objects go back in time."""

import pytest

from harness import plugin, wait_for
from harness.fleet import ROLLOUT_TIMEOUT
from harness.reboots import reboot_package
from nodelab import control_plane, layout


def run_ahead(fleet, node):
    """Takes the store's revision further than it will get again during the test."""
    fleet.api.create({"apiVersion": "v1", "kind": "ConfigMap",
                      "metadata": {"name": "count", "namespace": "default"}})
    for number in range(200):
        fleet.api.patch("ConfigMap", "count", {"data": {"count": str(number)}}, "default")
    # Each watch moves on to the version of its last event.
    for kind, name in (("NodeAssignment", node.name), ("NodeWright", "tune")):
        fleet.api.patch(kind, name, {"metadata": {"labels": {"seen": "yes"}}})


@pytest.mark.slow
def test_a_rollout_that_ended_after_the_backup_ends_again_and_repeats_nothing(fleet, node):
    node.set_flag("hold")
    rollout = fleet.roll_out("tune", reboot_package(fleet, {"apply": "wait_while hold"}))
    rollout.wait_for_status("in_progress")
    node.wait_for_step("apply")
    control_plane.back_up_etcd()
    node.clear_flag("hold")
    rollout.wait_until_complete()

    fleet.roll_out("later", {"later": fleet.package("later", {"apply": ""})}).wait_until_complete()
    run_ahead(fleet, node)
    control_plane.restore_etcd()

    rollout.wait_until_complete()
    wait_for("the cordon to be lifted again", lambda: not node.is_cordoned())
    assert node.boot_count() == 2
    assert node.modes_run("tuning").count("apply") == 1


@pytest.mark.slow
def test_a_node_at_work_on_what_the_backup_never_knew_finishes_when_it_is_applied_again(fleet, node):
    fleet.roll_out("first", {"first": fleet.package("first", {"apply": ""})}).wait_until_complete()
    control_plane.back_up_etcd()
    node.set_flag("hold")
    packages = reboot_package(fleet, {"config": "wait_while hold"})
    fleet.roll_out("tune", packages)
    node.wait_for_step("config")

    with plugin.start("status", "first", "--watch", f"--timeout={ROLLOUT_TIMEOUT}s") as following:
        following.stdout.readline()
        run_ahead(fleet, node)
        control_plane.restore_etcd()
        node.clear_flag("hold")

        wait_for("the node to let go", node.report, timeout=ROLLOUT_TIMEOUT, until=lambda report: {
            resource["name"]: resource.get("holdsPlace", False) for resource in report["resources"]
        } == {"first": False, "tune": False})
        assert node.boot_count() == 1 and not node.is_cordoned()

        fleet.api.delete("NodeWright", "first")
        last_words = following.communicate()[1].splitlines()[-1]
        assert last_words in ("first has been deleted.", 'Error: there is no NodeWright or Skyhook "first"')

    fleet.roll_out("tune", packages).wait_until_complete()
    assert [run.mode for run in node.runs(package="tuning")].count("apply") == 1
    assert node.boot_count() == 2 and not node.is_cordoned()


def test_a_coordinator_whose_lease_goes_back_in_time_lists_everything_again(fleet, node):
    """Behind a load balancer, no watch need break."""
    lease = wait_for("a leader", lambda: fleet.api.list("Lease", layout.NAMESPACE))[0]
    wait_for("a renewal", lambda: fleet.api.list("Lease", layout.NAMESPACE)[0]["spec"] != lease["spec"])
    terms = fleet.coordinator.log().count("Leading.")

    fleet.api.patch("Lease", lease["metadata"]["name"], {"spec": lease["spec"]}, layout.NAMESPACE)
    wait_for("a new term", lambda: fleet.coordinator.log().count("Leading.") == terms + 1)
