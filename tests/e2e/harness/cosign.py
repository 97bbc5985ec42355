"""Signs in the lab's registry with the real cosign, in the lab's network and with no transparency log."""

import json

from nodelab import layout, network, registry
from nodelab.util import run

# Version 2 writes the tag format, and version 3 bundles.
OFFLINE = {2: ["--tlog-upload=false"], 3: ["--tlog-upload=false", "--use-signing-config=false"]}


class Signer:
    """A key pair in a folder of its own: a new one, or that of a private key in PEM."""

    def __init__(self, folder, private_key=None):
        self.folder = folder
        if private_key:
            (folder / "private.pem").write_text(private_key)
        verb = ["import-key-pair", "--key=private.pem"] if private_key else ["generate-key-pair"]
        self._run(2, *verb, "--output-key-prefix=cosign")
        self.public_key = (folder / "cosign.pub").read_text()

    def sign(self, version, *images):
        """Each image is NAME:TAG or NAME@DIGEST."""
        self._run(version, "sign", "--yes", "--key=cosign.key", *OFFLINE[version],
                  *(f"{registry.HOST}/{image}" for image in images))

    def attest(self, version, image):
        (self.folder / "scan.json").write_text('{"passed": false}')
        self._run(version, "attest", "--yes", "--key=cosign.key", "--predicate=scan.json", *OFFLINE[version],
                  f"{registry.HOST}/{image}")

    def _run(self, version, *args):
        environment = [f"HOME={self.folder}", "COSIGN_PASSWORD=", f"SSL_CERT_FILE={layout.CA}",
                       f"SSL_CERT_DIR={self.folder}"]
        run(*network.command(network.CONTROL, ["env", "--ignore-environment", f"--chdir={self.folder}",
                                               *environment, layout.BIN / f"cosign-{version}", *args]))


def require(fleet, *signers):
    """Restarts the coordinator with a rule for the lab's registry."""
    rules = [{"repository": registry.HOST, "keys": [signer.public_key for signer in signers]}]
    fleet.coordinator.stop()
    fleet.coordinator.start("--required-signatures", json.dumps(rules))
