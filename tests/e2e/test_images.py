"""Pulling images as registries serve them, and as the host is configured.

Most tests run `nodewright-agent validate IMAGE` in a node, which pulls just as the agent does.
"""

import gzip
import io
import json
import os
import subprocess
import tarfile
import tempfile
import urllib.parse
from pathlib import Path

import pytest

from harness import wait_for, write_package
from harness.front import ADDRESS, Front, Reply, TokenGate, basic, forward
from harness.reset import reset
from nodelab import layout, registry
from nodelab.registry import ARCHITECTURE, OCI, digest_of
from nodelab.service import Service
from nodelab.util import run

DOCKER = "application/vnd.docker"
CERTS = "/etc/containerd/certs.d"
USER, PASSWORD = "robot", "sesame-0451"
HTPASSWD = "robot:$2b$04$EmkMUcHgEESILmBWreHuxeO673rrtA21K/A2SI8s7oAH37OKUkG26\n"


def package_tar(name="tuned"):
    with tempfile.TemporaryDirectory() as directory:
        write_package(Path(directory), name, "1.0.0", {"apply": ""})
        return registry.package_layer(directory)


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def docker_config(host, **entry):
    entry = entry or {"auth": basic(USER, PASSWORD).removeprefix("Basic ")}
    return json.dumps({"auths": {host: entry}})


def knows_password(request):
    return request.authorization == basic(USER, PASSWORD)


class Host:
    """A node whose files, as far as a test writes them, are removed after it."""

    def __init__(self, node):
        self.node = node
        self.written = set()

    def write(self, path, text, mode=0o644):
        self.node.write(path, text, mode)
        self.written.add(path)

    def validate(self, image, **environment):
        settings = [f"{key}={value}" for key, value in environment.items()]
        return self.node.run("env", *settings, "nodewright-agent", "validate", image, check=False)

    def pulls(self, image, **environment):
        result = self.validate(image, **environment)
        assert result.returncode == 0, result.stdout + result.stderr

    def refusal(self, image, **environment):
        result = self.validate(image, **environment)
        assert result.returncode == 1, result.stdout + result.stderr
        return result.stdout + result.stderr


@pytest.fixture(scope="module")
def stocked(lab):
    """A clean lab, whose registry has tuned:1 and library/tuned:1."""
    reset(lab)
    for name in ("tuned:1", "library/tuned:1"):
        lab.registry.push_layers([package_tar()], name)
    return lab


@pytest.fixture
def host(stocked):
    host = Host(stocked.nodes[0])
    yield host
    for path in host.written:
        host.node.remove(path)


@pytest.fixture
def serve(lab):
    """Starts a Front."""
    fronts = []

    def start(*args, **options):
        fronts.append(Front(*args, **options))
        return fronts[-1]

    yield start
    for front in fronts:
        front.close()


@pytest.fixture(scope="module")
def private_registry(lab):
    """The host of a second real registry, with the same images, that demands Basic auth."""
    address = f"{layout.REGISTRY_ADDRESS}:{layout.REGISTRY_PORT + 1}"
    config = json.loads((layout.STATE / "registry.yaml").read_text())
    config["log"]["level"] = "info"
    config["http"]["addr"] = address
    config["auth"] = {"htpasswd": {"realm": "lab", "path": f"{layout.STATE}/htpasswd"}}
    (layout.STATE / "htpasswd").write_text(HTPASSWD)
    (layout.STATE / "private-registry.yaml").write_text(json.dumps(config))

    service = Service("private-registry")
    service.clear_log()
    service.start("docker-registry", "serve", layout.STATE / "private-registry.yaml")
    service.wait_until("the private registry to listen", lambda: "listening on" in service.log())
    yield address
    service.kill()


