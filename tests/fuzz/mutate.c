/* Changes one value somewhere in a JSON document. */

#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_max);

static const json_int_t awkward_numbers[] = { 0,         -1,         1,         101,      INT32_MAX,
                                              INT32_MIN, UINT32_MAX, INT64_MAX, INT64_MIN };

static const char awkward_values[] =
    "[null, true, 0, 0.5, 1e300, [], {}, [null], {\"\": \"\"}, \"\", \"\\u0000\", \"../..\", \"%s%n\","
    " \"\\u001b[2J\\n\", \"2562047h\", \"9Ei\", \"9999-12-31T23:59:60.9999999-23:59\"]";

/* Where a value lies: under a key of an object, or else at an index of an array. */
typedef struct Slot {
    json_t *parent;
    const char *key;
    size_t index;
    json_t *value;
} Slot;

typedef LIST(Slot) SlotList;

static void slots_collect(json_t *parent, SlotList *slots) {
    const char *key;
    json_t *value;
    size_t index;

    json_object_foreach(parent, key, value) {
        *LIST_ADD(slots) = (Slot){ parent, key, 0, value };
        slots_collect(value, slots);
    }
    json_array_foreach(parent, index, value) {
        *LIST_ADD(slots) = (Slot){ parent, NULL, index, value };
        slots_collect(value, slots);
    }
}

static void slot_set(const Slot *slot, json_t *value) {
    if (slot->key)
        (void) json_object_set_new(slot->parent, slot->key, value);
    else
        (void) json_array_set_new(slot->parent, slot->index, value);
}

/* libFuzzer's own mutations know the strings that the code has compared with. */
static json_t *string_mutate(const char *s) {
    size_t size = strlen(s), size_max = size + 64;
    _cleanup_free_ char *text = memcpy(xcalloc(size_max + 1, 1), s, size);

    text[LLVMFuzzerMutate((uint8_t *) text, size, size_max)] = '\0';
    return json_text(text);
}

static void slot_duplicate(const Slot *slot) {
    _cleanup_json_ json_t *key = string_mutate(strempty(slot->key));

    if (slot->key)
        (void) json_object_set(slot->parent, json_string_value(key), slot->value);
    else
        (void) json_array_append(slot->parent, slot->value);
}

json_t *json_mutate(const json_t *json, unsigned seed) {
    _cleanup_json_ json_t *awkward = must(json_loads(awkward_values, JSON_ALLOW_NUL, NULL));
    _cleanup_json_ json_t *holder = must(json_pack("[o]", json_deep_copy(json)));
    SlotList slots = {};

    slots_collect(holder, &slots);
    assert(slots.n > 0);
    _cleanup_free_ Slot *items = slots.items;
    const Slot *slot = &items[(size_t) rand_r(&seed) % slots.n];
    size_t choice = (size_t) rand_r(&seed) % 8, pick = (size_t) rand_r(&seed);

    if (choice == 0 && slot->key)
        (void) json_object_del(slot->parent, slot->key);
    else if (choice == 0 && slot->parent != holder)
        (void) json_array_remove(slot->parent, slot->index);
    else if (choice == 1)
        slot_duplicate(slot);
    else if (choice == 2)
        slot_set(slot, json_deep_copy(items[pick % slots.n].value));
    else if (choice > 3 && json_is_boolean(slot->value))
        slot_set(slot, json_boolean(json_is_false(slot->value)));
    else if (choice > 3 && json_is_integer(slot->value))
        slot_set(slot, json_integer(awkward_numbers[pick % ELEMENTSOF(awkward_numbers)]));
    else if (choice > 4 && json_is_string(slot->value))
        slot_set(slot, string_mutate(json_string_value(slot->value)));
    else
        slot_set(slot, json_incref(json_array_get(awkward, pick % json_array_size(awkward))));
    return json_incref(json_array_get(holder, 0));
}
