"""The lab's network: a bridge in a control namespace, and a namespace for each node.

Nothing connects it to the machine's own network. Clients get in by entering a namespace.
"""

import ctypes
import functools
import http.client
import os
import socket
import ssl

from . import layout
from .util import run

# A namespace is named by a file that it is mounted on, so it goes when the lab's folder does.
NAMESPACES = layout.STATE / "netns"
CONTROL = "control"
CLONE_NEWNET = 0x40000000

_libc = ctypes.CDLL(None, use_errno=True)


def command(netns, argv):
    """Returns a command that runs argv in the namespace."""
    return ["nsenter", f"--net={NAMESPACES / netns}", *argv]


def ip(netns, *commands):
    run(*command(netns, ["ip", "-batch", "-"]), input="\n".join(commands) + "\n")


def _create_namespace(name):
    NAMESPACES.mkdir(exist_ok=True)
    (NAMESPACES / name).touch()
    run("unshare", f"--net={NAMESPACES / name}", "true")


def create_control():
    _create_namespace(CONTROL)
    ip(CONTROL,
       "link set lo up",
       # Left alone, a bridge changes its address as ports join, which stales the nodes' caches.
       "link add bridge0 address 02:77:00:00:00:01 type bridge",
       f"address add {layout.API_ADDRESS}/24 dev bridge0",
       f"address add {layout.REGISTRY_ADDRESS}/24 dev bridge0",
       "link set bridge0 up")


def create_node(name):
    _create_namespace(name)
    ip(CONTROL,
       f"link add {name} type veth peer name eth0 netns {NAMESPACES / name}",
       f"link set {name} master bridge0 up")
    ip(name,
       "link set lo up",
       f"address add {layout.node_address(name)}/24 dev eth0",
       "link set eth0 up",
       f"route add default via {layout.API_ADDRESS}")


def _enter(namespace):
    if _libc.setns(namespace.fileno(), CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), namespace.name)


def socket_in(netns):
    """A socket stays in the namespace that it was made in, so this thread visits and returns."""
    with open("/proc/thread-self/ns/net") as home, open(NAMESPACES / netns) as there:
        _enter(there)
        try:
            return socket.socket()
        finally:
            _enter(home)


@functools.cache
def _trusting(authority):
    return ssl.create_default_context(cadata=authority)


class Connection(http.client.HTTPConnection):
    """HTTPS, verified against the lab's CA, from inside one of the lab's namespaces."""

    def __init__(self, address, port, netns=CONTROL, timeout=30):
        super().__init__(address, port, timeout=timeout)
        self.netns = netns

    def connect(self):
        context = _trusting(layout.CA.read_text())
        with socket_in(self.netns) as plain:
            plain.settimeout(self.timeout)
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            plain.connect((self.host, self.port))
            self.sock = context.wrap_socket(plain, server_hostname=self.host)
