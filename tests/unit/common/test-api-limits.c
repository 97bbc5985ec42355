#include "agent/cluster/node.h"
#include "common/api/node.h"
#include "common/api/policy.h"
#include "common/api/resource.h"
#include "common/api/validate.h"
#include "tests/unit/test.h"

#define METADATA "'metadata':{'name':'r','uid':'u'},"
#define IN_TOOL(start) "'packages':{'tool':{'image':'r','version':'1'," start

/* A "#" in `item` stands for its number. The caller frees the result. */
static char *repeated(const char *item, const char *separator, size_t count) {
    char *text = NULL;
    size_t size;
    FILE *stream = must(open_memstream(&text, &size));

    for (size_t i = 0; i < count; i++) {
        (void) fputs(i > 0 ? separator : "", stream);
        for (const char *c = item; *c; c++)
            (void) (*c == '#' ? fprintf(stream, "%zu", i) : fputc(*c, stream));
    }
    ck_assert_int_eq(fclose(stream), 0);
    return text;
}

static const struct {
    const char *start, *item, *separator, *end;
    size_t most;
    const char *message;
} spec_limits[] = {
    { "'packages':{", "'p#x':{'image':'r','version':'1'}", ",", "}", 128,
      "129 packages are over the limit of 128" },
    { IN_TOOL("'configMap':{"), "'#':''", ",", "}}}", 1000, "keys of configMap are over the limit of 1000" },
    { IN_TOOL("'configMap':{'a':''},'configInterrupts':{"), "'*[!#]':{'type':'noop'}", ",", "}}}", 1000,
      "keys of configInterrupts are over the limit of 1000" },
    { IN_TOOL("'env':["), "{'name':'V#'}", ",", "]}}", 1000, "variables in env are over the limit of 1000" },
    { IN_TOOL("'env':[{'name':'V','valueFrom':{'secretKeyRef':{'key':'k','name':'"), "s", "", "'}}}]}}", 253,
      "tool.env: the name of a Secret or ConfigMap is over the limit of 253" },
    { IN_TOOL("'configMap':{'a':'"), "0123456789abcdef", "", "'}}}", 65536 - 5,
      "bytes are over the limit of 1048576" },
    { "'packages':{'tool':{'version':'1','image':'", "r", "", "'}}", 512,
      "tool.image: is over the limit of 512" },
    { "'packages':{'tool':{'version':'1','image':'", "<", "", "'}}", 512 / 6,
      "tool.image: is over the limit of 512" },
    { "'packages':{'tool':{'image':'r','version':'", "1", "", "'}}", 128,
      "tool.version: is over the limit of 128" },
};

TEST_EACH(a_spec_is_valid_up_to_each_limit_and_past_it_has_no_packages, spec_limits) {
    const __auto_type row = &spec_limits[_i];

    for (size_t excess = 0; excess < 2; excess++) {
        _cleanup_free_ char *items = repeated(row->item, row->separator, row->most + excess);
        _cleanup_(resource_done) Resource resource = {};
        Error err;

        assert_ok(resource_decode(test_json("{" METADATA "'spec':{%s%s%s}}", row->start, items, row->end),
                                  KIND_NODEWRIGHT, &resource, &err));
        ck_assert_int_eq(resource.fault, excess ? SPEC_BAD_PACKAGES : SPEC_VALID);
        ck_assert_int_eq(resource.revision.packages.n == 0, excess);
        assert_contains(resource.fault_message, excess ? row->message : "");
    }
}

static const struct {
    const char *start, *end;
    size_t most;
    const char *message;
} name_limits[] = {
    { "'spec':{},'metadata':{'uid':'u','name':'", "'}", 53, "at most 50 characters" },
    { METADATA "'spec':{'packages':{'", "':{'image':'r','version':'1'}}}", 43,
      "rename the package to 2 to 43" },
    { METADATA "'spec':{" IN_TOOL("'configMap':{'"), "':''}}}}", 253, "use up to 253 letters" },
};

