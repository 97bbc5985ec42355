#include <netinet/in.h>
#include <openssl/pem.h>
#include <sys/socket.h>

#include "agent/host/child.h"
#include "agent/image/hash.h"
#include "common/api/reference.h"
#include "common/util/digest.h"
#include "common/util/file.h"
#include "tests/unit/image/scratch-registry.h"
#include "tests/unit/image/scratch.h"
#include "tests/unit/test.h"

#define BODY_SIZE_MAX ((size_t) 8 * 1024 * 1024)

/* Takes over a string, and keeps it until the test ends. */
static const char *keep(char *text) {
    static StringList kept;

    *LIST_ADD(&kept) = text;
    return text;
}

static const char *served_path(const char *host, const char *path) {
    return test_path(keep(xasprintf("%s/v2/a/%s", host, path)));
}

static void request_answer(int fd, const char *folder) {
    _cleanup_free_ char *body = NULL;
    char request[4096] = "", path[512];
    size_t size = 0;

    /* The agent tries TLS first. */
    if (read(fd, request, sizeof(request) - 1) <= 0 || sscanf(request, "%*[GETHAD] %511[^ ?]", path) != 1)
        return;

    _cleanup_free_ char *file = xasprintf("%s%s", folder, path), *log_path = xasprintf("%s/log", folder);
    FILE *log = must(fopen(log_path, "ae"));
    (void) fprintf(log, "%s\n", path);
    (void) fclose(log);

    int64_t status = 404;
    if (file_read(file, BODY_SIZE_MAX, &body, &size, NULL) >= 0 && string_to_int64(body, &status) < 0)
        status = 200;
    (void) dprintf(fd, "HTTP/1.1 %d X\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n", (int) status,
                   size);
    if (startswith(request, "GET"))
        (void) send(fd, body, size, MSG_NOSIGNAL);
}

const char *registry_start(void) {
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    _cleanup_close_ int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    socklen_t size = sizeof(address);
    Error err;

    ck_assert_int_eq(bind(listener, (struct sockaddr *) &address, size), 0);
    ck_assert_int_eq(listen(listener, 4), 0);
    ck_assert_int_eq(getsockname(listener, (struct sockaddr *) &address, &size), 0);

    const char *host = keep(xasprintf("127.0.0.1:%u", ntohs(address.sin_port))), *folder = test_path(host);
    assert_ok(file_replace(keep(xasprintf("%s/log", folder)), "", 0, 0600, &err));

    /* The machine's authorities take long to load, and this speaks no TLS. */
    ck_assert_int_eq(setenv("SSL_CERT_DIR", folder, 1), 0);

    pid_t pid = child_fork(&err);
    assert_ok(pid);
    if (pid > 0)
        return host;

    for (;;) {
        _cleanup_close_ int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

        request_answer(fd, folder);
    }
}

void registry_put(const char *host, const char *path, const char *text) {
    Error err;

    assert_ok(text ? file_replace(served_path(host, path), text, strlen(text), 0600, &err)
                   : tree_remove(served_path(host, path), &err));
}

const char *registry_requests(const char *host) {
    char *text = NULL;
    Error err;

    assert_ok(file_read(served_path(host, "../../log"), BODY_SIZE_MAX, &text, NULL, &err));
    return keep(text);
}

json_t *registry_put_blob(const char *host, const char *type, const char *data, size_t size) {
    HashText digest = hash_of(data, size);
    Error err;

    assert_ok(
        file_replace(served_path(host, keep(xasprintf("blobs/%s", digest.text))), data, size, 0600, &err));
    return test_json("{'mediaType':'%s','digest':'%s','size':%zu}", type, digest.text, size);
}

json_t *registry_put_layer(const char *host, const char *type, const char *entries) {
    size_t size;
    _cleanup_free_ char *data = scratch_layer_new(entries, &size);

    return registry_put_blob(host, type, data, size);
}

const char *registry_put_manifest(const char *host, const char *tag, const json_t *manifest) {
    const char *text = keep(json_canonical(manifest));
    const char *digest = keep(xstrdup(hash_of(text, strlen(text)).text));

    registry_put(host, keep(xasprintf("manifests/%s", digest)), text);
    if (tag)
        registry_put(host, keep(xasprintf("manifests/%s", tag)), text);
    return digest;
}

