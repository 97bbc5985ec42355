"""The package that most tests roll out, and what they expect of it."""

from nodelab.util import wait_for

REBOOT = {"type": "reboot"}
BEFORE_REBOOT = ["apply", "apply-check", "config", "config-check"]
AFTER_REBOOT = ["post-interrupt", "post-interrupt-check"]


def reboot_package(fleet, steps=None, **fields):
    """Returns spec.packages with one package, "tuning", for a resource named "tune"."""
    steps = {"apply": "", "config": "", "post-interrupt": "", **(steps or {})}
    return {"tuning": fleet.package("tuning", steps, interrupt=REBOOT, **fields)}


def assert_installed_with_one_reboot(node):
    assert node.modes_by_boot() == [BEFORE_REBOOT, AFTER_REBOOT]
    assert not node.is_cordoned()


def assert_never_failed(fleet, node):
    wait_for(f"{node} to read complete", lambda: node.status("tune"),
             lambda seen: seen == "complete")
    assert "erroring" not in fleet.history.statuses("tune")
    assert "erroring" not in fleet.history.node_statuses(node, "tune")
    entries = fleet.history.package_states(node, "tune")
    assert entries
    assert [entry for entry in entries
            if entry["state"] == "erroring" or entry.get("restarts")] == []
