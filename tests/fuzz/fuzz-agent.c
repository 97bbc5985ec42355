/* What the agent reads on its host: packages, their output, manifests and its own files. */

#include "agent/apply/manifest.h"
#include "agent/cluster/env.h"
#include "agent/daemon/local-grant.h"
#include "agent/package/check.h"
#include "agent/package/script.h"
#include "agent/stage/history.h"
#include "agent/stage/transcript.h"
#include "common/kube/failover.h"
#include "common/util/buffer.h"
#include "tests/fuzz/fuzz.h"

/* The node is judged against a baseline of itself, which must have no fault that a baseline could give. */
FUZZ_JSON(health) {
    _cleanup_(node_health_rules_done) NodeHealthRules rules = {};
    _cleanup_(device_slice_done) DeviceSlice slice = {};
    _cleanup_(own_node_done) OwnNode node = {};
    _cleanup_(pod_done) Pod pod = {};
    Error err;

    if (codec_decode(&own_node_codec, json_at(json, "node"), &node, &err) < 0 ||
        codec_decode(&health_rules_codec, json_at(json, "rules"), &rules.rules, &err) < 0 ||
        health_rules_validate(&rules.rules, &err) < 0)
        return;
    device_slice_from_json(json_at(json, "slice"), &slice);
    pod_from_json(json_at(json, "pod"), &pod);

    HealthFacts facts = own_node_health(&node);
    facts.slices = &(DeviceSliceList){ &slice, 1 };
    facts.pods = &(PodArray){ &pod, 1 };
    _cleanup_(health_baseline_done) HealthBaseline baseline = health_baseline_take(&facts, &rules);
    fuzz_check_value(&health_baseline_codec, &baseline);

    _cleanup_free_ char *with =
        health_find_faults(&facts, &(HealthStandard){ &rules, &baseline, node.boot_id });
    _cleanup_free_ char *without =
        health_find_faults(&facts, &(HealthStandard){ &rules, NULL, node.boot_id });
    assert(baseline.is_new || streq(with, without));
}

FUZZ_JSON(package_config) {
    _cleanup_(findings_done) Findings findings = {};
    _cleanup_free_ char *text = json_canonical(json);

    fuzz_put_file("skyhook_dir/step.sh", "#!/bin/sh\n", strlen("#!/bin/sh\n"));
    fuzz_put_file("config.json", text, strlen(text));
    package_check(FUZZ_ROOT, &findings);
    package_check_from(FUZZ_ROOT, STAGE_APPLY, &(StringMap){}, &findings);
    LIST_FOREACH(fault, findings.faults)
        assert(!strpbrk(*fault, "\033\r\n"));
}

FUZZ(script) {
    Script script = script_inspect(text, size);

    assert(memchr(script.interpreter, '\0', sizeof(script.interpreter)));
}

FUZZ_JSON(manifest) {
    _cleanup_(local_grants_done) LocalGrantList orders = {};
    Error err;

    if (manifest_to_grants(json, &(Record){}, "run", &orders, &err) < 0)
        return;
    fuzz_check_value(&local_grants_codec, &orders);
    LIST_FOREACH(order, orders)
        assert(!strchr(order->grant.resource, '/') && !strchr(order->grant.uid, '/'));
}

FUZZ_JSON(env) {
    _cleanup_(cluster_values_done) ClusterValues values = {};
    _cleanup_(package_done) Package package = {};
    _cleanup_(resolved_env_done) ResolvedEnv env = {};
    Error err;

    if (codec_decode(&cluster_values_codec, json, &values, &err) < 0 ||
        codec_decode(&package_codec, json, &package, &err) < 0 ||
        env_resolve(&package, &values, &env, &err) < 0)
        return;
    LIST_FOREACH(variable, env.variables)
        assert(*variable->key && !strchr(variable->key, '=') && variable->value);
}

FUZZ_JSON(endpoint_slice) {
    _cleanup_(string_list_done) StringList found = kube_addresses_from_slice(json);
    _cleanup_free_ char *text = string_list_join(&found, "\n");

    fuzz_put_file("addresses", text, strlen(text));
    _cleanup_(string_list_done) StringList loaded = kube_addresses_load(FUZZ_ROOT "/addresses");
    assert(found.n <= KUBE_ADDRESSES_MAX && codec_equal(&codec_string_list, &found, &loaded));
}

FUZZ_JSON(record) {
    _cleanup_(record_done) Record record = {};
    Error err;

    if (record_decode(json, &record, &err) >= 0)
        fuzz_check_value(&record_codec, &record);
}

FUZZ_JSON(history) {
    _cleanup_free_ char *text = json_canonical(json), *before = NULL, *after = NULL;

    fuzz_put_file("history/tool.json", text, strlen(text));
    assert(history_current_version(FUZZ_ROOT, "tool", &before, NULL) >= 0 && !isempty(before));
    assert(history_record(FUZZ_ROOT, "tool", "2.0.0", NULL) >= 0);
    assert(history_current_version(FUZZ_ROOT, "tool", &after, NULL) >= 0 && streq(after, "2.0.0"));
}

static void collect(const char *data, size_t size, void *userdata) {
    buffer_append(userdata, data, size);
}

static Buffer masked(const StringList *secrets, const char *text, size_t piece_max) {
    _cleanup_(mask_done) Mask mask;
    Buffer output = {};

    buffer_append(&output, "", 0);
    mask_init(&mask, secrets, collect, &output);
    for (size_t piece; (piece = strnlen(text, piece_max)) > 0; text += piece)
        mask_feed(&mask, text, piece);
    mask_flush(&mask);
    return output;
}

/* Two secrets, and then a step's output. */
FUZZ(mask) {
    _cleanup_(string_list_done) StringList secrets = fuzz_split(text, 3);
    _cleanup_free_ char *output = secrets.items[--secrets.n];
    _cleanup_(buffer_done) Buffer whole = masked(&secrets, output, size);
    _cleanup_(buffer_done) Buffer in_pieces = masked(&secrets, output, 1 + size % 7);

    assert(streq(whole.data, in_pieces.data));
    LIST_FOREACH(secret, secrets)
        assert(!(*secret)[strspn(*secret, " \t\n\v\f\r")] || strchr(*secret, '*') ||
               !strstr(whole.data, *secret));
}

static void check_line(const char *line, void *userdata) {
    _cleanup_json_ json_t *utf8 = json_string(line);

    assert(utf8 && !strpbrk(line, "\033\r\n"));
}

FUZZ(transcript) {
    _cleanup_(transcript_done) Transcript transcript;

    /* Over and over, to pass the limits of a line and of the tail. */
    transcript_init(&transcript, &(StringList){}, check_line, NULL);
    for (size_t fed = 0; size > 0 && fed <= TRANSCRIPT_LINE_MAX; fed += size + size % 64)
        transcript_feed(&transcript, text, size);
    transcript_flush(&transcript);

    assert(transcript.tail.n <= TRANSCRIPT_TAIL_LINES);
    LIST_FOREACH(line, transcript.tail)
        check_line(*line, NULL);
}
