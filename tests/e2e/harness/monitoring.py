"""Reads the coordinator's ports, by hand and through a real Prometheus."""

import contextlib
import http.client
import json
import re
import shutil
import ssl
import urllib.parse
from typing import NamedTuple

from nodelab import layout, network
from nodelab.service import Service

PROMETHEUS_PORT = 9090


class Answer(NamedTuple):
    status: int | None  # None if nothing listens.
    text: str


def get(port, path, tls=False, token=None, netns=network.CONTROL):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.sock = network.socket_in(netns)
        connection.sock.settimeout(30)
        try:
            connection.sock.connect((connection.host, port))
        except ConnectionRefusedError:
            return Answer(None, "")

        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            connection.sock = context.wrap_socket(connection.sock)
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
        response = connection.getresponse()
        return Answer(response.status, response.read().decode())


def total(page, name, **labels):
    """The sum of the samples that have those labels, or None if there is none."""
    values = [float(value) for held, value in re.findall(rf"^{name}({{.*}})? (\S+)$", page, re.M)
              if all(re.search(f'[{{,]{key}="{re.escape(text)}"', held) for key, text in labels.items())]
    return sum(values) if values else None


class Prometheus:
    def __init__(self):
        self.service = Service("prometheus")
        self.folder = layout.STATE / "prometheus"

    def start(self, ports, token, scheme="https"):
        self.folder.mkdir()
        (self.folder / "config.json").write_text(json.dumps({"scrape_configs": [{
            "job_name": "nodewright", "scheme": scheme, "scrape_interval": "1s",
            "authorization": {"credentials": token}, "tls_config": {"insecure_skip_verify": True},
            "static_configs": [{"targets": [f"127.0.0.1:{port}" for port in ports]}]}]}))
        self.service.start(layout.BIN / "prometheus", f"--config.file={self.folder}/config.json",
                           f"--storage.tsdb.path={self.folder}/data",
                           f"--web.listen-address=127.0.0.1:{PROMETHEUS_PORT}")

    def stop(self):
        self.service.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def query(self, expression):
        """Returns a list of (labels, value), which is empty while Prometheus starts."""
        answer = get(PROMETHEUS_PORT, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        if answer.status in (None, 503):
            return []
        assert answer.status == 200, answer.text
        samples = json.loads(answer.text)["data"]["result"]
        return [(sample["metric"], float(sample["value"][1])) for sample in samples]