def push_image(lab, name, tag, tars, architecture=ARCHITECTURE, compress=gzip.compress,
               types=(f"{OCI}.manifest.v1+json", f"{OCI}.config.v1+json",
                      f"{OCI}.layer.v1.tar+gzip")):
    """Returns the image's entry for an index."""
    platform = {"os": "linux", "architecture": architecture}
    config = {**platform, "rootfs": {"type": "layers", "diff_ids": [digest_of(t) for t in tars]}}
    return {"platform": platform, **lab.registry.push_manifest(name, tag, {
        "schemaVersion": 2, "mediaType": types[0],
        "config": lab.registry.push_blob(name, types[1], json.dumps(config).encode()),
        "layers": [lab.registry.push_blob(name, types[2], compress(tar)) for tar in tars]})}


def zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("index_type, types, compress", [
    (f"{OCI}.index.v1+json",
     (f"{OCI}.manifest.v1+json", f"{OCI}.config.v1+json", f"{OCI}.layer.v1.tar+zstd"), zstd),
    (f"{OCI}.index.v1+json",
     (f"{OCI}.manifest.v1+json", f"{OCI}.config.v1+json", f"{OCI}.layer.v1.tar"), bytes),
    (f"{DOCKER}.distribution.manifest.list.v2+json",
     (f"{DOCKER}.distribution.manifest.v2+json", f"{DOCKER}.container.image.v1+json",
      f"{DOCKER}.image.rootfs.diff.tar.gzip"), gzip.compress),
], ids=["oci-zstd", "oci-plain", "docker-gzip"])
def test_an_index_yields_this_architecture_by_tag_and_by_digest(lab, host, index_type, types,
                                                                compress):
    def push_index(tag, *entries):
        return lab.registry.push_manifest("multi", tag, {
            "schemaVersion": 2, "mediaType": index_type, "manifests": entries})

    other = push_image(lab, "multi", "other", [tar_of({"x": b""})], "mips", compress, types)
    ours = push_image(lab, "multi", "ours", [package_tar()], ARCHITECTURE, compress, types)
    index = push_index("1", other, ours)
    push_index("2", other)

    host.pulls(f"{registry.HOST}/multi:1")
    host.pulls(f"{registry.HOST}/multi@{index['digest']}")
    assert (f"no image for linux/{ARCHITECTURE}; the index offers linux/mips"
            in host.refusal(f"{registry.HOST}/multi:2"))


def test_layers_merge_and_stay_inside(lab, host):
    def push(tag, upper):
        image = lab.registry.push_layers([package_tar(), tar_of(upper)], f"layered:{tag}")
        return f"{image}:{tag}"

    host.pulls(push("derived", {"skyhook-package/notes": b"added"}))
    assert "config.json" in host.refusal(push("cut", {"skyhook-package/.wh.config.json": b""}))
    assert "no folder /skyhook-package" in host.refusal(push("none", {".wh.skyhook-package": b""}))
    assert "could lead outside" in host.refusal(push("escape", {"../" * 9 + "escaped": b""}))
    assert not host.node.exists("/escaped")


def test_a_missing_image_names_its_cause(host):
    assert "not found (HTTP 404: manifest unknown)" in host.refusal(f"{registry.HOST}/tuned:9")
    assert "not found" in host.refusal(f"{registry.HOST}/tuned@{digest_of(b'')}")


@pytest.mark.parametrize("part, damage, cause", [
    ("/manifests/", lambda body: body + b" ", "a manifest with the wrong digest"),
    ("/blobs/", lambda body: body[::-1], "bytes with the wrong digest"),
    ("/blobs/", lambda body: body + b" ", "longer than"),
], ids=["manifest", "blob", "long-blob"])
def test_damaged_content_is_refused(host, serve, part, damage, cause):
    def answer(request):
        reply = forward(request)
        if part in request.path:
            reply.body = damage(reply.body)
        return reply

    assert cause in host.refusal(f"{serve(answer).host}/tuned:1")


