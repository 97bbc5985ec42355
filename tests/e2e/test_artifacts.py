"""Packages that are OCI artifacts. The unit suite `artifact` has the rules of their format."""

import secrets

import pytest

from harness import write_package
from harness.cosign import Signer, require
from nodelab import registry

NOTE = 'echo "{} {} $NODEWRIGHT_PACKAGE_REF [$NODEWRIGHT_REGISTRY_AUTH_FILES]" >>/var/lib/lab/notes'
PACKAGE = {"image": f"{registry.HOST}/artifact", "version": "1.0.0", "uninstall": {"enabled": True}}


@pytest.fixture
def push(fleet, tmp_path_factory):
    """Pushes artifact:1.0.0, whose steps note `build`, and returns its digest."""
    def push(build, **options):
        folder = tmp_path_factory.mktemp(build)
        steps = {mode: "set -u; " + NOTE.format(mode, build) for mode in ("apply", "uninstall")}
        write_package(folder, "tuned", "1.0.0", steps, {"id": secrets.token_hex()})
        return fleet.registry.push_artifact(folder, "artifact", "1.0.0", **options)

    return push


def test_a_signed_artifact_is_uninstalled_from_its_digest_after_its_tag_moves(fleet, node, push, tmp_path):
    signer, digest = Signer(tmp_path), push("first")
    require(fleet, signer)
    rollout = fleet.roll_out("tuning", {"tuned": PACKAGE})
    rollout.wait_to_say(node.name, f"{digest} is not signed")
    signer.sign(3, "artifact:1.0.0")
    rollout.wait_until_complete()

    push("second")
    rollout.edit("tuned", uninstall={"apply": True})
    rollout.wait_until_complete()

    assert node.read("/var/lib/lab/notes").splitlines() == [
        f"{mode} first {registry.HOST}/artifact@{digest} []" for mode in ("apply", "uninstall")]


def test_an_artifact_can_bar_its_uninstall(fleet, node, push):
    push("first", uninstall="unsupported")
    rollout = fleet.roll_out("tuning", {"tuned": PACKAGE})
    rollout.wait_until_complete()

    rollout.edit("tuned", uninstall={"apply": True})
    rollout.wait_to_say(node.name, "uninstall is unsupported")
    assert node.modes_run() == ["apply", "apply-check"]
