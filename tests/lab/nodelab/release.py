"""The last release, built from the repository's history and cached, for the tests of an upgrade."""

import shutil

from . import layout
from .util import LabError, locked, run, say

COMMIT = "ff06889e55dbff0ec92fc5bcb0db0cdca8bbd41e"
TREE = layout.CACHE / f"release-{COMMIT}"


def ensure():
    """Returns a tree like a checkout, with both daemons in build/."""
    with locked(TREE):
        if not TREE.exists():
            _build()
    return TREE


def _git(*args):
    # Under sudo the checkout is another user's, which git accepts only if it is named outright.
    return run("git", f"--git-dir={layout.CHECKOUT}/.git", *args)


def _build():
    try:
        _git("cat-file", "-e", COMMIT)
    except LabError:
        raise LabError(f"the upgrade tests build the release {COMMIT[:7]}, and {layout.CHECKOUT} lacks that "
                       "commit; use a full clone, or run: git fetch --unshallow") from None

    say(f"building the release {COMMIT[:7]} in {TREE} (once)")
    draft = TREE.with_suffix(".new")
    if draft.exists():
        shutil.rmtree(draft)
    draft.mkdir()
    _git("archive", f"--output={draft}/source.tar", COMMIT)
    run("tar", "-xf", draft / "source.tar", "-C", draft)
    # The caller's flags, such as a sanitizer's, must not get into the cache.
    run("env", "-i", f"PATH={layout.SYSTEM_PATH}", "make", "-C", draft,
        "build/nodewright-agent", "build/nodewright-coordinator")
    draft.rename(TREE)