@pytest.mark.parametrize("path", ["/var/lib/kubelet/config.json", "/etc/crio/auth.json"])
def test_basic_auth_comes_from_the_nodes_files(host, private_registry, path):
    image = f"{private_registry}/tuned:1"
    host.write("/etc/crio/crio.conf", '[crio.image]\nglobal_auth_file = "/etc/crio/auth.json"\n')
    assert "unauthorized (HTTP 401: authentication required), with no cred" in host.refusal(image)

    host.write(path, docker_config(private_registry, username=USER, password="stale"))
    assert f"with the credentials from {path}" in host.refusal(image)

    host.write(path, docker_config(private_registry))
    host.pulls(image)


def test_a_public_image_needs_no_login_even_if_a_stale_one_is_there(host, serve):
    front = serve()
    front.answer = TokenGate(front, lambda request: not request.authorization)
    host.write("/var/lib/kubelet/config.json", docker_config(front.host))

    host.pulls(f"{front.host}/tuned:1")

    queries = [urllib.parse.parse_qs(request.target.partition("?")[2])
               for request in front.requests if request.path == "/token"]
    assert queries == 2 * [{"service": ["lab"], "scope": ["repository:tuned:pull"]}]


def test_a_challenge_may_be_folded_and_headers_have_a_limit(host, serve):
    front = serve()
    front.answer = TokenGate(front)
    front.answer.challenge = f'Bearer service="lab",\r\n\trealm="{front.url}/token"'
    host.pulls(f"{front.host}/tuned:1")

    front.answer = lambda request: Reply(404, {f"X-{i}": 1024 * "x" for i in range(300)})
    assert "over the limit of 307200 bytes" in host.refusal(f"{front.host}/tuned:1")


def test_a_refused_password_stays_out_of_the_message(host, serve):
    front = serve()
    front.answer = TokenGate(front, lambda request: False)
    host.write("/var/lib/kubelet/config.json", docker_config(front.host))

    message = host.refusal(f"{front.host}/tuned:1")

    assert "getting a token" in message and "unauthorized" in message
    assert PASSWORD not in message and basic(USER, PASSWORD).split()[1] not in message


def test_an_identity_token_is_traded_for_an_access_token(host, serve):
    front = serve()
    front.answer = TokenGate(front, lambda request: urllib.parse.parse_qs(request.body).get(
        b"refresh_token") == [b"a&b"])
    host.write("/var/lib/kubelet/config.json", docker_config(front.host, identitytoken="a&b"))

    host.pulls(f"{front.host}/tuned:1")


PLUGIN = """#!/bin/bash
grep -q '"image":"{host}/tuned"' || exit 1
echo >>/var/tmp/issued
cat <<EOF
{{"kind": "CredentialProviderResponse", "apiVersion": "credentialprovider.kubelet.k8s.io/v1",
 "cacheKeyType": "Registry", "cacheDuration": "12h",
 "auth": {{"{host}": {{"username": "$1", "password": "$PREFIX$(wc -l </var/tmp/issued)"}}}}}}
EOF
"""


def test_the_kubelets_plugin_is_asked_again_when_its_token_expires(host, serve):
    spent = []

    def admits_once(request):
        fresh = request.authorization == basic(USER, f"token-{len(spent) + 1}")
        if fresh:
            spent.append(request)
        return fresh

    front = serve()
    front.answer = TokenGate(front, admits_once, uses=1)
    host.write("/var/tmp/issued", "")
    host.write("/opt/plugins/cloud", PLUGIN.format(host=front.host), 0o755)
    host.write("/opt/providers.yaml", json.dumps({"providers": [{
        "name": "cloud", "apiVersion": "credentialprovider.kubelet.k8s.io/v1", "args": [USER],
        "matchImages": ["*." + front.host.partition(".")[2]],
        "env": [{"name": "PREFIX", "value": "token-"}]}]}))
    host.write("/opt/kubelet", "#!/bin/bash\nsleep 100 & wait\n", 0o755)
    assert "with no credentials" in host.refusal(f"{front.host}/tuned:1")

    host.node.run("systemd-run", "--unit=flags", "--service-type=exec", "/opt/kubelet",
                  "--image-credential-provider-config=/opt/providers.yaml",
                  "--image-credential-provider-bin-dir", "/opt/plugins")
    try:
        host.pulls(f"{front.host}/tuned:1")
    finally:
        host.node.run("systemctl", "stop", "flags")
    assert len(spent) == 4  # For the tag, the manifest, the config and the layer.


