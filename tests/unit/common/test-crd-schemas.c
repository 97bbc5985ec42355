/* Compares the field tables in common/api with the schemas in crds/. The API server silently drops a field
 * that its schema lacks, and the codec silently skips one that its table lacks, so nothing else would notice.
 *
 * Each side is flattened into an object that maps a path, such as "spec.packages.*.env[].name", to the
 * field's `type`, `enum`, `default` and `presence`. */
#include <glob.h>

#include "common/api/assignment.h"
#include "common/api/maintenance.h"
#include "common/api/quantity.h"
#include "common/api/resource.h"
#include "common/util/yaml.h"
#include "tests/unit/test.h"

/* The codecs that together read a kind, and the path that each starts at. */
static const struct {
    const KubeResource *collection;
    const char *path;
    const Codec *codec;
} roots[] = {
    { &resource_collections[KIND_NODEWRIGHT], "spec", &resource_spec_codec },
    { &resource_collections[KIND_NODEWRIGHT], "spec", &revision_codec },
    { &resource_collections[KIND_NODEWRIGHT], "status", &resource_status_codec },
    { &resource_collections[KIND_SKYHOOK], "spec", &resource_spec_codec },
    { &resource_collections[KIND_SKYHOOK], "spec", &revision_codec },
    { &resource_collections[KIND_SKYHOOK], "status", &resource_status_codec },
    { &policy_collections[KIND_NODEWRIGHT], "", &policy_codec },
    { &policy_collections[KIND_SKYHOOK], "", &policy_codec },
    { &maintenance_collection, "", &maintenance_policy_codec },
    { &assignment_collection, "", &assignment_codec },
    { &assignment_collection, "status.logPages", &log_page_list_codec },
};

#define ONLY_IN_C "only in C"
#define ONLY_IN_SCHEMA "only in the schema"

/* The differences that are meant. A row covers the paths that end in its own, and one that covers none fails.
 */
static const struct {
    const char *difference;
    const char *path;
} exceptions[] = {
    /* Manifests for the previous operator have these. They have no effect where no pod is created. */
    { ONLY_IN_SCHEMA, "additionalTolerations[].tolerationSeconds" },
    { ONLY_IN_SCHEMA, "valueFrom.fieldRef.apiVersion" },
    { ONLY_IN_SCHEMA, "valueFrom.resourceFieldRef.containerName" },
    { ONLY_IN_SCHEMA, "valueFrom.fileKeyRef" },

    /* The name is the key in the map. Admission checks that this copy agrees with it. */
    { ONLY_IN_SCHEMA, "spec.packages.*.name" },

    /* Policy.fault is never stored. It is in the table so that the codec copies and frees it. */
    { ONLY_IN_C, "(fault)" },

    /* The default compartment shares its table with the named ones, so the table has the fields of both and
     * requires only what both do. */
    { ONLY_IN_C, "spec.default.name" },
    { ONLY_IN_C, "spec.default.selector" },
    { "presence", "spec.default.strategy" },
    { "presence", "spec.compartments[].name" },
    { "presence", "spec.compartments[].selector" },

    /* The three strategies share one table. Each uses only its own parameter. */
    { ONLY_IN_C, "strategy.fixed.delta" },
    { ONLY_IN_C, "strategy.fixed.growthFactor" },
    { ONLY_IN_C, "strategy.linear.growthFactor" },
    { ONLY_IN_C, "strategy.exponential.delta" },

    /* A table cannot say that a member of an inlined object is required only if that object is there. */
    { "presence", "valueFrom.fieldRef.fieldPath" },
    { "presence", "valueFrom.resourceFieldRef.resource" },

    /* As in Kubernetes' own selectors, the schema takes any operator. Admission refuses an unknown one. */
    { "enum", "matchExpressions[].operator" },

    /* The table also parses the annotation that users edit, so it is strict. The copy in the status is only
     * output, and resource_decode() drops one that it cannot read. */
    { "presence", "status.nodeState.*.*.name" },
    { "presence", "status.nodeState.*.*.version" },
    { "presence", "status.nodeState.*.*.stage" },
    { "presence", "status.nodeState.*.*.state" },
    { "enum", "status.nodeState.*.*.stage" },
    { "enum", "status.nodeState.*.*.state" },

    /* The table also reads the conditions of Nodes, which anyone may write. */
    { "enum", "status.conditions[].status" },

    /* The coordinator only carries these times over from one status to the next, as text. */
    { "type", "status.nodePriority.*" },

    /* The default fills kubectl's column until the first status is written, which always has the field. */
    { "default", "status.completeNodes" },
};

