"""The start of a pytest session: set-up with the machine's network, and then the tests without it."""

import os
import subprocess
import sys

import pytest

from nodelab import layout
from nodelab.util import LabError


def set_up_and_seal(config, set_up):
    """Calls set_up(), and starts pytest again under tests/sealed. Returns only if that is done already."""
    if "TESTS_SEALED" in os.environ or config.option.help or config.option.collectonly:
        return

    # The next pytest inherits the standard streams, so this one must let go of them.
    config.pluginmanager.getplugin("capturemanager").stop_global_capturing()
    try:
        set_up()
    except (LabError, subprocess.CalledProcessError) as error:
        raise pytest.UsageError(f"set-up failed: {error}") from None
    sealed = layout.CHECKOUT / "tests/sealed"
    os.execv(sealed, [sealed, sys.executable, *sys.orig_argv[1:]])
