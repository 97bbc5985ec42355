"""The lab's API server, set up to be measured."""

import json
import os
import re

from nodelab import control_plane, kube, layout
from nodelab.service import Service

from . import audit
from .process import Process

AUDIT_POLICY = layout.STATE / "bench-audit-policy.json"

OPTIONS = [
    f"--audit-policy-file={AUDIT_POLICY}", "--audit-log-maxsize=100000",
    "--profiling=true",  # To ask for a garbage collection.
    "--disable-admission-plugins=TaintNodesByCondition",  # No controller runs that would lift the taint.
]
UNLIMITED = ["--enable-priority-and-fairness=false", "--max-requests-inflight=0",
             "--max-mutating-requests-inflight=0"]

# The lab's server collects garbage so seldom that 15,000 nodes would take it past the machine's memory.
MEMORY_LIMIT = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 2 // 5


def process_of(service):
    return Process(service.name, service.cgroup.pids()[0])


class ApiServer:
    def __init__(self, with_bodies, fairness):
        """Starts the running server again, with more options. The last of a name counts."""
        self.service = Service("kube-apiserver")
        self.api = kube.Client()
        first = process_of(self.service)
        self._argv = first.read("cmdline").split("\0")[:-1] + OPTIONS + ([] if fairness else UNLIMITED)
        self._env = dict(entry.split("=", 1) for entry in first.read("environ").split("\0")[:-1])
        self._env["GOMEMLIMIT"] = str(MEMORY_LIMIT)
        AUDIT_POLICY.write_text(json.dumps(audit.policy(with_bodies)))
        self.restart()

    def restart(self):
        self.service.kill()
        self.service.start(*self._argv, env=self._env)
        control_plane.wait_for_api_server(self.api)
        self.process = process_of(self.service)

    def live_memory(self):
        """Heap and stacks after a collection. Its RSS says more of the collector's settings than of us."""
        for _ in range(2):  # Go's pools let go only in the second.
            self.api.request("GET", "/debug/pprof/heap", gc=1)
        metrics = self.api.request("GET", "/metrics").decode()
        return sum(float(re.search(rf"^go_memstats_{name}_bytes (\S+)", metrics, re.MULTILINE)[1])
                   for name in ("heap_alloc", "stack_inuse"))

    def revision(self):
        """Rises by one with each write that changes something."""
        return int(self.api.request("GET", kube.path_of("Namespace"), limit=1)["metadata"]["resourceVersion"])