static char *path_join(const char *path, const char *name) {
    return xasprintf("%s%s%s", path, *path && *name ? "." : "", name);
}

static json_t *field_ensure(json_t *fields, const char *path) {
    if (!json_object_get(fields, path))
        json_object_set_new(fields, path, json_object());
    return json_object_get(fields, path);
}

static void field_set(json_t *fields, const char *path, const char *aspect, const char *value) {
    json_object_set_new(field_ensure(fields, path), aspect, json_string(value));
}

static void field_set_enum(json_t *fields, const char *path, StringList *names) {
    string_list_sort(names);

    _cleanup_free_ char *text = string_list_join(names, ", ");
    if (names->n > 0)
        field_set(fields, path, "enum", text);
}

/* A default of false, 0, "" or {} is what C has for an absent field anyway, so it counts as none. */
static void field_set_default(json_t *fields, const char *path, const json_t *value) {
    static const char *const zeros[] = { "false", "0", "\"\"", "{}" };
    _cleanup_free_ char *text = must(json_dumps(value, JSON_ENCODE_ANY));

    ARRAY_FOREACH(zero, zeros)
        if (streq(text, *zero))
            return;
    field_set(fields, path, "default", text);
}

static const char *schema_type(const json_t *schema) {
    if (json_is_true(json_at(schema, "x-kubernetes-int-or-string")))
        return "quantity";
    if (streq(json_string_at(schema, "format"), "date-time"))
        return "date-time";
    return json_at(schema, "additionalProperties") ? "map" : json_string_at(schema, "type");
}

static void schema_flatten(const json_t *schema, const char *path, json_t *fields) {
    _cleanup_(string_list_done) StringList names = {};
    const json_t *item;
    const char *key;
    size_t i;

    if (!schema)
        return;

    field_set(fields, path, "type", schema_type(schema));
    json_array_foreach(json_at(schema, "enum"), i, item)
        string_list_add(&names, json_string_value(item));
    field_set_enum(fields, path, &names);

    if (json_at(schema, "default")) {
        field_set_default(fields, path, json_at(schema, "default"));
        field_set(fields, path, "presence", "defaulted");
    }

    json_object_foreach(json_at(schema, "properties"), key, item) {
        _cleanup_free_ char *inner = path_join(path, key);

        schema_flatten(item, inner, fields);
    }
    json_array_foreach(json_at(schema, "required"), i, item) {
        _cleanup_free_ char *inner = path_join(path, json_string_value(item));

        field_set(fields, inner, "presence", "required");
    }

    _cleanup_free_ char *items = xasprintf("%s[]", path), *values = path_join(path, "*");
    schema_flatten(json_at(schema, "items"), items, fields);
    schema_flatten(json_at(schema, "additionalProperties"), values, fields);
}

static const char *codec_type(const Codec *codec) {
    static const struct {
        const Codec *codec;
        const char *type;
    } scalars[] = {
        { &codec_bool, "boolean" },       { &codec_int, "integer" },
        { &codec_unsigned, "integer" },   { &codec_int64, "integer" },
        { &codec_string, "string" },      { &codec_text, "string" },
        { &codec_duration, "string" },    { &codec_timestamp, "date-time" },
        { &quantity_codec, "quantity" },  { &count_or_percent_codec, "quantity" },
        { &time_of_day_codec, "string" }, { &time_zone_codec, "string" },
    };

    ARRAY_FOREACH(scalar, scalars)
        if (scalar->codec == codec)
            return scalar->type;
    if (codec->names)
        return "string";
    if (codec->fields)
        return "object";
    if (codec->operations == &codec_list_operations)
        return "array";
    return codec->operations == &codec_map_operations ? "map" : "a codec that this test does not know";
}