def redirect_blobs_to(other):
    def answer(request):
        if "/blobs/" not in request.path:
            return forward(request)
        return Reply(307, {"Location": f"{other.url}{request.path}?signature=hidden"})

    return answer


def redirect_to(other, old="", new=""):
    return lambda request: Reply(307, {"Location": other.url + request.path.replace(old, new)})


def test_a_redirect_takes_no_credentials_along(host, serve):
    front, storage = serve(), serve()
    front.answer = TokenGate(front, knows_password, behind=redirect_blobs_to(storage))
    host.write("/var/lib/kubelet/config.json", docker_config(front.host))
    host.write(f"{CERTS}/{front.host}/hosts.toml", '[header]\nX-Key = "private"\n')

    host.pulls(f"{front.host}/tuned:1")
    assert [request.headers["X-Key"] for request in front.blob_requests()] == 2 * ["private"]
    assert len(storage.blob_requests()) == 2

    storage.answer = TokenGate(storage, lambda request: False)
    message = host.refusal(f"{front.host}/tuned:1")
    assert f"{storage.host}: unauthorized" in message and "hidden" not in message
    assert not [request for request in storage.requests
                if request.authorization or "X-Key" in request.headers]


def test_a_blob_may_come_over_plain_http_but_no_login_goes_there(host, serve):
    front, storage = serve(), serve(tls=False)
    front.answer = TokenGate(front, knows_password, behind=redirect_blobs_to(storage))
    login = {"username": USER, "password": PASSWORD}
    logins = {front.host: login, storage.host: login}
    host.write("/var/lib/kubelet/config.json", json.dumps({"auths": logins}))
    image = f"{front.host}/tuned:1"

    host.pulls(image)
    assert len(storage.blob_requests()) == 2

    storage.answer = lambda request: Reply(200, body=forward(request).body[::-1])
    assert "bytes with the wrong digest" in host.refusal(image)

    storage.answer = lambda request: Reply(401, {"WWW-Authenticate": "Basic"})
    assert f"{storage.host}: unauthorized" in host.refusal(image)
    assert not [request for request in storage.requests if request.authorization]


def test_a_vanity_name_leads_to_a_host_with_its_own_login(host, serve):
    vanity, real = serve(), serve()
    vanity.answer = TokenGate(vanity, knows_password, behind=redirect_to(real, "/pretty/", "/tuned/"))
    logins = {vanity.host: {"username": USER, "password": PASSWORD}}
    host.write("/var/lib/kubelet/config.json", json.dumps({"auths": logins}))
    image = f"{vanity.host}/pretty:1"

    real.answer = TokenGate(real)
    host.pulls(image)
    [token] = [request for request in real.requests if request.path == "/token"]
    assert "scope=repository%3Atuned%3Apull" in token.target and not token.authorization

    real.answer = TokenGate(real, lambda request: request.authorization == basic("other", "own"))
    assert f"redirects to {real.host}, which needs a login of its own" in host.refusal(image)

    logins[f"{real.host}/tuned"] = {"username": "other", "password": "own"}
    host.write("/var/lib/kubelet/config.json", json.dumps({"auths": logins}))
    host.pulls(image)

    def shown_to(front):
        return {request.authorization for request in front.requests} - {None}

    assert not shown_to(vanity) & shown_to(real)

    real.requests.clear()
    host.write(f"{CERTS}/{vanity.host}/hosts.toml", "skip_verify = true\n")
    assert "which is not verified by TLS" in host.refusal(image)
    assert not shown_to(real)


