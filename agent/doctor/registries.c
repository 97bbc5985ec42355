/* How each registry would be reached. Nothing here sends a request or runs a plugin, and no secret is
 * shown. */
#include "agent/doctor/doctor.h"
#include "agent/image/ca-bundle.h"
#include "agent/image/fault.h"
#include "agent/image/keyring.h"
#include "agent/image/source.h"
#include "agent/image/trust.h"
#include "common/http/authorities.h"
#include "common/http/proxy.h"

#define SECTION "Registries"
#define ANY_REGISTRY "*"
#define AUTHORITIES_SHOWN_MAX 5U

/* These stand in where the configuration names no particular host or image. */
#define SOME_LABEL "any"
#define SOME_HOST SOME_LABEL ".invalid"
#define SOME_IMAGE "image"

typedef struct RegistryCheck {
    Checkup *checkup;
    RuntimeConfig runtime;
    TrustPolicy policy;
    Keyring keyring;
} RegistryCheck;

static void registry_check_done(RegistryCheck *check) {
    keyring_done(&check->keyring);
    trust_policy_done(&check->policy);
    runtime_config_done(&check->runtime);
}

static void check_authorities(Checkup *checkup) {
    _cleanup_(ca_bundle_done) CaBundle bundle = {};
    const char *system_file = authorities_system_file();
    Error err;

    if (!system_file)
        checkup_add(checkup, SECTION, CHECKUP_WARNING, "this host has no bundle of certificate authorities");
    else if (access(system_file, R_OK) < 0)
        checkup_add(checkup, SECTION, CHECKUP_FAULT, "%s cannot be read: %s", system_file, strerror(errno));
    else if (ca_bundle_read(&(StringList){}, &bundle, &err) < 0)
        checkup_add(checkup, SECTION, CHECKUP_FAULT, "%s", err.message);
    else
        checkup_add(checkup, SECTION, CHECKUP_OK, "trusts the authorities in %s", system_file);

    for (size_t i = 0; i < MIN(bundle.extra_files.n, AUTHORITIES_SHOWN_MAX); i++)
        checkup_add(checkup, SECTION, CHECKUP_OK, "also trusts %s", bundle.extra_files.items[i]);
    if (bundle.extra_files.n > AUTHORITIES_SHOWN_MAX)
        checkup_add(checkup, SECTION, CHECKUP_OK, "also trusts %zu more files",
                    bundle.extra_files.n - AUTHORITIES_SHOWN_MAX);
}

static void check_policy(RegistryCheck *check, const char *namespace) {
    TrustPolicy *policy = &check->policy;
    _cleanup_(string_list_done) StringList faults = {};
    Checkup *checkup = check->checkup;
    Error err;

    if (trust_policy_read(&check->runtime, namespace, policy, &err) < 0)
        checkup_add(checkup, SECTION, CHECKUP_FAULT, "%s", err.message);
    else if (!policy->path)
        checkup_add(checkup, SECTION, CHECKUP_OK, "this host has no signature policy");
    else if (trust_policy_survey(policy, &faults))
        checkup_add(checkup, SECTION, CHECKUP_OK, "the signature policy is %s", policy->path);
    else
        checkup_add(checkup, SECTION, CHECKUP_FAULT,
                    "the signature policy %s refuses every image; give the packages' repository a scope with "
                    "sigstoreSigned and a key, or with insecureAcceptAnything",
                    policy->path);

    /* The scope may have no package in it. */
    LIST_FOREACH(fault, faults)
        checkup_add(checkup, SECTION, CHECKUP_WARNING, "%s", *fault);
}

static void describe_login(char **line, const RegistryCheck *check, const Source *source) {
    _cleanup_free_ char *name = xasprintf("%s/%s", source->host, source->repository);
    _cleanup_(string_list_done) StringList origins = {};

    LIST_FOREACH(credential, check->keyring.found)
        if (image_pattern_matches(credential->pattern, name))
            string_list_add_unique(&origins, credential->origin);

    _cleanup_free_ char *text = string_list_join(&origins, ", ");
    string_append(line, origins.n > 0 ? "; login from %s" : "; no login on this host%s", text);
}

static void describe_connection(char **line, const Source *source) {
    const char *proxy = proxy_variable(source->host, source->plain);

    /* Only the variable is named, since its value may hold a password. */
    string_append(line, proxy ? "; through the proxy in %s" : "; no proxy%s", strempty(proxy));
    if (source->skip_verify && !source->plain)
        string_append(line, "; its certificate is not verified");
    LIST_FOREACH(file, source->ca_files)
        string_append(line, "; authority %s", *file);
    if (source->certificate_file)
        string_append(line, "; client certificate %s", source->certificate_file);
}

static void check_source_files(Checkup *checkup, const char *section, const Source *source) {
    const char *const identity[] = { source->certificate_file, source->key_file };
    _cleanup_(ca_bundle_done) CaBundle bundle = {};
    Error err;

    if (source->ca_files.n > 0 && ca_bundle_read(&source->ca_files, &bundle, &err) < 0)
        checkup_add(checkup, section, CHECKUP_FAULT, "%s", err.message);
    ARRAY_FOREACH(file, identity)
        if (*file && access(*file, R_OK) < 0)
            checkup_add(checkup, section, CHECKUP_FAULT, "%s cannot be read: %s", *file, strerror(errno));
}

