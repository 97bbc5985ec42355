#include "agent/image/keyring.h"
#include "agent/host/child.h"
#include "agent/image/containerd.h"
#include "agent/image/daemon-flags.h"
#include "agent/image/fault.h"
#include "common/util/file.h"
#include "common/util/yaml.h"

#define AUTH_FILE_SIZE_MAX ((size_t) 4 * 1024 * 1024)
#define RANCHER_PROVIDERS "/var/lib/rancher/credentialprovider"

void keyring_done(Keyring *keyring) {
    string_list_done(&keyring->faults);
    credential_list_done(&keyring->found);
}

static void keyring_consult_secret(Keyring *keyring) {
    Error err;

    if (!isempty(keyring->docker_config) &&
        credentials_add_docker_config(&keyring->found, keyring->docker_config, keyring->name,
                                      "the pull secret", &err) < 0)
        string_list_add(&keyring->faults, err.message);
}

static void keyring_read_file(Keyring *keyring, const char *folder, const char *name) {
    _cleanup_free_ char *path = xasprintf("%s%s%s", keyring->runtime->root, folder, name), *text = NULL;
    Error err;

    int r = file_read(path, AUTH_FILE_SIZE_MAX, &text, NULL, &err);
    if (r >= 0)
        r = credentials_add_docker_config(&keyring->found, text, keyring->name, path, &err);
    if (r < 0 && !config_is_absent(r))
        string_list_add(&keyring->faults, err.message);
}

static void keyring_read_kubelet_command(Keyring *keyring, Command *command) {
    Error err;

    if (daemon_command_read(keyring->runtime->root, "kubelet", command, &err) < 0)
        string_list_add_unique(&keyring->faults, err.message);
}

static void keyring_consult_kubelet(Keyring *keyring) {
    _cleanup_(command_done) Command kubelet = {};

    keyring_read_kubelet_command(keyring, &kubelet);
    const char *state = daemon_flag_value(&kubelet.arguments, "--root-dir");
    if (isempty(state))
        state = "/var/lib/kubelet";

    keyring_read_file(keyring, state, "/config.json");
    keyring_read_file(keyring, home_folder(), "/.docker/config.json");
    keyring_read_file(keyring, "", "/.docker/config.json");
    keyring_read_file(keyring, state, "/.dockercfg");
    keyring_read_file(keyring, home_folder(), "/.dockercfg");
    keyring_read_file(keyring, "", "/.dockercfg");
}

static void keyring_consult_crio(Keyring *keyring) {
    const char *auth_file = json_string_at(keyring->runtime->settings, "crio.global_auth_file");

    if (!isempty(auth_file))
        keyring_read_file(keyring, "", auth_file);
    keyring_read_file(keyring, "/run/containers/0", "/auth.json");
    keyring_read_file(keyring, home_folder(), "/.config/containers/auth.json");
}

static void keyring_consult_containerd(Keyring *keyring) {
    _cleanup_json_ json_t *logins = containerd_logins(keyring->runtime);
    Error err;

    if (credentials_add_matching(&keyring->found, logins, keyring->name, "containerd's configuration", &err) <
        0)
        string_list_add(&keyring->faults, err.message);
}

typedef struct Plugin {
    char *name;
    char *api_version;
    StringList match_images;
    StringList arguments;
    json_t *environment;
} Plugin;

