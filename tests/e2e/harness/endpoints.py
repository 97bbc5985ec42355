"""An HTTP server beside the coordinator, to be its gates and its receivers of notifications."""

import base64
import contextlib
import http.server
import json
import threading
from typing import NamedTuple

from nodelab import layout, network
from nodelab.util import wait_for

from .fleet import ROLLOUT_TIMEOUT

HANG = object()


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict | None


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.path, dict(self.headers), json.loads(text) if text else None)
        reply = self.server.replies.get(self.path, self.server.default)
        reply = reply(request) if callable(reply) else reply
        self.server.requests.append(request)
        if reply is HANG:
            self.rfile.read()
            return

        status, text, *headers = reply
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for header in (("Content-Type", "text/plain"), *headers):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(text.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Endpoints(http.server.ThreadingHTTPServer):
    """`replies` has for a path HANG, or (status, text, *headers), or a function of the Request for either."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = network.socket_in(network.CONTROL)
        self.server_bind()
        self.server_activate()
        self.replies, self.default, self.requests = {}, (200, "ok"), []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def url(self, path):
        return f"http://127.0.0.1:{self.server_port}{path}"

    def bodies(self, path):
        return [request.body for request in self.requests if request.path == path]

    def wait_for_bodies(self, path, count):
        return wait_for(f"{count} requests to {path}", lambda: self.bodies(path),
                        lambda seen: len(seen) >= count, ROLLOUT_TIMEOUT)


def secret(name, **data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": layout.NAMESPACE},
            "data": {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}}
