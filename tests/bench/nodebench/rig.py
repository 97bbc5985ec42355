"""A lab with the real coordinator and a fleet that bench-load plays."""

import os
import resource as limits
import time

from nodelab import cluster, control_plane, kube, layout, pki
from nodelab.coordinator import Coordinator
from nodelab.service import Service
from nodelab.util import in_parallel, say, wait_for

from . import audit, nodes, resource
from .process import Process, Tally
from .server import ApiServer, process_of

# An agent's connections, and the pair of sockets with which libcurl wakes itself.
FILES_PER_AGENT = 8


def package(version, interrupt=resource.REBOOT):
    fields = {"image": "registry.example.com/platform/tuning", "version": version}
    return fields | ({"interrupt": interrupt} if interrupt else {})


def raise_file_limit():
    _, most = limits.getrlimit(limits.RLIMIT_NOFILE)
    limits.setrlimit(limits.RLIMIT_NOFILE, (most, most))
    return most


class Load:
    """One process, unless the limit on open files calls for more."""

    def __init__(self, names):
        self._share = raise_file_limit() // FILES_PER_AGENT
        self._homes = {name: layout.STATE / f"load-{n // self._share}" for n, name in enumerate(names)}
        self._services = {home: Service(home.name) for home in self._homes.values()}
        self._fifos = []

    def token_path(self, name):
        return self._homes[name] / "nodes" / name / "token"

    def start(self, tree):
        for home, service in self._services.items():
            os.mkfifo(home / "commands")
            self._fifos.append((home / "commands").open("r+b", buffering=0))
            service.start(tree / "build/bench-load", pki.kubeconfig_path("kubelet"), home)

    def tell(self, command):
        for fifo in self._fifos:
            fifo.write(f"{command}\n".encode())

    def start_agents(self):
        """One process after another. Yields how many agents are to be there before the next."""
        for number, fifo in enumerate(self._fifos, 1):
            fifo.write(b"agents on\n")
            yield min(number * self._share, len(self._homes))

    def cpu(self):
        return sum(process_of(service).cpu() for service in self._services.values())


class Rig:
    """When it has been made, every node is known, and the fleet is at rest."""

    def __init__(self, size, options, with_bodies=False):
        self.size = size
        self.options = options
        self.names = [nodes.name_of(number) for number in range(size)]
        self.load = Load(self.names)

        self.lab = cluster.start_bare(0)
        self.lab.coordinator = Coordinator(tree=options.tree)
        self.api = self.lab.api
        self.server = ApiServer(with_bodies, options.fairness)
        self.etcd = process_of(Service("etcd"))
        self.lab.apply_manifests(options.tree)
        control_plane.log_in_service_account(self.api, audit.COORDINATOR)
        self._register()

        self.load.start(options.tree)
        self.load.tell(f"steps {options.step}s")
        self.load.tell("heartbeats on")
        self.start_agents()
        self.start_coordinator()
        meeting = resource.introduce(self.api, size)
        self.say(f"writes to meet a node: {audit.describe(meeting.writes(), size)}")

    def say(self, message):
        say(f"{time.strftime('%T')} {self.size} nodes: {message}")

    def _register(self):
        def register(number):
            body = nodes.register(self.api, number)
            path = self.load.token_path(self.names[number])
            path.parent.mkdir(parents=True)
            path.write_text(control_plane.request_token(self.api, audit.AGENT, "Node", self.names[number]))
            return resource.size_of(body)

        self.say(f"registered, with {max(in_parallel(register, range(self.size)))} bytes each")

    def wait_for_watches(self, recording, count=None):
        """Returns when each agent's first watch in the recording began."""
        def began():
            return {request.node: request.received for request in reversed(recording.requests())
                    if request.user == audit.AGENT and request.verb == "watch" and request.succeeded()}

        wait_for("every agent to watch", lambda: len(began()), (count or self.size).__eq__, 300, interval=0.5)
        self.connected_at = time.time()
        return began()

    def start_agents(self):
        recording = audit.Recording()
        for count in self.load.start_agents():
            self.wait_for_watches(recording, count)

    def stop_agents(self):
        def open_watches():
            metrics = self.api.request("GET", "/metrics").decode().splitlines()
            return sum(float(line.split()[-1]) for line in metrics if 'scope="resource"' in line
                       and line.startswith("apiserver_longrunning_requests") and "nodeassignments" in line)

        self.load.tell("agents off")
        wait_for("the agents' watches to end", open_watches, lambda count: count == 0, 120, interval=0.5)

    def start_coordinator(self):
        """Returns once it has listed the fleet."""
        recording = audit.Recording()
        self.lab.coordinator.start()
        self.coordinator = Process("the coordinator", self.lab.coordinator.pid())
        self.say(f"the coordinator is process {self.coordinator.pid}")
        self.wait_for_coordinator(recording)

    def wait_for_coordinator(self, recording):
        wait_for("the coordinator to watch the fleet",
                 lambda: {request.resource for request in recording.requests()
                          if request.user == audit.COORDINATOR and request.verb == "watch"
                          and request.succeeded()},
                 {"nodes", "nodeassignments"}.issubset, 300, interval=0.25)

    def tally(self, **meters):
        return Tally(meters | {"API server": self.server.process.cpu, "etcd": self.etcd.cpu,
                               "this script": time.process_time})

    def profiled(self, part):
        return self.coordinator.profiled(self.options.perf, f"{part}-{self.size}")

    def token_of(self, user, node=None):
        return (self.load.token_path(node) if user == audit.AGENT else pki.token_path(user)).read_text()

    def assignment_path(self, name, subresource=None):
        return kube.path_of("NodeAssignment", name, subresource=subresource)