def test_a_mirror_is_not_given_the_images_login_and_the_refusal_says_so(host, serve):
    cache = serve()
    cache.answer = TokenGate(cache, knows_password)
    host.write("/var/lib/kubelet/config.json", docker_config("private.example"))
    host.write("/etc/docker/certs.d/private.example/hosts.toml", f'server = "{cache.url}"\n')

    assert (f"a login for private.example is not given to its mirror {cache.host}"
            in host.refusal("private.example/tuned:1"))
    assert not [request for request in cache.requests if request.authorization]


def self_signed(folder):
    certificate, key = folder / "certificate", folder / "key"
    run("openssl", "req", "-x509", "-noenc", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
        "-subj", "/CN=private", "-addext", f"subjectAltName=IP:{ADDRESS}",
        "-keyout", key, "-out", certificate)
    return certificate, key


@pytest.mark.parametrize("folder", ["/etc/ssl/certs", "/etc/pki/tls/certs"])
def test_an_authority_that_is_only_dropped_into_the_systems_folder_is_trusted(host, serve, tmp_path, folder):
    certificate, key = self_signed(tmp_path)
    image = f"{serve(redirect_blobs_to(serve()), identity=(certificate, key)).host}/tuned:1"
    assert "certificate" in host.refusal(image)

    host.write(f"{folder}/damaged.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n")
    host.write(f"{folder}/corporate", certificate.read_text().replace("\n", "\r\n"))
    host.pulls(image)


def test_an_authority_that_was_saved_on_windows_is_trusted(host, serve, tmp_path):
    certificate, key = self_signed(tmp_path)
    front = serve(identity=(certificate, key))

    host.write(f"{CERTS}/{front.host}/ca.crt", "\ufeff" + certificate.read_text().replace("\n", "\r\n"))
    host.pulls(f"{front.host}/tuned:1")


def test_plain_http_is_used_only_where_it_is_configured(host, serve):
    plain = serve(tls=False)
    assert "plain HTTP" in host.refusal(f"{serve(redirect_to(plain)).host}/tuned:1")
    assert "does not speak HTTPS" in host.refusal(f"{plain.host}/tuned:1")
    assert not plain.requests

    host.write("/etc/containers/registries.conf.d/lab.conf",
               f'[[registry]]\nlocation = "{plain.host}"\ninsecure = true\n')
    host.pulls(f"{plain.host}/tuned:1")


def test_a_private_ca_and_a_client_certificate_come_from_certs_d(host, serve, tmp_path):
    certificate, key = self_signed(tmp_path)
    # The storage's certificate shows that the system's CAs are still trusted.
    storage = serve()
    front = serve(redirect_blobs_to(storage), identity=(certificate, key), client_ca=certificate)
    image = f"{front.host}/tuned:1"
    assert "certificate" in host.refusal(image)

    host.write(f"{CERTS}/{front.host}/ca.crt", certificate.read_text())
    assert f"talking to {front.host}" in host.refusal(image)

    host.write(f"{CERTS}/{front.host}/node.cert", certificate.read_text())
    host.write(f"{CERTS}/{front.host}/node.key", key.read_text())
    host.pulls(image)


def test_a_short_name_goes_through_containerds_mirrors_in_order(host, serve):
    failing, empty = serve(lambda request: Reply(503)), serve(lambda request: Reply(404))
    mirror = serve(tls=False)
    host.write(f"{CERTS}/docker.io/hosts.toml",
               f'server = "{mirror.url}"\n[host."{failing.url}"]\n[host."{empty.url}"]\n')

    host.pulls("tuned:1")

    assert mirror.requests[0].target == "/v2/library/tuned/manifests/1?ns=docker.io"
    assert len(failing.requests) == 1 and len(empty.blob_requests()) == 2


