"""The lab's CA, its one server certificate, and kubeconfigs. All are new for each lab."""

import base64
import json

from . import layout
from .util import run

SERVER_CERT = layout.PKI / "server.crt"
SERVER_KEY = layout.PKI / "server.key"
SIGNING_KEY = layout.PKI / "service-accounts.key"


def create():
    layout.PKI.mkdir(mode=0o700)
    ca_key = layout.PKI / "ca.key"
    request = ["openssl", "req", "-x509", "-days", "365", "-noenc",
               "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    run(*request, "-subj", "/CN=NodeWright lab CA", "-keyout", ca_key, "-out", layout.CA,
        "-addext", "keyUsage=critical,keyCertSign")
    run(*request, "-subj", "/CN=NodeWright lab", "-keyout", SERVER_KEY, "-out", SERVER_CERT,
        "-CA", layout.CA, "-CAkey", ca_key, "-addext", "basicConstraints=critical,CA:FALSE",
        "-addext", f"subjectAltName=IP:{layout.API_ADDRESS},IP:{layout.REGISTRY_ADDRESS},"
        f"IP:{layout.API_SERVICE_ADDRESS},DNS:{layout.API_NAME}")
    run("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", SIGNING_KEY)


def kubeconfig(token_file):
    return f"""\
apiVersion: v1
kind: Config
current-context: lab
contexts:
- name: lab
  context: {{cluster: lab, user: lab}}
clusters:
- name: lab
  cluster:
    server: https://{layout.API_ADDRESS}:{layout.API_PORT}
    certificate-authority-data: {base64.b64encode(layout.CA.read_bytes()).decode()}
users:
- name: lab
  user:
    tokenFile: {json.dumps(str(token_file))}
"""


def token_path(user):
    return layout.PKI / f"{user}.token"


def kubeconfig_path(user):
    return layout.PKI / f"{user}.kubeconfig"


def store_credentials(user, token):
    token_path(user).write_text(token)
    kubeconfig_path(user).write_text(kubeconfig(token_path(user)))
