#include <getopt.h>
#include <stdio.h>

#include "common/daemon/setting.h"
#include "coordinator/kube/lease.h"
#include "coordinator/options.h"

typedef enum Setting {
    SETTING_KUBECONFIG,
    SETTING_NAMESPACE,
    SETTING_LOG_LEVEL,
    SETTING_LEASE_DURATION,
    SETTING_OFFER_TIMEOUT,
    SETTING_READY_TIMEOUT,
    SETTING_RUNTIME_TAINT,
    SETTING_REAPPLY,
    SETTING_PULL_SECRET,
    SETTING_SIGNATURES,
    SETTING_LEGACY_DELAY,
    SETTING_PROBE_PORT,
    SETTING_METRICS_PORT,
    SETTING_PLAIN_METRICS_PORT,
    SETTING_LEGACY_METRICS,
    _SETTING_MAX,
    OPTION_VERSION,
} Setting;

static const struct {
    const char *flag;
    const char *variable;
    const char *fallback;
    const char *help;
} settings[_SETTING_MAX] = {
    [SETTING_KUBECONFIG] = { "kubeconfig", NULL, NULL,
                             "A kubeconfig to use instead of the pod's credentials" },
    [SETTING_NAMESPACE] = { "namespace", "NAMESPACE", NULL,
                            "The namespace of the Lease and the revisions; by default the pod's own" },
    [SETTING_LOG_LEVEL] = { "log-level", "LOG_LEVEL", "info", "error, warning, info or debug" },
    [SETTING_LEASE_DURATION] = { "lease-duration", "LEASE_DURATION", "15s",
                                 "How long the other replicas wait after the leader has died" },
    [SETTING_OFFER_TIMEOUT] = { "offer-timeout", "OFFER_TIMEOUT", "1m",
                                "How long an agent has to accept a grant before its place goes to another" },
    [SETTING_READY_TIMEOUT] = { "ready-timeout", "READY_TIMEOUT", "15m",
                                "How long a Node has to be Ready once its agent is done, before it fails" },
    [SETTING_RUNTIME_TAINT] = { "runtime-required-taint", "RUNTIME_REQUIRED_TAINT", RUNTIME_TAINT_DEFAULT,
                                "The taint that stays until runtimeRequired resources are complete" },
    [SETTING_REAPPLY] = { "reapply-on-reboot", "REAPPLY_ON_REBOOT", "false",
                          "true if the agents run their packages again after each boot" },
    [SETTING_PULL_SECRET] = { "image-pull-secret", "IMAGE_PULL_SECRET", NULL,
                              "The Secret with which agents pull packages" },
    [SETTING_SIGNATURES] = { "required-signatures", "REQUIRED_SIGNATURES", "[]",
                             "A JSON list of repositories, and the keys that must have signed their images" },
    [SETTING_LEGACY_DELAY] = { "legacy-cleanup-delay", "LEGACY_CLEANUP_DELAY", "24h",
                               "How long Nodes keep the skyhook.nvidia.com keys of a NodeWright" },
    [SETTING_PROBE_PORT] = { "probe-port", "PROBE_PORT", ":8081",
                             "Where /healthz and /readyz are served; 0 turns them off" },
    [SETTING_METRICS_PORT] = { "metrics-port", "METRICS_PORT", ":8443",
                               "Where /metrics is served over HTTPS, to clients with an authorized token" },
    [SETTING_PLAIN_METRICS_PORT] = { "plain-metrics-port", "PLAIN_METRICS_PORT", "0",
                                     "Where /metrics is served over HTTP, to anyone" },
    [SETTING_LEGACY_METRICS] = { "publish-legacy-metrics", "PUBLISH_LEGACY_METRICS", "true",
                                 "true to export the skyhook_* series too" },
};

static void help_print(void) {
    printf("Usage: nodewright-coordinator [OPTION]...\n\n"
           "Admits nodes to NodeWright rollouts in batches, and reports their progress.\n\n");

    ARRAY_FOREACH(setting, settings) {
        printf("  --%s VALUE", setting->flag);
        if (setting->variable)
            printf(", $%s", setting->variable);
        if (setting->fallback)
            printf(" (%s)", setting->fallback);
        printf("\n        %s\n", setting->help);
    }
    printf("  -h, --help\n        Show this help\n  --version\n        Show the version\n");
}

/* Takes each value from its flag, or else from its variable, or else the default. Returns as
 * coordinator_options_parse() does. */
