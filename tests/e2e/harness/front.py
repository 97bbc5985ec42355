"""Servers in the lab's network that make its registry behave as public ones do."""

import base64
import contextlib
import http.server
import json
import secrets
import select
import ssl
import threading
import urllib.parse
from dataclasses import dataclass, field

from nodelab import layout, network, pki

# Also in the server certificate, and another host than the registry's.
ADDRESS = layout.API_ADDRESS


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return urllib.parse.urlsplit(self.target).path

    @property
    def authorization(self):
        return self.headers.get("Authorization")


@dataclass
class Reply:
    status: int
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    cut_after: int | None = None  # The connection drops after so many bytes of the body.


def basic(username, password):
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def forward(request):
    """Returns the reply of the lab's registry."""
    headers = {key: value for key, value in request.headers.items() if key in ("Accept", "Range")}
    connection = network.Connection(layout.REGISTRY_ADDRESS, layout.REGISTRY_PORT)
    with contextlib.closing(connection):
        connection.request("GET", request.path, headers=headers)
        response = connection.getresponse()
        kept = ("Content-Type", "Content-Range", "Docker-Content-Digest")
        return Reply(response.status,
                     {key: value for key, value in response.getheaders() if key in kept},
                     response.read())


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, dict(self.headers), body)
        self.server.requests.append(request)
        reply = self.server.answer(request)

        self.send_response(reply.status)
        for key, value in {**reply.headers, "Content-Length": len(reply.body)}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body[:reply.cut_after])
            self.close_connection = reply.cut_after is not None

    do_HEAD = do_POST = do_GET

    def do_CONNECT(self):
        """Acts as a proxy, whose every tunnel leads to the lab's registry."""
        self.server.requests.append(Request(self.command, self.path, dict(self.headers), b""))
        with network.socket_in(network.CONTROL) as registry:
            registry.connect((layout.REGISTRY_ADDRESS, layout.REGISTRY_PORT))
            self.send_response(200)
            self.end_headers()
            other = {registry: self.connection, self.connection: registry}
            while True:
                source = select.select(list(other), [], [])[0][0]
                if not (data := source.recv(65536)):
                    break
                other[source].sendall(data)
        self.close_connection = True

    def log_message(self, *args):
        pass


class Front(http.server.ThreadingHTTPServer):
    """Answers each Request with `answer`, which may be replaced, and keeps them in `requests`."""

    def __init__(self, answer=forward, tls=True, identity=(pki.SERVER_CERT, pki.SERVER_KEY),
                 client_ca=None):
        super().__init__((ADDRESS, 0), Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = network.socket_in(network.CONTROL)
        self.socket.bind(self.server_address)
        self.socket.listen()
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*identity)
            if client_ca:
                context.load_verify_locations(client_ca)
                context.verify_mode = ssl.CERT_REQUIRED
            self.socket = context.wrap_socket(self.socket, server_side=True,
                                              do_handshake_on_connect=False)

        self.answer = answer
        self.requests = []
        self.host = f"{ADDRESS}:{self.socket.getsockname()[1]}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """A client that hangs up, or rejects the certificate, is part of the tests."""

    def close(self):
        self.shutdown()
        self.server_close()

    def blob_requests(self, digest=""):
        return [request for request in self.requests if f"/blobs/{digest}" in request.path]


class TokenGate:
    """An `answer` that demands Bearer tokens, each good for `uses` requests.

    `admits` gets a token Request, and says whether to grant it.
    """

    def __init__(self, front, admits=lambda request: True, uses=1000, behind=forward):
        self.challenge = f'Bearer realm="{front.url}/token",service="lab"'
        self.admits, self.uses, self.behind = admits, uses, behind
        self.tokens = {}

    def __call__(self, request):
        if request.path == "/token":
            return self._grant(request)
        token = (request.authorization or "").removeprefix("Bearer ")
        if self.tokens.get(token, 0) == 0:
            return Reply(401, {"WWW-Authenticate": self.challenge})
        self.tokens[token] -= 1
        return self.behind(request)

    def _grant(self, request):
        if not self.admits(request):
            # A careless server, which quotes what it was sent.
            errors = [{"message": f"bad login {request.authorization}"}]
            return Reply(401, body=json.dumps({"errors": errors}).encode())
        token = secrets.token_hex()
        self.tokens[token] = self.uses
        key = "access_token" if request.method == "POST" else "token"
        return Reply(200, body=json.dumps({key: token}).encode())
