"""The lab's image registry, and pushing images to it."""

import contextlib
import gzip
import hashlib
import io
import json
import os
import platform
import re
import tarfile
import urllib.parse
from collections import namedtuple

from . import layout, network, pki
from .service import Service
from .util import LabError

HOST = f"{layout.REGISTRY_ADDRESS}:{layout.REGISTRY_PORT}"
OCI = "application/vnd.oci.image"
PACKAGE = "application/vnd.nvidia.nodewright.package"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())

COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
REFERENCE = re.compile(rf"({COMPONENT}(?:/{COMPONENT})*):(\w[\w.-]{{0,127}})", re.ASCII)
ACCESS_LINE = re.compile(r'^(\S+) - \S+ \[.*?\] "(\S+) (\S+) [^"]*" (\d+)', re.MULTILINE)

Access = namedtuple("Access", "address method path status")


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def package_layer(directory, name="skyhook-package"):
    """Returns a tar archive that holds the folder under that name."""
    def owned_by_root(entry):
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = "root"
        entry.mtime = int(entry.mtime)
        return entry

    if not os.path.isdir(directory):
        raise LabError(f"{directory} is not a folder")
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        archive.add(os.path.realpath(directory), name, filter=owned_by_root)
    return layer.getvalue()


class Registry:
    def __init__(self):
        self.service = Service("registry")

    def start(self):
        if self.service.is_running():
            return
        config = layout.STATE / "registry.yaml"
        config.write_text(json.dumps({
            "version": "0.1",
            "log": {"level": "warn"},
            "storage": {"filesystem": {"rootdirectory": f"{layout.STATE}/registry"}},
            "http": {"addr": HOST, "secret": "lab",
                     "tls": {"certificate": str(pki.SERVER_CERT), "key": str(pki.SERVER_KEY)}},
        }))
        self.service.start("docker-registry", "serve", config)
        self.service.wait_until("the registry to answer", self._answers)

    def stop(self):
        self.service.kill()

    def accesses(self):
        """The requests that the registry has answered, oldest first."""
        return [Access(address, method, path, int(status))
                for address, method, path, status in ACCESS_LINE.findall(self.service.log())]

    def push(self, directory, reference):
        """Pushes a package folder as NAME:TAG, and returns the value for `image:`."""
        return self.push_layers([package_layer(directory)], reference)

    def push_layers(self, layers, reference, **runtime_config):
        """Like push, for an image made of these tar archives, lowest first."""
        match = REFERENCE.fullmatch(reference)
        if not match:
            raise LabError(f"{reference!r} is not NAME:TAG with a lower-case name")
        name, tag = match.groups()
        config = {"architecture": ARCHITECTURE, "os": "linux", "config": runtime_config,
                  "rootfs": {"type": "layers", "diff_ids": [digest_of(tar) for tar in layers]}}
        self.push_manifest(name, tag, {
            "schemaVersion": 2,
            "mediaType": f"{OCI}.manifest.v1+json",
            "config": self.push_blob(name, f"{OCI}.config.v1+json", json.dumps(config).encode()),
            "layers": [self.push_blob(name, f"{OCI}.layer.v1.tar+gzip", gzip.compress(tar, 1))
                       for tar in layers],
        })
        return f"{HOST}/{name}"

    def push_artifact(self, directory, name, tag, uninstall="supported"):
        """Pushes a package folder as an OCI artifact, and returns its digest."""
        with open(os.path.join(directory, "config.json")) as file:
            config = {"uninstall": uninstall, "config": json.load(file)}
        payload = gzip.compress(package_layer(directory, "."), 1)
        return self.push_manifest(name, tag, {
            "schemaVersion": 2,
            "mediaType": f"{OCI}.manifest.v1+json",
            "artifactType": f"{PACKAGE}.v1",
            "config": self.push_blob(name, f"{PACKAGE}.config.v1+json", json.dumps(config).encode()),
            "layers": [self.push_blob(name, f"{PACKAGE}.payload.v1.tar+gzip", payload)],
        })["digest"]

    def get(self, name, path):
        """Returns the bytes of "manifests/TAG" or "blobs/DIGEST"."""
        return self._request("GET", f"/v2/{name}/{path}")[1]

    def push_blob(self, name, media_type, data):
        """Returns the blob's descriptor."""
        digest = digest_of(data)
        upload = urllib.parse.urlsplit(self._request("POST", f"/v2/{name}/blobs/uploads/")[0])
        self._request("PUT", f"{upload.path}?{upload.query}&digest={digest}", data)
        return {"mediaType": media_type, "digest": digest, "size": len(data)}

    def push_manifest(self, name, tag, manifest):
        """Returns the descriptor of the manifest, or index."""
        data = json.dumps(manifest).encode()
        self._request("PUT", f"/v2/{name}/manifests/{tag}", data, manifest["mediaType"])
        return {"mediaType": manifest["mediaType"], "digest": digest_of(data), "size": len(data)}

    def _answers(self):
        with contextlib.suppress(OSError):
            self._request("GET", "/v2/")
            return True

    def _request(self, method, path, body=None, content_type="application/octet-stream"):
        """Returns the reply's Location and body."""
        connection = network.Connection(layout.REGISTRY_ADDRESS, layout.REGISTRY_PORT)
        with contextlib.closing(connection):
            connection.request(method, path, body, {
                "Content-Type": content_type, "Accept": f"{OCI}.manifest.v1+json, {OCI}.index.v1+json"})
            response = connection.getresponse()
            data = response.read()
        if response.status >= 300:
            text = data.decode(errors="replace")
            raise LabError(f"the registry refused {method} {path}: {response.status} {text}")
        return response.getheader("Location"), data
