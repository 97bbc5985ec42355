"""A package's whole life on a node with a fault in each part, judged from the host's own evidence."""

from .reboots import AFTER_REBOOT, BEFORE_REBOOT, REBOOT
from .tripwire import Tripwire

STEPS = {"apply": "", "config": "", "post-interrupt": "", "upgrade": "", "uninstall": ""}
CONFIG = ["config", "config-check"]

# The edit of the package, and the steps that it causes before its one reboot and after it.
PARTS = {
    "install": (None, BEFORE_REBOOT, AFTER_REBOOT),
    "config edit": ({"configMap": {"a.conf": "2"}}, CONFIG, AFTER_REBOOT),
    "upgrade": ({"version": "2.0.0"}, ["upgrade", "upgrade-check", *CONFIG], AFTER_REBOOT),
    "uninstall": ({"uninstall": {"apply": True}}, ["uninstall", "uninstall-check"], []),
}


def push_package(fleet):
    fleet.package("tuning", STEPS, version="2.0.0")
    return fleet.package("tuning", STEPS, interrupt=REBOOT, uninstall={"enabled": True},
                         configMap={"a.conf": "1"}, configInterrupts={"a.conf": REBOOT})


def assert_paid_once(runs, boots, crashed_boots):
    """`runs` owe one reboot, and `boots` are those since before the first of them.

    The end of the boot in which the last step before the interrupt ran pays, whatever ends it. Any other
    boot may end only in a crash.
    """
    debtor = [run for run in runs if run.mode not in AFTER_REBOOT][-1].boot_id
    assert debtor in boots[:-1], "the reboot was skipped"
    assert set(boots[:-1]) - crashed_boots <= {debtor}, "there was a reboot too many"
    assert all(boots.index(run.boot_id) > boots.index(debtor) for run in runs if run.mode in AFTER_REBOOT)


def live_with_faults(fleet, node, package, name, fault, at):
    """Puts the fault after write number `at` of each part. Returns the parts that wrote so often."""
    rollout, struck = None, []
    with Tripwire(node) as wire:
        for part, (edit, before, after) in PARTS.items():
            run_count, boot_count = len(node.runs()), node.boot_count()
            wire.arm(fault, at)
            if edit:
                rollout.edit("tuning", **edit)
            else:
                rollout = fleet.roll_out(name, {"tuning": package}, nodes=[node])
            rollout.wait_until_complete()

            where = f"{part}, with a {fault} after write {at}"
            runs = node.runs()[run_count:]
            assert [run.mode for run in runs] == before + after, where
            assert {run.exit_code for run in runs} == {0}, where
            assert_paid_once(runs, node.boot_ids()[boot_count - 1:], wire.crashed_boots)
            assert not node.is_cordoned(), where
            if wire.tripped:
                struck.append(part)

    assert "erroring" not in fleet.history.node_statuses(node, name)
    assert not any(entry.get("restarts") for entry in fleet.history.package_states(node, name))
    return struck
