"""What a process of this machine has used, from /proc."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

from nodelab.util import LabError

MIB = 1024 * 1024


def status_field(status, name):
    """A number in the text of /proc/PID/status; sizes in bytes."""
    number, unit = re.search(rf"^{name}:\s*(\d+)( kB)?", status, re.MULTILINE).groups()
    return int(number) * (1024 if unit else 1)


def machine_cpu():
    """The seconds for which any core was busy."""
    user, nice, system, _, _, irq, softirq, steal = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + irq + softirq + steal) / os.sysconf("SC_CLK_TCK")


class Tally:
    """The CPU time that is used from now on, by some meters and by the machine beyond them."""

    def __init__(self, meters):
        self._meters = meters | {"machine": machine_cpu}
        self._before = {name: meter() for name, meter in self._meters.items()}

    def read(self):
        used = {name: meter() - self._before[name] for name, meter in self._meters.items()}
        machine = used.pop("machine")
        return used | {"all else": max(0, machine - sum(used.values()))}


def describe_cpu(used):
    return ", ".join(f"{name} {seconds:.2f} s" for name, seconds in used.items())


class Process:
    def __init__(self, name, pid):
        self.name = name
        self.pid = pid

    def read(self, file):
        try:
            return Path(f"/proc/{self.pid}/{file}").read_text()
        except OSError:
            raise LabError(f"{self.name} ended while it was being measured") from None

    def cpu(self):
        """In seconds, exact to far less than the ticks of /proc/PID/stat."""
        nanoseconds = int(self.read("schedstat").split()[0])
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            with contextlib.suppress(OSError):
                if task.name != str(self.pid):
                    nanoseconds += int((task / "schedstat").read_text().split()[0])
        return nanoseconds / 1e9

    def peak_rss(self):
        return status_field(self.read("status"), "VmHWM")

    @contextlib.contextmanager
    def profiled(self, folder, name):
        """Runs the block under `perf record`, unless the folder is None."""
        if not folder:
            yield
            return
        folder.mkdir(parents=True, exist_ok=True)
        with subprocess.Popen(["perf", "record", "--quiet", "--freq=499", "--call-graph=dwarf,16384",
                               f"--pid={self.pid}", f"--output={folder / name}.data"]) as perf:
            try:
                yield
            finally:
                perf.send_signal(signal.SIGINT)