def test_a_mirror_with_bad_content_is_passed_over(host, serve):
    def answer(request):
        return Reply(200, body=b"junk") if "/blobs/" in request.path else forward(request)

    mirror = serve(answer)
    host.write("/etc/containers/registries.conf",
               f'[[registry]]\nlocation = "{registry.HOST}"\n'
               f'[[registry.mirror]]\nlocation = "{mirror.host}"\n')

    host.pulls(f"{registry.HOST}/tuned:1")
    assert len(mirror.blob_requests()) == 2


def test_proxy_variables_apply(host, serve):
    proxy = serve(tls=False)
    image, url = f"{registry.HOST}/tuned:1", f"http://{USER}:{PASSWORD}@{proxy.host}"

    host.pulls(image, HTTPS_PROXY=url, NO_PROXY=f"localhost,{layout.REGISTRY_ADDRESS}/24")
    host.pulls(image, HTTPS_PROXY=url, NO_PROXY=f"*.example,{registry.HOST}")
    assert not proxy.requests

    host.pulls(image, HTTPS_PROXY=url)
    assert [(request.target, request.headers["Proxy-Authorization"])
            for request in proxy.requests] == [(registry.HOST, basic(USER, PASSWORD))]

    assert PASSWORD not in host.refusal(image, HTTPS_PROXY=url + "x")


def test_a_policy_that_demands_a_gpg_signature_refuses_before_any_request(host, serve):
    front = serve()
    host.write("/etc/containers/policy.json", json.dumps({
        "default": [{"type": "insecureAcceptAnything"}],
        "transports": {"docker": {front.host: [{"type": "signedBy"}]}}}))

    assert "policy.json demands a signature" in host.refusal(f"{front.host}/tuned:1")
    assert not front.requests
    host.pulls(f"{registry.HOST}/tuned:1")


def test_the_pull_secret_opens_a_private_registry(fleet, node, private_registry):
    fleet.api.create({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/dockerconfigjson",
        "metadata": {"name": "pull", "namespace": layout.NAMESPACE},
        "stringData": {".dockerconfigjson": docker_config(private_registry)}})
    fleet.coordinator.stop()
    fleet.coordinator.start("--image-pull-secret", "pull")
    package = fleet.package("tuned", {"apply": ""}) | {"image": f"{private_registry}/tuned"}

    fleet.roll_out("tuning", {"tuned": package}, nodes=[node]).wait_for_status("complete")

    assert node.modes_run() == ["apply", "apply-check"]
    assert PASSWORD not in node.journal_text("--output=export")


def test_k3s_uses_its_private_mirror_even_once_a_package_has_broken_containerd(fleet, node, private_registry):
    folder = "/var/lib/rancher/k3s/agent/etc/containerd"
    table = "plugins.'io.containerd.cri.v1.images'.registry"
    node.write(f"{folder}/config.toml",
               f'version = 3\n[{table}]\nconfig_path = "{folder}/certs.d"\n'
               f'[{table}.configs."{private_registry}".auth]\nusername = "{USER}"\npassword = "{PASSWORD}"\n')
    mirror = f'host."https://{private_registry}/v2"'
    node.write(f"{folder}/certs.d/vendor.example/hosts.toml",
               f'server = "https://vendor.example/v2"\n[{mirror}]\n'
               f'[{mirror}.rewrite]\n"^vendor/(.*)" = "$1"\n')

    report = node.sh("nodewright-agent doctor")
    assert f"https://{private_registry}/v2/image; login from containerd's configuration" in report

    for name, step in (("breaks", f"echo [ >{folder}/config.toml"), ("follows", "")):
        package = fleet.package(name, {"apply": step}) | {"image": f"vendor.example/vendor/{name}"}
        fleet.roll_out(name, {name: package}, nodes=[node]).wait_for_status("complete")

    journal = node.journal_text("--output=export")
    assert "config.toml: line 1" in journal and PASSWORD not in journal + report
    assert node.sh("stat --format=%a /var/lib/nodewright/images/runtime.json").strip() == "600"
    assert node.run("nodewright-agent", "doctor", check=False).returncode == 1


