#include "common/util/codec.h"
#include "tests/unit/test.h"

typedef struct Part {
    char *name;
    int size;
    StringList tags;
} Part;

typedef struct Machine {
    char *name;
    bool enabled;
    LIST(Part) parts;
    Part *spare;
    StringMap labels;
} Machine;

static const Field part_fields[] = {
    FIELD_KEY(Part, name),
    FIELD(Part, size, "size", codec_int, FIELD_REQUIRED),
    FIELD(Part, tags, "tags", codec_string_list, 0),
    {},
};
static const Codec part_codec = CODEC_STRUCT(Part, part_fields);
static const Codec parts_codec = CODEC_MAP(part_codec);
static const Codec spare_codec = CODEC_OPTIONAL(part_codec);

static const Field machine_fields[] = {
    FIELD(Machine, name, "metadata.name", codec_string, 0),
    FIELD(Machine, labels, "metadata.labels", codec_string_map, 0),
    FIELD(Machine, enabled, "enabled", codec_bool, 0),
    FIELD(Machine, parts, "parts", parts_codec, 0),
    FIELD(Machine, spare, "spare", spare_codec, 0),
    {},
};
DECLARE_CODEC(machine, Machine)
const Codec machine_codec = CODEC_STRUCT_WITH_DEFAULTS(Machine, machine_fields, .enabled = true);

TEST(a_copy_encodes_to_what_was_decoded) {
    const json_t *json =
        test_json("{'metadata':{'name':'m','labels':{'a.b/c':'d'}},'enabled':false,"
                  "'parts':{'z':{'size':0},'a':{'size':2,'tags':['x']}},'spare':{'size':1}}");
    _cleanup_(machine_done) Machine machine = {}, copy = {};
    Error err;

    assert_ok(codec_decode(&machine_codec, json, &machine, &err));
    codec_copy(&machine_codec, &copy, &machine);
    machine_done(&machine);

    _cleanup_json_ json_t *encoded = codec_encode(&machine_codec, &copy);
    ck_assert(json_equal(encoded, json));
    ck_assert_str_eq(copy.parts.items[0].name, "a");
}

static const char *const machines[] = {
    "{}",
    "{'enabled':false}",
    "{'metadata':{'name':''}}",
    "{'metadata':{'labels':{'a':'1'}}}",
    "{'metadata':{'labels':{'b':'1'}}}",
    "{'metadata':{'labels':{'a':'2'}}}",
    "{'parts':{'a':{'size':1}}}",
    "{'parts':{'b':{'size':1}}}",
    "{'parts':{'a':{'size':1,'tags':['x','y']}}}",
    "{'parts':{'a':{'size':1,'tags':['y','x']}}}",
    "{'spare':{'size':0}}",
    "{'spare':{'size':1}}",
};

TEST_EACH(a_value_equals_only_itself, machines) {
    ARRAY_FOREACH(other, machines) {
        _cleanup_(machine_done) Machine a = {}, b = {};
        Error err;

        assert_ok(codec_decode(&machine_codec, test_json("%s", machines[_i]), &a, &err));
        assert_ok(codec_decode(&machine_codec, test_json("%s", *other), &b, &err));
        ck_assert_int_eq(codec_equal(&machine_codec, &a, &b), other == &machines[_i]);
        ck_assert_int_eq(codec_identical(&machine_codec, &a, &b), other == &machines[_i]);
    }
}

TEST(maps_in_another_order_are_equal_but_not_identical) {
    _cleanup_(machine_done) Machine a = {}, b = {};

    string_map_set(&a.labels, "x", "1");
    string_map_set(&a.labels, "y", "2");
    *LIST_ADD(&b.labels) = (StringPair){ xstrdup("y"), xstrdup("2") };
    *LIST_ADD(&b.labels) = (StringPair){ xstrdup("x"), xstrdup("1") };
    ck_assert(codec_equal(&machine_codec, &a, &b));
    ck_assert(!codec_identical(&machine_codec, &a, &b));
}

TEST(a_copy_of_free_text_is_identical) {
    _cleanup_(string_map_done) StringMap a = {}, b = {};

    string_map_set(&a, "x", "1");
    codec_copy(&codec_text_map, &b, &a);
    ck_assert(codec_identical(&codec_text_map, &a, &b));
}

TEST(absent_null_and_unknown_keys_leave_the_defaults) {
    _cleanup_(machine_done) Machine machine = {};
    Error err;

    assert_ok(codec_decode(&machine_codec, test_json("{'enabled':null,'other':1}"), &machine, &err));
    ck_assert(machine.enabled);

    _cleanup_json_ json_t *encoded = codec_encode(&machine_codec, &machine);
    ck_assert_uint_eq(json_object_size(encoded), 0);
}

static const char *const faults[][2] = {
    { "{'parts':{'a':{}}}", "parts.a.size: required" },
    { "{'parts':{'a':{'size':1,'tags':['x',2]}}}", "parts.a.tags[1]: expected a string" },
    { "{'parts':{'expected one':{}}}", "parts.expected one.size: required" },
    { "{'parts':{'[a]':{}}}", "parts.[a].size: required" },
    { "{'parts':[]}", "parts: expected an object" },
    { "{'spare':{'size':1e3}}", "spare.size: expected a whole number" },
    { "{'metadata':{'labels':{'a':1}}}", "metadata.labels.a: expected a string" },
    { "{'metadata':{'name':'a\\u0000b'}}", "metadata.name: expected a string with no NUL character" },
};

TEST_EACH(errors_name_the_field, faults) {
    Machine machine;
    Error err;

    ck_assert_int_eq(codec_decode(&machine_codec, test_json("%s", faults[_i][0]), &machine, &err), -EBADMSG);
    ck_assert_str_eq(err.message, faults[_i][1]);
}

TEST(a_merge_patch_holds_only_the_difference) {
    _cleanup_json_ json_t *patch = json_merge_diff(test_json("{'a':1,'b':{'c':1,'d':1},'e':[1],'g':{}}"),
                                                   test_json("{'b':{'c':1},'e':[2],'f':1,'g':{}}"));

    ck_assert(json_equal(patch, test_json("{'a':null,'b':{'d':null},'e':[2],'f':1}")));
}

static const struct {
    const char *json;
    const char *unknown;
} extensions[] = {
    { "{'metadata':{'name':'m','labels':{'any':'x'}},'parts':{'any':{'size':1,'tags':['x']}}}", NULL },
    { "{'colour':1}", "colour" },
    { "{'metadata':{'owner':'x'}}", "metadata.owner" },
    { "{'metadata.name':'m'}", "metadata.name" },
    { "{'parts':{'a':{'size':1,'weight':2}}}", "parts.a.weight" },
    { "{'spare':{'weight':2}}", "spare.weight" },
};

TEST_EACH(a_key_that_decoding_would_skip_can_be_found, extensions) {
    _cleanup_free_ char *unknown = codec_find_unknown(&machine_codec, test_json("%s", extensions[_i].json));

    ck_assert_pstr_eq(unknown, extensions[_i].unknown);
}
