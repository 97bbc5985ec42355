"""What a running process holds, as seen from outside it."""

import re
import struct
from pathlib import Path
from statistics import mode
from typing import NamedTuple, Sequence

from nodelab.util import wait_for


class Usage(NamedTuple):
    allocated: int  # Bytes.
    resident: int  # Bytes of anonymous memory. It rises and falls with the gaps in the heap.
    files: int


def bytes_allocated(proc: Path) -> int | None:
    """Walks the chunks of glibc's main heap. The header of each says whether the one before it is in use.

    Gives None if they do not add up, as when the heap changes while it is read."""
    spans = re.findall(r"^(\w+)-(\w+) .*\[heap\]$", (proc / "maps").read_text(), re.MULTILINE)
    start, end = int(spans[0][0], 16), int(spans[-1][1], 16)
    with open(proc / "mem", "rb", buffering=0) as memory:
        memory.seek(start)
        heap = memory.read(end - start)

    at = size = used = 0
    while at + 16 <= len(heap):
        [header] = struct.unpack_from("Q", heap, at + 8)
        used += size * (header & 1)
        size = header & ~7
        if size == 0:
            break
        at += size
    if at != end - start:
        return None

    # Freed chunks still look used while they are in the thread's cache, whose counts are in the first chunk.
    cached = struct.unpack_from("64H", heap, 16)
    return used - sum(count * (32 + 16 * index) for index, count in enumerate(cached))


def usage_of(pid: int) -> Usage:
    proc = Path("/proc", str(pid))
    resident = int(re.search(r"RssAnon:\s*(\d+)", (proc / "status").read_text())[1]) * 1024
    allocated = wait_for("a heap that holds still", lambda: bytes_allocated(proc))
    return Usage(allocated, resident, len(list((proc / "fd").iterdir())))


def assert_no_growth(samples: Sequence[Usage]) -> None:
    """Of a hundred samples. The first ten are for warming up."""
    early, late = samples[10:30], samples[80:]
    assert min(each.files for each in late) <= max(each.files for each in early)
    assert min(each.resident for each in late) <= max(each.resident for each in early) + 256 * 1024

    # Connections come and go, with some 50 KiB each, so only samples with as many files can be compared.
    usual = mode(each.files for each in samples)
    allocated = [each.allocated for each in samples[10:] if each.files == usual]
    assert min(allocated[-10:]) <= min(allocated[:10]) + 16 * 1024
