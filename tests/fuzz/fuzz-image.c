/* What registries say, and the host's settings for them. */

#include "agent/image/challenge.h"
#include "agent/image/containerd.h"
#include "agent/image/credential.h"
#include "agent/image/manifest.h"
#include "agent/image/registries-conf.h"
#include "agent/image/toml.h"
#include "agent/image/trust.h"
#include "agent/image/unit-file.h"
#include "common/http/proxy.h"
#include "tests/fuzz/fuzz.h"

static const Reference image = { (char[]){ "r.example" }, (char[]){ "team/tool" }, (char[]){ "1.0" } };

static void check_reference(const Reference *reference) {
    _cleanup_free_ char *name = reference_format(reference);
    _cleanup_(reference_done) Reference again = {};

    assert(!reference->tag != !reference->digest);
    assert(!strpbrk(name, " \r\n?#%") && !strstr(name, ".."));
    assert(reference_parse(name, &again, NULL) >= 0);
    assert(streq(again.registry, reference->registry) && streq(again.repository, reference->repository));
}

FUZZ(reference) {
    _cleanup_(reference_done) Reference reference = {};
    Error err;

    if (reference_parse(text, &reference, &err) < 0)
        return;
    check_reference(&reference);
}

/* A host, and then a list such as NO_PROXY's. */
FUZZ(no_proxy) {
    _cleanup_(string_list_done) StringList parts = fuzz_split(text, 2);
    _cleanup_free_ char *longer = xasprintf("other.example,%s", parts.items[1]);

    (void) host_is_loopback(parts.items[0]);
    if (proxy_list_covers(parts.items[1], parts.items[0], false))
        assert(proxy_list_covers(longer, parts.items[0], false));
    assert(!proxy_list_covers("", parts.items[0], false));
}

FUZZ(challenge) {
    _cleanup_(challenge_done) Challenge challenge = challenge_parse(text);

    assert(challenge.scheme != CHALLENGE_BEARER || strcasestr(text, "bearer"));
}

FUZZ_JSON(image_manifest) {
    _cleanup_(manifest_done) Manifest manifest = {};
    _cleanup_free_ char *digest = NULL;
    Error err;

    if (manifest_is_index(json) && index_select(json, "amd64", &digest, &err) >= 0)
        assert(image_digest_hex(digest));
    if (manifest_parse(json, &manifest, &err) < 0)
        return;

    /* Digests name files. The image's config is a document of its own, but shares no key with this one. */
    LIST_FOREACH(layer, manifest.layers)
        assert(image_digest_hex(layer->digest) && layer->size >= 0);
    if (manifest_apply_config(&manifest, json, "amd64", &err) >= 0)
        fuzz_check_value(&manifest_codec, &manifest);
}

FUZZ_JSON(docker_config) {
    _cleanup_(credential_list_done) CredentialList credentials = {};
    _cleanup_free_ char *text = json_canonical(json);
    Error err;

    (void) credentials_add_docker_config(&credentials, text, "r.example/team/tool", "config.json", &err);
    LIST_FOREACH(credential, credentials)
        assert(credential->username && credential->password);
}

FUZZ_JSON(trust_policy) {
    _cleanup_(trust_policy_done) TrustPolicy policy = {};
    _cleanup_(requirement_list_done) RequirementList requirements = {};
    _cleanup_(string_list_done) StringList faults = {};
    _cleanup_free_ char *text = json_canonical(json);
    Error err;

    /* This would lead it to the files of the machine. */
    if (strstr(text, ".."))
        return;

    fuzz_put_file("etc/containers/policy.json", text, strlen(text));
    if (trust_policy_read(&(RuntimeConfig){ .root = FUZZ_ROOT }, "ours", &policy, &err) < 0)
        return;

    bool accepts_some = trust_policy_survey(&policy, &faults);
    if (trust_policy_check(&policy, &image, &requirements, &err) < 0)
        return;

    assert(accepts_some && (requirements.n > 0 || strstr(text, "insecureAcceptAnything")));
    LIST_FOREACH(requirement, requirements)
        assert(requirement->keys.n > 0 && requirement->match != IDENTITY_ANY && requirement->identity);
}

