"""Runs the commands of a page in docs/, so that the page cannot drift from the product."""

import re
import subprocess
import textwrap

from nodelab import control_plane, layout


def shell_blocks(page, heading):
    """The `sh` blocks from a heading to the next."""
    text = (layout.CHECKOUT / "docs" / page).read_text()
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#+ |\Z)", text, re.M | re.S)[1]
    return [textwrap.dedent(block) for block in re.findall(r"```sh\n(.*?) *```", section, re.S)]


def run(folder, *blocks):
    """In one shell, as the administrator, in a folder that stands in for the checkout. Returns its output."""
    for name in ("crds", "packaging"):
        if not (folder / name).exists():
            (folder / name).symlink_to(layout.CHECKOUT / name)

    *as_administrator, _helm = control_plane.helm_command()
    result = subprocess.run([*as_administrator, "bash", "-euxo", "pipefail", "-c", "\n".join(blocks)],
                            cwd=folder, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
