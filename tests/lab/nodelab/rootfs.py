"""The Debian root that every node's disk starts from. It is built once and cached."""

import hashlib
import shutil

from . import layout
from .util import run, say

PACKAGES = [
    "systemd", "systemd-sysv", "dbus", "procps", "iproute2", "curl", "ca-certificates",
    # What the agent links.
    "libarchive13", "libcap2", "libcurl4", "libjansson4", "libssl3", "libsystemd0", "libyaml-0-2",
]
RECIPE = [
    "--variant=minbase", "--include=" + ",".join(PACKAGES),
    "--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/doc/*",
    "--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
    "bookworm",
]
PATH = layout.CACHE / f"root-{hashlib.sha256(repr(RECIPE).encode()).hexdigest()[:12]}"


def ensure():
    if PATH.exists():
        return
    say(f"building the nodes' Debian root in {PATH} (once; it takes about a minute)")
    draft = PATH.with_suffix(".new")
    if draft.exists():
        shutil.rmtree(draft)
    # In a mount namespace of its own, an interrupted build leaves no /dev mounted in the draft.
    run("unshare", "--mount", "sh", "-c", 'exec "$@" </dev/null', "-",
        "mmdebstrap", "--mode=root", *RECIPE, draft)
    draft.rename(PATH)
