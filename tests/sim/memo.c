/* Remembers the answers of the pure functions that hash, print or parse, since a million seeds ask them the
 * same few thousand questions. The linker's --wrap sends each call here, and a new question goes on to the
 * real function. */
#include "common/api/node-state.h"
#include "common/util/digest.h"

#define MEMO_SLOTS 4096

typedef struct Slot {
    const Codec *codec; /* Of the question. */
    void *question;
    union {
        Digest digest;
        char *text;
        NodeState state;
    };
} Slot;

typedef Slot Memo[MEMO_SLOTS];

/* Any hash would do, as the question is then compared in full. This one passes over what is not common. */
static uint64_t hash_add(uint64_t hash, const Codec *codec, const void *value) {
    if (codec == &codec_string)
        for (const char *c = strempty(*(char *const *) value); *c; c++)
            hash = hash * 33 + (unsigned char) *c;
    else if (codec->fields)
        for (const Field *field = codec->fields; field->name; field++)
            hash = hash_add(hash, field->codec, (const char *) value + field->offset);
    else if (codec->operations == &codec_list_operations || codec->operations == &codec_map_operations) {
        const LIST(char) *list = value;

        for (size_t i = 0; i < list->n; i++)
            hash = hash_add(hash, codec->item, list->items + i * codec->item->size);
    } else if (!codec->operations->own)
        hash = hash * 33 + *(const unsigned char *) value;
    return hash;
}

/* Returns whether the slot has the answer. If not, it now has the question, and the answer to another. */
static bool memo_find(Memo memo, const Codec *codec, const void *question, Slot **ret) {
    Slot *slot = *ret = &memo[(hash_add(0, codec, question) * 0x9e3779b97f4a7c15 >> 32) % MEMO_SLOTS];

    if (slot->codec == codec && codec_identical(codec, slot->question, question))
        return true;

    if (slot->question)
        codec_done(slot->codec, slot->question);
    free(slot->question);
    slot->codec = codec;
    slot->question = xcalloc(1, codec->size);
    codec_copy(codec, slot->question, question);
    return false;
}

#define WRAP(function) __typeof__(function) __real_##function, __wrap_##function

WRAP(digest_of_string);
WRAP(digest_of_value);
WRAP(node_state_format);
WRAP(node_state_parse);

Digest __wrap_digest_of_string(const char *s) {
    static Memo memo;
    Slot *slot;

    if (!memo_find(memo, &codec_string, &s, &slot))
        slot->digest = __real_digest_of_string(s);
    return slot->digest;
}

Digest __wrap_digest_of_value(const Codec *codec, const void *value) {
    static Memo memo;
    Slot *slot;

    if (!memo_find(memo, codec, value, &slot))
        slot->digest = __real_digest_of_value(codec, value);
    return slot->digest;
}

char *__wrap_node_state_format(const NodeState *state) {
    static Memo memo;
    Slot *slot;

    if (!memo_find(memo, &node_state_codec, state, &slot))
        string_take(&slot->text, __real_node_state_format(state));
    return xstrdup(slot->text);
}

int __wrap_node_state_parse(const char *text, NodeState *ret, Error *err) {
    static Memo memo;
    Slot *slot;

    if (!memo_find(memo, &codec_string, &text, &slot)) {
        node_state_done(&slot->state);
        (void) __real_node_state_parse(text, &slot->state, NULL);
    }

    /* That is also how an error is remembered. */
    if (slot->state.n == 0)
        return __real_node_state_parse(text, ret, err);

    *ret = (NodeState){};
    codec_copy(&node_state_codec, ret, &slot->state);
    return 0;
}
