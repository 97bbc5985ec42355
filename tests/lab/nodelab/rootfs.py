"""The Debian roots that nodes' disks start from. Each is built once and cached."""

import hashlib
import shutil

from . import layout
from .util import locked, run, say

PACKAGES = [
    "systemd", "systemd-sysv", "dbus", "procps", "iproute2", "curl", "ca-certificates",
    # What the agent links.
    "libarchive13", "libcap2", "libcurl4", "libjansson4", "libssl3", "libsystemd0", "libyaml-0-2",
    # It restarts services from inside a step that runs apt-get, and does nothing until then.
    "needrestart",
]

# None of the agent's own libraries: the VM gets its agent from the image.
VM_PACKAGES = [
    "systemd", "systemd-sysv", "udev", "dbus", "procps", "iproute2", "iptables", "ca-certificates",
    "linux-image-cloud-amd64", "containerd", "containernetworking-plugins", "zstd",
]


def _recipe(packages):
    return ["--variant=minbase", "--include=" + ",".join(packages),
            "--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/doc/*",
            "--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
            "bookworm"]


def _path(packages):
    return layout.CACHE / f"root-{hashlib.sha256(repr(_recipe(packages)).encode()).hexdigest()[:12]}"


PATH = _path(PACKAGES)


def ensure(packages=PACKAGES):
    """Returns the root's path."""
    path = _path(packages)
    with locked(path):
        if not path.exists():
            _build(packages, path)
    return path


def _build(packages, path):
    say(f"building a Debian root for nodes in {path} (once; it takes about a minute)")
    draft = path.with_suffix(".new")
    if draft.exists():
        shutil.rmtree(draft)
    # In a mount namespace of its own, an interrupted build leaves no /dev mounted in the draft.
    run("unshare", "--mount", "sh", "-c", 'exec "$@" </dev/null', "-",
        "mmdebstrap", "--mode=root", *_recipe(packages), draft)
    draft.rename(path)