FUZZ(crio_config) {
    _cleanup_(runtime_config_done) RuntimeConfig runtime = {};
    _cleanup_(trust_policy_done) TrustPolicy policy = {};
    Error err;

    fuzz_put_file("etc/crio/crio.conf.d/10-crio.conf", text, size);
    if (runtime_config_read(FUZZ_ROOT, NULL, &runtime, &err) < 0)
        return;

    /* This would lead it to the files of the machine. */
    _cleanup_free_ char *decoded = json_canonical(runtime.settings);
    if (strstr(decoded, ".."))
        return;

    /* There is no such file, so a policy that is named must refuse. */
    bool named = !isempty(json_string_at(runtime.settings, "crio.signature_policy"));
    assert(trust_policy_read(&runtime, "ours", &policy, &err) < 0 || !named || policy.path);
}

/* The text is both a drop-in and its environment file. */
FUZZ(unit_file) {
    static const char unit[] = "[Service]\nEnvironmentFile=/environment\nExecStart=/d $A ${A}\n";
    _cleanup_(command_done) Command command = {};
    Error err;

    /* This could lead it to the files of the machine. */
    if (strstr(text, "EnvironmentFile"))
        return;

    fuzz_put_file("etc/systemd/system/d.service", unit, strlen(unit));
    fuzz_put_file("etc/systemd/system/d.service.d/a.conf", text, size);
    fuzz_put_file("environment", text, size);
    assert(unit_file_read(FUZZ_ROOT, "d", &command, &err) >= 0);
    assert(strstr(text, "ExecStart") || streq(command.arguments.items[0], "/d"));
}

/* A pattern, a replacement and a repository. */
FUZZ(rewrite) {
    _cleanup_(string_list_done) StringList parts = fuzz_split(text, 3);
    _cleanup_free_ char *result = NULL;
    Error err;

    /* libc's compiler takes exponential time over nested repeats, and is not the subject here. */
    size_t repeats = 0;
    for (const char *c = parts.items[0]; *c; c++)
        repeats += *c == '{' ? 4 : strchr("+*?", *c) != NULL;
    if (repeats > 6 || size > 256)
        return;

    if (rewrite_apply(&(StringPair){ parts.items[0], parts.items[1] }, parts.items[2], &result, &err) >= 0)
        assert(!strpbrk(result, " \r\n?#%@") && !strstr(result, "/.") && result[0] != '.');
}

FUZZ(registries_conf) {
    _cleanup_(runtime_config_done) RuntimeConfig runtime = {};
    _cleanup_(location_list_done) LocationList locations = {};
    Error err;

    fuzz_put_file("etc/containers/registries.conf", text, size);
    if (runtime_config_read(FUZZ_ROOT, NULL, &runtime, &err) < 0 ||
        registries_conf_locate(&runtime, &image, &locations, &err) < 0)
        return;

    assert(locations.n > 0);
    LIST_FOREACH(location, locations)
        check_reference(&location->reference);
}

static void check_containerd(void) {
    _cleanup_(runtime_config_done) RuntimeConfig runtime = {};
    _cleanup_(source_list_done) SourceList sources = {};
    _cleanup_(credential_list_done) CredentialList credentials = {};
    _cleanup_(string_list_done) StringList registries = {};
    Error err;

    if (runtime_config_read(FUZZ_ROOT, NULL, &runtime, &err) < 0)
        return;

    _cleanup_json_ json_t *logins = containerd_logins(&runtime);
    (void) credentials_add_matching(&credentials, logins, "m.example/tool", "config.toml", &err);
    sources_list_registries(&runtime, &registries);
    if (containerd_add_sources(&runtime, &image, &sources, &err) < 0)
        return;

    assert(sources.n > 0);
    LIST_FOREACH(source, sources) {
        assert(!isempty(source->host) && !strpbrk(source->host, "/@?# "));
        LIST_FOREACH(header, source->headers)
            assert(!strpbrk(*header, "\r\n"));
    }
}

FUZZ(hosts_toml) {
    fuzz_put_file("etc/containerd/certs.d/r.example/hosts.toml", text, size);
    check_containerd();
}

FUZZ(containerd_config) {
    _cleanup_json_ json_t *config = NULL;

    if (toml_parse(text, &config, NULL) < 0)
        return;

    /* These would lead it to the files of the machine. */
    _cleanup_free_ char *decoded = json_canonical(config);
    if (json_at(config, "imports") || strstr(decoded, ".."))
        return;

    fuzz_put_file("etc/containerd/config.toml", text, size);
    check_containerd();
}