TEST_EACH(a_name_that_is_too_long_breaks_a_rule, name_limits) {
    const __auto_type row = &name_limits[_i];

    for (size_t excess = 0; excess < 2; excess++) {
        _cleanup_free_ char *name = repeated("n", "", row->most + excess);
        _cleanup_(resource_done) Resource resource = {};
        Error err;

        assert_ok(resource_decode(test_json("{%s%s%s}", row->start, name, row->end), KIND_NODEWRIGHT,
                                  &resource, &err));
        ck_assert_int_eq(resource.fault, excess ? SPEC_INVALID : SPEC_VALID);
        assert_contains(resource.fault_message, excess ? row->message : "");
    }
}

TEST_LOOP(a_policy_has_a_limit_on_its_compartments, 2) {
    _cleanup_free_ char *items = repeated("{'name':'#','budget':{'count':1}}", ",", COMPARTMENTS_MAX + _i);
    _cleanup_(policy_done) Policy policy = {};
    Error err;

    assert_ok(policy_decode(
        test_json("{'metadata':{'name':'p'},'spec':{'default':{'budget':{'count':1}},'compartments':[%s]}}",
                  items),
        &policy, &err));
    ck_assert_pstr_eq(policy.fault, _i ? "spec.compartments: 1001 are over the limit of 1000" : NULL);
}

static const struct {
    const char *item;
    size_t count;
    const char *message;
} node_state_limits[] = {
    { "'p|#':{'name':'p','version':'#','stage':'apply','state':'complete'}", ENTRIES_MAX },
    { "'p|#':{'name':'p','version':'#','stage':'apply','state':'complete'}", ENTRIES_MAX + 1,
      "513 entries are over the limit of 512" },
    /* Its stamp would never match, so our own output would pass for an edit again and again. */
    { "'p|1,2':{'name':'p','version':'1,2','stage':'apply','state':'complete'}", 1, "must not hold \",\"" },
};

TEST_EACH(a_node_state_holds_only_what_a_report_may, node_state_limits) {
    const __auto_type row = &node_state_limits[_i];
    _cleanup_free_ char *items = repeated(row->item, ",", row->count),
                        *text = json_canonical(test_json("{%s}", items));
    _cleanup_(node_state_done) NodeState state = {};
    Error err = {};

    ck_assert_int_eq(node_state_parse(text, &state, &err), row->message ? -EBADMSG : 0);
    assert_contains(err.message, strempty(row->message));
}

TEST(a_nul_in_what_others_write_does_not_hide_an_object) {
    json_t *object = test_json("{'metadata':{'name':'n','annotations':{}},'status':{'conditions':"
                               "[{'type':'KernelDeadlock'},{'type':'Ready','status':'True'}]}}");
    _cleanup_(resource_done) Resource resource = {};
    _cleanup_(own_node_done) OwnNode own = {};
    _cleanup_(node_done) Node node = {};
    Error err;

    json_put(object, "metadata.annotations.note", json_stringn("a\0b", 3));
    json_put(json_array_get(json_at(object, "status.conditions"), 0), "message", json_stringn("\0", 1));

    assert_ok(node_decode(object, &node, &err));
    ck_assert(node.ready);
    assert_ok(codec_decode(&own_node_codec, object, &own, &err));
    ck_assert_str_eq(string_map_get(&own.annotations, "note"), "a\\x00b");
    assert_ok(resource_decode(object, KIND_NODEWRIGHT, &resource, &err));
}

TEST(a_resource_with_no_uid_still_gets_a_revision) {
    _cleanup_(resource_done) Resource resource = {};
    Error err;

    assert_ok(resource_decode(test_json("{'metadata':{'name':'tune'}}"), KIND_SKYHOOK, &resource, &err));
    assert_contains(resource.revision_name, "tune-");
}

TEST_LOOP(a_report_has_limits_on_names_and_reasons, 4) {
    int excess = _i % 2, is_reason = _i / 2;
    json_t *json = test_json("{'waiting':{'reason':'%0*d'},'resources':[{'name':'r','entries':"
                             "[{'name':'%0*d','version':'1','stage':'apply','state':'complete'}]}]}",
                             128 + (is_reason && excess), 0, 63 + (!is_reason && excess), 0);
    _cleanup_(report_done) Report report = {};
    Error err = {};

    assert_ok(codec_decode(&report_codec, json, &report, &err));
    ck_assert_int_eq(report_validate(&report, &err), excess ? -EBADMSG : 0);
    if (excess)
        assert_contains(err.message,
                        is_reason ? "reason is over the limit of 128" : "name: is over the limit of 63");
}