def test_no_step_runs_from_an_image_that_crios_policy_for_the_namespace_rejects(fleet, node):
    accept = json.dumps({"default": [{"type": "insecureAcceptAnything"}]})
    reject = json.dumps({"default": [{"type": "reject"}]})
    node.write("/etc/containers/policy.json", accept)
    node.write("/etc/crio/policy.json", reject)
    node.write("/etc/crio/crio.conf.d/10-crio.conf",
               '[crio.image]\nsignature_policy = "/etc/crio/policy.json"\n')
    package = fleet.package("tuned", {"apply": ""})

    rollout = fleet.roll_out("refused", {"tuned": package}, nodes=[node])
    rollout.wait_to_say(node.name, "/etc/crio/policy.json rejects this image")
    assert node.runs() == []
    rollout.delete()

    node.write(f"/etc/crio/policies/{layout.NAMESPACE}.json", accept)
    fleet.roll_out("allowed", {"tuned": package}, nodes=[node]).wait_for_status("complete")


def test_the_policy_also_judges_a_stored_image_while_the_pull_secret_is_out_of_reach(fleet, node):
    fleet.coordinator.stop()
    fleet.coordinator.start("--image-pull-secret", "pull")
    node.set_flag("hold")
    package = fleet.package("tuned", {"apply": "wait_while hold", "config": ""})
    fleet.roll_out("tuning", {"tuned": package}, nodes=[node])
    node.wait_for_step("apply")

    node.cut_off("api")
    node.write("/etc/containers/policy.json", json.dumps({"default": [{"type": "reject"}]}))
    node.kill_agent()
    node.clear_flag("hold")

    wait_for("the refusal", node.journal_text, lambda text: "policy.json rejects this image" in text)
    assert "config" not in node.modes_run()


def test_a_stored_image_waits_while_the_policy_cannot_be_read(fleet, node):
    node.set_flag("hold")
    package = fleet.package("tuned", {"apply": "wait_while hold", "config": ""})
    rollout = fleet.roll_out("tuning", {"tuned": package}, nodes=[node])
    node.wait_for_step("apply")

    node.write("/etc/containers/policy.json", '{"default": [{"type": "reject"},]}')
    node.clear_flag("hold")
    rollout.wait_to_say(node.name, "policy.json: line 1")
    assert "config" not in node.modes_run()

    node.remove("/etc/containers/policy.json")
    rollout.wait_for_status("complete")


def test_a_busy_registry_is_a_wait_and_no_byte_is_fetched_twice(fleet, serve):
    node, base = fleet.nodes[0], tar_of({"bin/sh": os.urandom(1 << 20)})
    packed_base = gzip.compress(base, mtime=0)
    for name in ("first", "second"):
        push_image(fleet, name, "1.0.0", [base, package_tar(name)],
                   compress=lambda tar: gzip.compress(tar, mtime=0))

    def dropping_once(request):
        reply = forward(request)
        if len(front.blob_requests(digest_of(packed_base))) == 1 and reply.body == packed_base:
            reply.cut_after = 300000
        return reply

    front = serve(lambda request: Reply(429, {"Retry-After": 1}))
    rollout = fleet.roll_out(
        "tuning", {name: {"image": f"{front.host}/{name}", "version": "1.0.0"}
                   for name in ("first", "second")},
        nodes=[node])
    wait_for("status to show the wait", lambda: json.dumps(rollout.status()),
             lambda text: "too many requests (HTTP 429)" in text)
    assert rollout.status()["status"] != "erroring" and not node.is_cordoned()

    front.answer = dropping_once
    rollout.wait_for_status("complete")

    assert [request.headers.get("Range") for request in front.blob_requests(digest_of(packed_base))
            ] == [None, "bytes=300000-"]
    assert [entry.get("restarts", 0) for entry in node.node_state("tuning").values()] == [0, 0]