static bool bytes_are_all(const unsigned char *bytes, size_t size, unsigned char value) {
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != value)
            return false;
    return true;
}

static bool member_has_default(const Field *field, const void *initial) {
    if (field->codec->fields || field->flags & FIELD_REQUIRED)
        return false;

    /* An enum's zero may have a name. */
    if (field->codec->names)
        return true;

    /* -1 and USEC_INFINITY mean "not set". */
    return !bytes_are_all(initial, field->size, 0) && !bytes_are_all(initial, field->size, 0xff);
}

/* A name such as "uninstall.apply" implies the objects on its way, which are required if it is. */
static void member_note_parents(const Field *field, const char *path, json_t *fields) {
    for (const char *dot = field->name; (dot = strchr(dot, '.')); dot++) {
        _cleanup_free_ char *name = xstrndup(field->name, (size_t) (dot - field->name));
        _cleanup_free_ char *parent = path_join(path, name);

        field_set(fields, parent, "type", "object");
        if (field->flags & FIELD_REQUIRED)
            field_set(fields, parent, "presence", "required");
    }
}

static void codec_flatten(const Codec *codec, const char *path, json_t *fields);

static void member_flatten(const Field *field, const void *initial, const char *path, json_t *fields) {
    _cleanup_free_ char *inner = path_join(path, field->name);

    member_note_parents(field, path, fields);
    codec_flatten(field->codec, inner, fields);
    if (field->flags)
        field_set(fields, inner, "presence", field->flags & FIELD_REQUIRED ? "required" : "always written");

    if (member_has_default(field, initial)) {
        _cleanup_json_ json_t *value = codec_encode(field->codec, initial);

        field_set_default(fields, inner, value);
    }
}

static void codec_flatten(const Codec *codec, const char *path, json_t *fields) {
    _cleanup_(string_list_done) StringList names = {};

    if (codec->operations == &codec_optional_operations)
        codec = codec->item;
    field_set(fields, path, "type", codec_type(codec));

    for (size_t i = 0; i < codec->n_names; i++)
        if (codec->names[i])
            string_list_add(&names, codec->names[i]);
    field_set_enum(fields, path, &names);

    if (codec->item) {
        _cleanup_free_ char *inner =
            xasprintf("%s%s", path, codec->operations == &codec_map_operations ? ".*" : "[]");

        codec_flatten(codec->item, inner, fields);
    }

    _cleanup_free_ char *initial = xcalloc(1, codec->size);
    codec_init(codec, initial);
    for (const Field *field = codec->fields; field && field->name; field++)
        if (field->name != codec_key_name)
            member_flatten(field, initial + field->offset, path, fields);
}

typedef struct Comparison {
    const char *crd;
    json_t *in_c, *in_schema;
    bool exception_used[ELEMENTSOF(exceptions)];
    StringList failures;
} Comparison;

static void comparison_report(Comparison *comparison, const char *path, const char *difference,
                              const char *detail) {
    for (size_t i = 0; i < ELEMENTSOF(exceptions); i++)
        if (streq(exceptions[i].difference, difference) && endswith(path, exceptions[i].path)) {
            comparison->exception_used[i] = true;
            return;
        }
    string_list_addf(&comparison->failures, "%s %s: %s%s", comparison->crd, path, difference, detail);
}

static bool presence_agrees(const char *in_c, const char *in_schema) {
    /* Otherwise the server could store an object that we cannot read. */
    if (streq(in_c, "required"))
        return in_schema;

    /* Otherwise the server could refuse an object that we write. */
    return !streq(in_schema, "required") || streq(in_c, "always written");
}

static void comparison_check_field(Comparison *comparison, const char *path) {
    static const char *const aspects[] = { "type", "enum", "default", "presence" };

    ARRAY_FOREACH(aspect, aspects) {
        const char *in_c = json_string_at(json_object_get(comparison->in_c, path), *aspect);
        const char *in_schema = json_string_at(json_object_get(comparison->in_schema, path), *aspect);

        if (streq(*aspect, "presence") ? presence_agrees(in_c, in_schema) : streq(in_c, in_schema))
            continue;

        _cleanup_free_ char *detail =
            xasprintf(" is %s in C, and %s in the schema", in_c ?: "not set", in_schema ?: "not set");
        comparison_report(comparison, path, *aspect, detail);
    }
}

