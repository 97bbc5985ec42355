"""Signatures that the real cosign 2 and 3 make, and what can be done to them in a registry."""

import base64
import json
import secrets

import pytest

from harness.cosign import Signer, require
from harness.front import Front, Reply, TokenGate, forward
from harness.why import Answer
from nodelab import registry
from nodelab.registry import digest_of
from nodelab.util import run

POLICY = "/etc/containers/policy.json"
KEY = "/etc/pki/packages.pub"


@pytest.fixture(scope="module")
def ours(lab, tmp_path_factory):
    return Signer(tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="module")
def theirs(lab, tmp_path_factory):
    return Signer(tmp_path_factory.mktemp("theirs"))


class Image:
    """A package with a digest that nothing has signed yet, although the registry outlives each test."""

    def __init__(self, fleet, name, steps=None, **fields):
        self.registry, self.name, self.tagged = fleet.registry, name, f"{name}:1.0.0"
        files = {"id": secrets.token_hex()}
        self.package = fleet.package(name, steps or {"apply": ""}, files=files, **fields)
        self.digest = digest_of(self.registry.get(name, "manifests/1.0.0"))
        self.hex = self.digest.removeprefix("sha256:")

    def manifest(self, name):
        return json.loads(self.registry.get(self.name, f"manifests/{name}"))

    def take_signature(self, version, source, edit=lambda payload: payload):
        """Attaches the first signature or attestation of `source`, with its payload edited."""
        if version == 2:
            manifest = source.manifest(f"sha256-{source.hex}.sig")
        else:
            index = source.manifest(f"sha256-{source.hex}")
            manifest = source.manifest(index["manifests"][0]["digest"])
            del manifest["annotations"]  # They would give an attestation away.
            manifest["subject"]["digest"] = self.digest

        for part in (manifest["config"], *manifest["layers"]):
            data = self.registry.get(source.name, f"blobs/{part['digest']}")
            if "simplesigning" in part["mediaType"]:
                data = edit(data)
            elif "bundle" in part["mediaType"]:
                bundle = json.loads(data)
                envelope = bundle["dsseEnvelope"]
                envelope["payload"] = base64.b64encode(edit(base64.b64decode(envelope["payload"]))).decode()
                data = json.dumps(bundle).encode()
            part.update(self.registry.push_blob(self.name, part["mediaType"], data))

        if version == 2:
            self.registry.push_manifest(self.name, f"sha256-{self.hex}.sig", manifest)
        else:
            index["manifests"] = [self.registry.push_manifest(self.name, "bundle", manifest)]
            self.registry.push_manifest(self.name, f"sha256-{self.hex}", index)


def write_policy(node, **requirement):
    node.write(POLICY, json.dumps({"default": [{"type": "sigstoreSigned", **requirement}]}))


def trust(node, signer):
    node.write(KEY, signer.public_key)
    write_policy(node, keyPath=KEY, signedIdentity={"type": "matchRepository"})


def validate(node, image, host=registry.HOST):
    result = node.run("nodewright-agent", "validate", f"{host}/{image.tagged}", check=False)
    assert (result.returncode == 0) == ("is a valid package" in result.stdout)
    return result.stdout + result.stderr


def forgeries(fleet, version, ours, theirs):
    """Returns a signed image, and pairs of an image that must be refused and the cause."""
    signed, other_key, copied, changed, attested = (
        Image(fleet, f"{name}-{version}", interrupt={"type": "service", "services": ["systemd-journald"]})
        for name in ("signed", "other-key", "copied", "changed", "attested"))
    ours.sign(version, signed.tagged)
    theirs.sign(version, other_key.tagged)
    ours.attest(version, attested.tagged)
    copied.take_signature(version, signed)
    changed.take_signature(version, signed,
                           lambda payload: payload.replace(signed.hex.encode(), changed.hex.encode()))
    if version == 3:
        attested.take_signature(version, attested)

    # Only a bundle names its key.
    either = "is signed by another key, or the signature's payload was changed"
    return signed, [
        (other_key, either if version == 2 else "is signed by another key"),
        (copied, f"has a signature for another digest, {signed.digest}"),
        (changed, either if version == 2 else "has a signature whose payload was changed"),
        (attested, "has only an attestation, which is not a signature")]


