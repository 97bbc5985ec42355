"""Servers in the lab's network that stand between the plugin and the API server."""

import contextlib
import select

from nodelab import layout, network, pki

from .front import Front, Handler, Reply


def forward(request):
    """Returns the API server's reply to the administrator. A watch ends after one event."""
    headers = {key: value for key, value in request.headers.items() if key in ("Accept", "Content-Type")}
    headers["Authorization"] = f"Bearer {pki.token_path('admin').read_text()}"
    with contextlib.closing(network.Connection(layout.API_ADDRESS, layout.API_PORT)) as connection:
        connection.request(request.method, request.target, request.body, headers)
        response = connection.getresponse()
        body = response.readline() if "watch=true" in request.target else response.read()
        return Reply(response.status, {"Content-Type": "application/json"}, body)


class RelayHandler(Handler):
    do_PATCH = Handler.do_GET

    def do_CONNECT(self):
        """Acts as a proxy, whose every tunnel leads to the API server."""
        self.server.tunnels.append(self.path)
        with network.socket_in(network.CONTROL) as server:
            server.connect((layout.API_ADDRESS, layout.API_PORT))
            self.send_response(200)
            self.end_headers()
            other = {server: self.connection, self.connection: server}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                other[source].sendall(data)
        self.close_connection = True


class Relay(Front):
    def __init__(self, answer=forward, **options):
        super().__init__(answer, **options)
        self.RequestHandlerClass = RelayHandler
        self.tunnels = []

    def __exit__(self, *error):
        self.close()