static int values_gather(int argc, char *argv[], const char *values[static _SETTING_MAX], Error *err) {
    struct option flags[_SETTING_MAX + 3] = {
        [_SETTING_MAX] = { "help", no_argument, NULL, 'h' },
        [_SETTING_MAX + 1] = { "version", no_argument, NULL, OPTION_VERSION },
    };

    for (int i = 0; i < _SETTING_MAX; i++) {
        const char *variable = settings[i].variable, *fallback = settings[i].fallback;

        values[i] = variable ? setting_from_environment(variable, fallback).value : fallback;
        flags[i] = (struct option){ settings[i].flag, required_argument, NULL, i };
    }

    optind = opterr = 0;
    for (int c; (c = getopt_long(argc, argv, ":h", flags, NULL)) >= 0;) {
        if (c == 'h') {
            help_print();
            return 0;
        }
        if (c == OPTION_VERSION) {
            puts("nodewright-coordinator " VERSION);
            return 0;
        }
        if (c == ':')
            return error_set(err, -EINVAL, "%s: needs a value; see --help", argv[optind - 1]);
        if (c >= _SETTING_MAX)
            return error_set(err, -EINVAL, "%s: no such option; see --help", argv[optind - 1]);

        values[c] = optarg;
    }
    return optind < argc ? error_set(err, -EINVAL, "%s: not an option; see --help", argv[optind]) : 1;
}

static int values_apply(const SettingText texts[static _SETTING_MAX], CoordinatorOptions *options,
                        Error *err) {
    const struct {
        Setting setting;
        usec_t least;
        usec_t *target;
    } durations[] = {
        { SETTING_LEASE_DURATION, USEC_PER_SEC, &options->lease_duration },
        { SETTING_OFFER_TIMEOUT, USEC_PER_SEC, &options->fleet.offer_timeout },
        { SETTING_READY_TIMEOUT, USEC_PER_SEC, &options->fleet.ready_timeout },
        { SETTING_LEGACY_DELAY, 0, &options->fleet.legacy_cleanup_delay },
    };
    const struct {
        Setting setting;
        bool *target;
    } switches[] = {
        { SETTING_REAPPLY, &options->fleet.reapply_on_reboot },
        { SETTING_LEGACY_METRICS, &options->legacy_metrics },
    };
    const struct {
        Setting setting;
        ListenAddress *target;
    } ports[] = {
        { SETTING_PROBE_PORT, &options->addresses.probes },
        { SETTING_METRICS_PORT, &options->addresses.metrics },
        { SETTING_PLAIN_METRICS_PORT, &options->addresses.plain_metrics },
    };

    ARRAY_FOREACH(row, durations)
        if (setting_parse_duration(texts[row->setting], row->least, row->target, err) < 0)
            return -EINVAL;
    ARRAY_FOREACH(row, switches)
        if (setting_parse_bool(texts[row->setting], row->target, err) < 0)
            return -EINVAL;
    ARRAY_FOREACH(row, ports)
        if (listen_address_parse(texts[row->setting].value, row->target) < 0)
            return setting_refuse(texts[row->setting], ":PORT, IP:PORT, [IPv6]:PORT, or 0 for none", err);

    if (setting_apply_log_level(texts[SETTING_LOG_LEVEL], err) < 0)
        return -EINVAL;

    const SettingText *signatures = &texts[SETTING_SIGNATURES];
    if (signature_rules_parse(signatures->value, &options->fleet.signature_rules, err) < 0)
        return error_prefix(err, -EINVAL, "%s", signatures->name);
    options->fleet.requires_signatures = options->fleet.signature_rules.n > 0;

    const SettingText *taint = &texts[SETTING_RUNTIME_TAINT];
    if (taint_parse(taint->value, &options->fleet.runtime_taint, err) < 0)
        return error_prefix(err, -EINVAL, "%s is \"%s\"", taint->name, taint->value);

    options->kubeconfig = texts[SETTING_KUBECONFIG].value;
    options->namespace = texts[SETTING_NAMESPACE].value;
    options->fleet.image_pull_secret = texts[SETTING_PULL_SECRET].value;
    return 0;
}

int coordinator_options_parse(int argc, char *argv[], CoordinatorOptions *ret, Error *err) {
    _cleanup_(string_list_done) StringList names = {};
    _cleanup_(coordinator_options_done) CoordinatorOptions options = {};
    const char *values[_SETTING_MAX];
    SettingText texts[_SETTING_MAX];

    int r = values_gather(argc, argv, values, err);
    if (r <= 0)
        return r;

    for (int i = 0; i < _SETTING_MAX; i++) {
        string_list_addf(&names, "--%s or $%s", settings[i].flag, strempty(settings[i].variable));
        texts[i] = (SettingText){ names.items[i], values[i], settings[i].fallback };
    }

    r = values_apply(texts, &options, err);
    if (r < 0)
        return r;

    *ret = TAKE_STRUCT(options);
    return 1;
}

void coordinator_options_done(CoordinatorOptions *options) {
    taint_done(&options->fleet.runtime_taint);
    signature_rules_done(&options->fleet.signature_rules);
}