const char *registry_put_image(const char *host, const char *tag, const char *version, const char *note) {
    const char *entries = keep(xasprintf(
        "skyhook-package/config.json={\"package_version\":\"%s\"}; skyhook-package/note=%s", version, note));
    _cleanup_json_ json_t *manifest =
        must(json_pack("{sO s[O]}", "config", registry_put_blob(host, "config", "{}", 2), "layers",
                       registry_put_layer(host, "layer", entries)));

    return registry_put_manifest(host, tag, manifest);
}

EVP_PKEY *key_get(unsigned number) {
    static EVP_PKEY *keys[4];

    if (keys[number])
        return keys[number];
    if (number == 2)
        keys[number] = EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t) 2048);
    else
        keys[number] = EVP_PKEY_Q_keygen(NULL, NULL, "EC", number == 1 ? "P-384" : "P-256");
    return must(keys[number]);
}

const char *key_pem(unsigned number) {
    BIO *sink = must(BIO_new(BIO_s_mem()));
    char *data;

    ck_assert(PEM_write_bio_PUBKEY(sink, key_get(number)));

    size_t size = (size_t) BIO_get_mem_data(sink, &data);
    const char *pem = keep(xstrndup(data, size));
    BIO_free(sink);
    return pem;
}

Signature signature_make(unsigned key, const char *type, const json_t *payload) {
    _cleanup_hash_ EVP_MD_CTX *context = must(EVP_MD_CTX_new());
    const char *text = keep(json_canonical(payload));
    const char *message =
        type ? keep(xasprintf("DSSEv1 %zu %s %zu %s", strlen(type), type, strlen(text), text)) : text;
    const EVP_MD *hash = key == 1 && type ? EVP_sha384() : EVP_sha256();
    unsigned char value[512];
    size_t size = sizeof(value);

    ck_assert(EVP_DigestSignInit(context, NULL, hash, NULL, key_get(key)));
    ck_assert(EVP_DigestSign(context, value, &size, (const unsigned char *) message, strlen(message)));
    return (Signature){ base64_encode(text, strlen(text)), xstrdup(type), base64_encode(value, size) };
}

void registry_sign(const char *host, unsigned key, const char *digest) {
    const json_t *payload = test_json(SIGNED_PAYLOAD, keep(xasprintf("%s/a", host)), digest);
    _cleanup_(signature_done) Signature signature = signature_make(key, NULL, payload);
    const char *text = keep(json_canonical(payload));
    json_t *layer =
        registry_put_blob(host, "application/vnd.dev.cosign.simplesigning.v1+json", text, strlen(text));

    json_object_set(layer, "annotations",
                    test_json("{'dev.cosignproject.cosign/signature':'%s'}", signature.value));

    _cleanup_json_ json_t *manifest = must(json_pack("{s[O]}", "layers", layer));
    (void) registry_put_manifest(host, keep(xasprintf("sha256-%s.sig", image_digest_hex(digest))), manifest);
}

void registry_sign_bundle(const char *host, unsigned key, const char *digest, const char *place) {
    const char *hex = image_digest_hex(digest);
    _cleanup_(signature_done) Signature signature =
        signature_make(key, IN_TOTO, test_json(SIGNED_STATEMENT, SIGNATURE_PREDICATE_TYPE, hex));
    const char *bundle = keep(json_canonical(
        test_json("{'dsseEnvelope':{'payload':'%s','payloadType':'" IN_TOTO "','signatures':[{'sig':'%s'}]}}",
                  signature.payload, signature.value)));
    _cleanup_json_ json_t *manifest = must(json_pack(
        "{s[O]}", "layers",
        registry_put_blob(host, "application/vnd.dev.sigstore.bundle.v0.3+json", bundle, strlen(bundle))));

    /* The newest referrer is not there, which must not end the search. */
    const json_t *index = test_json("{'manifests':[{'digest':'%s'},{'digest':'%s'}]}",
                                    registry_put_manifest(host, NULL, manifest), hash_of("", 0).text);
    registry_put(host, keep(xasprintf("%s%s", place, hex)), keep(json_canonical(index)));
}