@pytest.mark.parametrize("version", [2, 3])
def test_only_a_package_that_a_required_key_has_signed_cordons_a_node(fleet, node, version, ours, theirs):
    signed, refused = forgeries(fleet, version, ours, theirs)
    unsigned = Image(fleet, "unsigned", interrupt={"type": "reboot"})
    require(fleet, ours)

    for image, cause in [(unsigned, "is not signed"), *refused]:
        rollout = fleet.roll_out(image.name, {"tuned": image.package})
        rollout.wait_to_say(node.name, f"the installation requires a signature, but {image.digest} {cause}")
        rollout.delete()

    # Nor does a signed package start that an unsigned one depends on.
    packages = {"first": signed.package, "second": unsigned.package | {"dependsOn": {"first": "1.0.0"}}}
    rollout = fleet.roll_out("dependent", packages)
    assert "is not signed" in rollout.wait_for_condition("ImagePullFailed")["message"]
    Answer(fleet, "dependent", {node: "ImagePullFailed"})
    rollout.delete()
    assert node.runs() == [] and not fleet.history.ever_cordoned()

    fleet.roll_out("signed", {"tuned": signed.package}).wait_for_status("complete")
    assert node.modes_run() == ["apply", "apply-check"] and fleet.history.ever_cordoned()


def test_a_stored_image_needs_no_registry_until_the_key_changes(fleet, node, ours, theirs):
    image = Image(fleet, "tuned", {"apply": "wait_while hold", "config": ""})
    ours.sign(3, image.tagged)
    require(fleet, ours)
    node.set_flag("hold")
    rollout = fleet.roll_out("tuning", {"tuned": image.package})
    node.wait_for_step("apply")

    fleet.registry.stop()
    node.clear_flag("hold")
    rollout.wait_until_complete()
    fleet.registry.start()

    require(fleet, theirs)
    rollout.edit("tuned", configMap={"a": "1"})
    rollout.wait_to_say(node.name, f"{image.digest} is signed by another key")
    assert len(node.runs("config")) == 1

    theirs.sign(2, image.tagged)
    rollout.wait_until_complete()
    assert len(node.runs("config")) == 2


def test_the_hosts_policy_is_followed(fleet, node, ours, theirs):
    tagged, bundled = Image(fleet, "tagged"), Image(fleet, "bundled")
    ours.sign(2, tagged.tagged)
    ours.sign(3, bundled.tagged)

    trust(node, theirs)
    refusal = f"{POLICY} requires a signature, but {bundled.digest} is signed by another key"
    assert refusal in validate(node, bundled)
    write_policy(node, keyData=base64.b64encode(ours.public_key.encode()).decode())
    assert f"is signed under the name {registry.HOST}/tagged, and signedIdentity" in validate(node, tagged)
    assert "names no repository or tag" in validate(node, bundled)

    write_policy(node, rekorPublicKeyPath=KEY, fulcio={
        "caPath": KEY, "oidcIssuer": "https://issuer.example", "subjectEmail": "a@example.com"})
    rollout = fleet.roll_out("keyless", {"tagged": tagged.package})
    rollout.wait_to_say(node.name, "demands a keyless signature", "the agent cannot verify one")
    assert node.runs() == []
    rollout.delete()

    trust(node, ours)
    packages = {"tagged": tagged.package, "bundled": bundled.package}
    fleet.roll_out("signed", packages).wait_for_status("complete")
    assert len(node.runs("apply")) == 2


def test_signatures_come_through_a_mirror_with_a_login_and_the_referrers_api(fleet, node, ours):
    image = Image(fleet, "mirrored")
    trust(node, ours)

    def with_referrers(request):
        if request.path.endswith(f"/manifests/sha256-{image.hex}"):
            return Reply(404)
        request.target = request.target.replace("/referrers/sha256:", "/manifests/sha256-")
        return forward(request)

    front = Front()
    try:
        front.answer = TokenGate(front, lambda request: request.authorization, uses=1, behind=with_referrers)
        node.write("/var/lib/kubelet/config.json",
                   json.dumps({"auths": {front.host: {"username": "robot", "password": "sesame"}}}))
        node.write("/etc/containerd/certs.d/vendor.example/hosts.toml", f'server = "{front.url}"\n')

        assert validate(node, image, "vendor.example").endswith(f"{image.digest} is not signed\n")
        ours.sign(3, image.tagged)
        assert "is a valid package" in validate(node, image, "vendor.example")
    finally:
        front.close()


@pytest.mark.variant
@pytest.mark.parametrize("algorithm", ["RSA", "EC -pkeyopt ec_paramgen_curve:P-384",
                                       "EC -pkeyopt ec_paramgen_curve:P-521"])
def test_an_imported_key_signs_too(fleet, node, tmp_path, algorithm):
    signer = Signer(tmp_path, run("openssl", "genpkey", "-algorithm", *algorithm.split()))
    trust(node, signer)

    for version in (2, 3):
        image = Image(fleet, f"imported-{version}")
        signer.sign(version, image.tagged)
        assert "is a valid package" in validate(node, image)