static const Field plugin_fields[] = {
    FIELD(Plugin, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(Plugin, api_version, "apiVersion", codec_string, FIELD_REQUIRED),
    FIELD(Plugin, match_images, "matchImages", codec_string_list, FIELD_REQUIRED),
    FIELD(Plugin, arguments, "args", codec_string_list, 0),
    FIELD(Plugin, environment, "env", codec_json, 0),
    {},
};
static const Codec plugin_codec = CODEC_STRUCT(Plugin, plugin_fields);

static void plugin_done(Plugin *plugin) {
    codec_done(&plugin_codec, plugin);
}

static bool plugin_matches(const Plugin *plugin, const char *name) {
    LIST_FOREACH(pattern, plugin->match_images)
        if (image_pattern_matches(*pattern, name))
            return true;
    return false;
}

static int plugin_execute(const Plugin *plugin, const Keyring *keyring, const char *folder, char **ret_output,
                          Error *err) {
    _cleanup_(string_list_done) StringList argv = {}, environment = {};
    _cleanup_json_ json_t *request = must(json_pack("{ssssss}", "apiVersion", plugin->api_version, "kind",
                                                    "CredentialProviderRequest", "image", keyring->name));
    _cleanup_free_ char *line = json_canonical(request);
    const json_t *variable;
    size_t i;

    string_list_addf(&argv, "%s%s/%s", keyring->runtime->root, folder, plugin->name);
    LIST_FOREACH(argument, plugin->arguments)
        string_list_add(&argv, *argument);
    *LIST_ADD(&argv) = NULL;

    json_array_foreach(plugin->environment, i, variable)
        string_list_addf(&environment, "%s=%s", strempty(json_string_at(variable, "name")),
                         strempty(json_string_at(variable, "value")));
    *LIST_ADD(&environment) = NULL;

    string_append(&line, "\n");
    return child_run(argv.items, environment.items, line, keyring->plugin_timeout, ret_output, err);
}

static int keyring_note_plugin(Keyring *keyring, const Plugin *plugin, const char *folder, const char *origin,
                               Error *err) {
    _cleanup_free_ char *program = xasprintf("%s%s/%s", keyring->runtime->root, folder, plugin->name);

    if (access(program, X_OK) < 0)
        return error_errno(err, "%s: %s", origin, program);
    LIST_FOREACH(pattern, plugin->match_images)
        *LIST_ADD(&keyring->found) = (Credential){ .origin = xstrdup(origin), .pattern = xstrdup(*pattern) };
    return 0;
}

static int keyring_ask_plugin(Keyring *keyring, const json_t *entry, const char *folder, Error *err) {
    _cleanup_(plugin_done) Plugin plugin = {};
    _cleanup_json_ json_t *response = NULL;
    _cleanup_free_ char *output = NULL;

    int r = codec_decode(&plugin_codec, entry, &plugin, err);
    if (r < 0)
        return error_prefix(err, r, "a credential provider's entry");
    if (!plugin_matches(&plugin, keyring->name))
        return 0;

    _cleanup_free_ char *origin = xasprintf("credential provider %s", plugin.name);
    if (isempty(folder))
        return error_set(err, -EINVAL, "%s: IMAGE_CREDENTIAL_PROVIDER_BIN_DIR is not set", origin);
    if (!keyring->name)
        return keyring_note_plugin(keyring, &plugin, folder, origin, err);

    r = plugin_execute(&plugin, keyring, folder, &output, err);
    if (r < 0)
        return error_prefix(err, r, "%s", origin);
    if (json_parse(output, strlen(output), &response, NULL) < 0 ||
        !streq(json_string_at(response, "kind"), "CredentialProviderResponse"))
        return error_set(err, -EBADMSG, "%s did not print a CredentialProviderResponse", origin);

    return credentials_add_matching(&keyring->found, json_at(response, "auth"), keyring->name, origin, err);
}

static void keyring_ask_plugins_of(Keyring *keyring, const char *file, const char *folder) {
    _cleanup_json_ json_t *documents = NULL;
    const json_t *entry;
    Error err;
    size_t i;

    if (yaml_parse_file(file, &documents, &err) < 0)
        string_list_add(&keyring->faults, err.message);
    json_array_foreach(json_at(json_array_get(documents, 0), "providers"), i, entry)
        if (keyring_ask_plugin(keyring, entry, folder, &err) < 0)
            string_list_add(&keyring->faults, err.message);
}

static void keyring_consult_plugins(Keyring *keyring) {
    const char *config = getenv("IMAGE_CREDENTIAL_PROVIDER_CONFIG");
    const char *folder = getenv("IMAGE_CREDENTIAL_PROVIDER_BIN_DIR");
    _cleanup_(string_list_done) StringList names = {};
    _cleanup_(command_done) Command kubelet = {};

    keyring_read_kubelet_command(keyring, &kubelet);
    if (isempty(config))
        config = daemon_flag_value(&kubelet.arguments, "--image-credential-provider-config");
    if (isempty(folder))
        folder = daemon_flag_value(&kubelet.arguments, "--image-credential-provider-bin-dir");

    /* The kubelet of k3s is no process of its own. */
    _cleanup_free_ char *ranchers = xasprintf("%s" RANCHER_PROVIDERS "/config.yaml", keyring->runtime->root);
    if (isempty(config) && access(ranchers, R_OK) == 0) {
        config = RANCHER_PROVIDERS "/config.yaml";
        folder = isempty(folder) ? RANCHER_PROVIDERS "/bin" : folder;
    }
    if (isempty(config))
        return;

    /* It names one file, or a folder of them. */
    _cleanup_free_ char *path = xasprintf("%s%s", keyring->runtime->root, config);
    if (directory_list(path, &names, NULL) < 0)
        keyring_ask_plugins_of(keyring, path, folder);
    LIST_FOREACH(name, names) {
        _cleanup_free_ char *file = xasprintf("%s/%s", path, *name);

        if (endswith(file, ".json") || endswith(file, ".yaml") || endswith(file, ".yml"))
            keyring_ask_plugins_of(keyring, file, folder);
    }
}

const Credential *keyring_next(Keyring *keyring) {
    static void (*const consult[])(Keyring *) = {
        keyring_consult_secret,     keyring_consult_kubelet, keyring_consult_crio,
        keyring_consult_containerd, keyring_consult_plugins,
    };

    while (keyring->n_returned == keyring->found.n && keyring->n_consulted < ELEMENTSOF(consult))
        consult[keyring->n_consulted++](keyring);
    return keyring->n_returned < keyring->found.n ? &keyring->found.items[keyring->n_returned++] : NULL;
}

void keyring_list_all(Keyring *keyring) {
    assert(!keyring->name);
    while (keyring_next(keyring))
        continue;
}