static bool path_belongs_to_server(const char *path) {
    if (streq(path, "apiVersion") || streq(path, "kind"))
        return true;
    return streq(path, "metadata") || startswith(path, "metadata.");
}

/* Names a missing object once, and not each field in it. A parent always precedes its members. */
static void comparison_find_missing(Comparison *comparison, json_t *fields, const json_t *others,
                                    const char *difference) {
    _cleanup_(string_list_done) StringList missing = {};
    const json_t *field;
    const char *path;

    json_object_foreach(fields, path, field) {
        if (path_belongs_to_server(path) || json_object_get(others, path))
            continue;

        size_t length = strlen(path);
        while (length > 0 && !strchr(".[", path[--length]))
            continue;

        _cleanup_free_ char *parent = xstrndup(path, length);
        if (!string_list_contains(&missing, parent))
            comparison_report(comparison, path, difference, "");
        string_list_add(&missing, path);
    }
}

/* Returns how many of `roots` are for that version of the CRD. */
static size_t comparison_check_version(Comparison *comparison, const json_t *crd, const json_t *version) {
    _cleanup_free_ char *api =
        xasprintf("%s/%s", json_string_at(crd, "spec.group"), json_string_at(version, "name"));
    _cleanup_json_ json_t *in_c = json_object(), *in_schema = json_object();
    const json_t *field;
    const char *path;
    size_t n_roots = 0;

    field_set(in_c, "", "type", "object");
    ARRAY_FOREACH(root, roots)
        if (streq(root->collection->api_version, api) &&
            streq(root->collection->plural, json_string_at(crd, "spec.names.plural"))) {
            codec_flatten(root->codec, root->path, in_c);
            n_roots++;
        }
    schema_flatten(json_at(version, "schema.openAPIV3Schema"), "", in_schema);

    comparison->crd = json_string_at(crd, "metadata.name");
    comparison->in_c = in_c;
    comparison->in_schema = in_schema;
    comparison_find_missing(comparison, in_c, in_schema, ONLY_IN_C);
    comparison_find_missing(comparison, in_schema, in_c, ONLY_IN_SCHEMA);
    json_object_foreach(in_c, path, field)
        if (!path_belongs_to_server(path) && json_object_get(in_schema, path))
            comparison_check_field(comparison, path);
    return n_roots;
}

/* Every document in crds/. Tests run from the top of the tree. */
static json_t *documents_read(void) {
    _cleanup_(globfree) glob_t files = {};
    json_t *all = json_array();
    Error err;

    ck_assert_int_eq(glob("crds/*.yaml", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        _cleanup_json_ json_t *documents = NULL;

        assert_ok(yaml_parse_file(files.gl_pathv[i], &documents, &err));
        json_array_extend(all, documents);
    }
    return all;
}

TEST(the_field_tables_and_the_crds_describe_the_same_objects) {
    _cleanup_json_ json_t *documents = documents_read();
    const json_t *document, *version;
    Comparison comparison = {};
    size_t i, j, n_roots = 0;

    json_array_foreach(documents, i, document)
        if (streq(json_string_at(document, "kind"), "CustomResourceDefinition"))
            json_array_foreach(json_at(document, "spec.versions"), j, version)
                n_roots += comparison_check_version(&comparison, document, version);
    ck_assert_msg(n_roots == ELEMENTSOF(roots), "a collection that the code uses has no CRD, or has two");

    for (i = 0; i < ELEMENTSOF(exceptions); i++)
        if (!comparison.exception_used[i])
            string_list_addf(&comparison.failures, "the exception \"%s\" for %s is no longer needed",
                             exceptions[i].difference, exceptions[i].path);

    _cleanup_(string_list_done) StringList failures = comparison.failures;
    _cleanup_free_ char *text = string_list_join(&failures, "\n");
    ck_assert_msg(failures.n == 0, "%zu differences:\n%.3000s", failures.n, text);
}
