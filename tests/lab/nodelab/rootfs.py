"""The Debian roots that nodes' disks start from. Each is built once and cached."""

import hashlib
import shutil

from . import layout
from .util import locked, run, say

PACKAGES = [
    "systemd", "systemd-sysv", "dbus", "procps", "iproute2", "curl", "ca-certificates",
    # What the agent links.
    "libarchive13", "libcap2", "libcurl4", "libjansson4", "libsodium23", "libssl3", "libsystemd0",
    "libyaml-0-2",
    # It restarts services from inside a step that runs apt-get, and does nothing until then.
    "needrestart",
]

# For the other releases, whose agent brings its libraries. logind asks polkit, where a host has it.
OTHER_PACKAGES = {
    "bullseye": ["systemd", "systemd-sysv", "dbus", "procps", "policykit-1"],
    "trixie": ["systemd", "systemd-sysv", "dbus", "procps", "polkitd"],
}

# None of the agent's own libraries: the VM gets its agent from the image.
VM_PACKAGES = [
    "systemd", "systemd-sysv", "udev", "dbus", "procps", "iproute2", "iptables", "ca-certificates",
    "linux-image-cloud-amd64", "containerd", "containernetworking-plugins", "zstd", "selinux-policy-default",
]


def _recipe(packages, suite):
    # No test runs apt on the other releases, and they build in half the time without it.
    variant = "essential" if suite in OTHER_PACKAGES else "minbase"
    return [f"--variant={variant}", "--include=" + ",".join(packages),
            "--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/doc/*",
            "--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
            suite]


def ensure(packages=PACKAGES, suite="bookworm"):
    """Returns the root's path."""
    return _ensure(_recipe(packages, suite))


def ensure_foreign(architecture, packages, suite):
    """Returns the path of a root for another architecture. Its packages are unpacked, and none is set up."""
    return _ensure(["--variant=extract", f"--architectures={architecture}", "--include=" + ",".join(packages),
                    suite])


def _ensure(recipe):
    path = layout.CACHE / f"root-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    with locked(path):
        if not path.exists():
            _build(recipe, path)
    return path


def with_systemd(version):
    """Returns the path of the root for container nodes that has this systemd."""
    suite = layout.SUITES[version]
    return ensure(OTHER_PACKAGES.get(suite, PACKAGES), suite)


def _build(recipe, path):
    say(f"building a Debian {recipe[-1]} root for nodes in {path} (once; it takes up to a minute)")
    draft = path.with_suffix(".new")
    if draft.exists():
        shutil.rmtree(draft)
    # In a mount namespace of its own, an interrupted build leaves no /dev mounted in the draft.
    run("unshare", "--mount", "sh", "-c", 'exec "$@" </dev/null', "-",
        "mmdebstrap", "--mode=root", *recipe, draft)
    draft.rename(path)