static void check_rewrites(Checkup *checkup, const char *section, const Source *source,
                           const Reference *image) {
    LIST_FOREACH(rewrite, source->rewrites) {
        _cleanup_free_ char *result = NULL;
        Error err;

        if (rewrite_apply(rewrite, image->repository, &result, &err) < 0)
            checkup_add(checkup, section, CHECKUP_FAULT, "%s", err.message);
        else
            checkup_add(checkup, section, CHECKUP_OK, "rewrites \"%s\" to \"%s\" for %s", rewrite->key,
                        rewrite->value, source->host);
    }
}

static void check_source(const RegistryCheck *check, const char *section, const Source *source,
                         const Reference *image, bool last) {
    _cleanup_free_ char *line = xstrdup(last ? "asks " : "asks the mirror ");

    if (streq(source->host, SOME_HOST))
        string_append(&line, "the registry itself");
    else
        string_append(&line, "%s://%s%s/%s", source->plain ? "http" : "https", source->host, source->api_path,
                      source->repository);
    describe_login(&line, check, source);
    describe_connection(&line, source);

    checkup_add(check->checkup, section, CHECKUP_OK, "%s", line);
    check_rewrites(check->checkup, section, source, image);
    check_source_files(check->checkup, section, source);
}

/* Makes up an image that a name of the configuration covers. */
static int image_make_up(const char *registry, Reference *ret, Error *err) {
    _cleanup_free_ char *copy = xstrdup(streq(registry, ANY_REGISTRY) ? SOME_HOST : registry);
    _cleanup_free_ char *name = xstrdup("");

    for (char *rest = copy, *part; (part = strsep(&rest, "*"));)
        string_append(&name, "%s%s", part, rest ? SOME_LABEL : "");
    if (!strpbrk(name + strcspn(name, "/"), ":@"))
        string_append(&name, "/" SOME_IMAGE);
    return reference_parse(name, ret, err);
}

static void check_registry(const RegistryCheck *check, const char *registry) {
    _cleanup_free_ char *section =
        streq(registry, ANY_REGISTRY) ? xstrdup("Any other registry") : xasprintf("Registry %s", registry);
    _cleanup_(source_list_done) SourceList sources = {};
    _cleanup_(requirement_list_done) RequirementList requirements = {};
    _cleanup_(reference_done) Reference image = {};
    Checkup *checkup = check->checkup;
    Error err;

    if (image_make_up(registry, &image, &err) < 0) {
        checkup_add(checkup, section, CHECKUP_WARNING, "no image has such a name: %s", err.message);
        return;
    }

    /* A blocked registry is the administrator's choice, so it is not a fault. */
    int r = sources_find(&check->runtime, &image, &sources, &err);
    if (r < 0)
        checkup_add(checkup, section, r == IMAGE_INVALID ? CHECKUP_OK : CHECKUP_FAULT, "%s", err.message);
    for (size_t i = 0; i < sources.n; i++)
        check_source(check, section, &sources.items[i], &image, i == sources.n - 1);

    r = trust_policy_check(&check->policy, &image, &requirements, &err);
    if (r < 0)
        checkup_add(checkup, section, r == IMAGE_INVALID ? CHECKUP_OK : CHECKUP_FAULT,
                    "unless a narrower scope applies, %s", err.message);
    else if (requirements.n > 0)
        checkup_add(checkup, section, CHECKUP_OK, "unless a narrower scope applies, %s requires a signature",
                    check->policy.path);
}

/* One registry has several spellings, such as "https://index.docker.io/v1/" in a Docker config. */
static void registries_add(StringList *registries, const char *written) {
    const char *scheme_end = strstr(written, "://");
    _cleanup_free_ char *name = xstrdup(scheme_end ? scheme_end + strlen("://") : written);

    while (endswith(name, "/") || endswith(name, "/v1") || endswith(name, "/v2"))
        *strrchr(name, '/') = '\0';
    if (streq(name, "index." DOCKER_HUB) || streq(name, DOCKER_HUB_HOST))
        string_set(&name, DOCKER_HUB);
    if (!isempty(name) && !streq(name, ANY_REGISTRY))
        string_list_add_unique(registries, name);
}

static void check_each_registry(const RegistryCheck *check) {
    _cleanup_(string_list_done) StringList written = {}, registries = {};

    sources_list_registries(&check->runtime, &written);
    LIST_FOREACH(name, written)
        registries_add(&registries, *name);
    LIST_FOREACH(credential, check->keyring.found)
        registries_add(&registries, credential->pattern);

    string_list_sort(&registries);
    LIST_FOREACH(registry, registries)
        check_registry(check, *registry);
    check_registry(check, ANY_REGISTRY);
}

void doctor_check_registries(Checkup *checkup, const Settings *settings, const char *root) {
    _cleanup_(registry_check_done) RegistryCheck check = { .checkup = checkup };
    Error err;

    if (runtime_config_read(root, NULL, &check.runtime, &err) < 0) {
        checkup_add(checkup, SECTION, CHECKUP_FAULT, "%s", err.message);
        return;
    }
    LIST_FOREACH(file, check.runtime.files)
        checkup_add(checkup, SECTION, CHECKUP_OK, "uses the settings in %s", *file);
    if (check.runtime.files.n == 0)
        checkup_add(checkup, SECTION, CHECKUP_OK,
                    "neither containerd nor CRI-O has a configuration file here");

    check_authorities(checkup);
    check_policy(&check, settings->namespace);

    check.keyring.runtime = &check.runtime;
    keyring_list_all(&check.keyring);
    LIST_FOREACH(fault, check.keyring.faults)
        checkup_add(checkup, SECTION, CHECKUP_FAULT, "%s", *fault);

    check_each_registry(&check);
}
