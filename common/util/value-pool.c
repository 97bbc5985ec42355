#include "common/util/value-pool.h"

#define BUCKETS_LEAST 64

/* A string, or the items of a list. What those point to is shared already, so equal values have equal bytes.
 */
typedef struct Pooled {
    struct Pooled *next;
    const Codec *item; /* NULL for a string. */
    uint32_t size;
    uint32_t references;
    char data[];
} Pooled;

typedef LIST(char) AnyList;
typedef void Visitor(ValuePool *pool, const Codec *codec, void *value);

/* FNV-1a, a word at a time. */
static size_t data_hash(const char *data, size_t size) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
        uint64_t word = 0;

        memcpy(&word, data + i, MIN(sizeof(word), size - i));
        hash = (hash ^ word) * UINT64_C(0x100000001b3);
        hash ^= hash >> 29;
    }
    return (size_t) (hash * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

/* The link that points to the match, or else the NULL at the end of its bucket. */
static Pooled **pool_find(const ValuePool *pool, const Codec *item, const char *data, size_t size) {
    assert(pool->n_buckets > 0);

    Pooled **link = &pool->buckets[data_hash(data, size) % pool->n_buckets];

    while (*link &&
           ((*link)->item != item || (*link)->size != size || memcmp((*link)->data, data, size) != 0))
        link = &(*link)->next;
    return link;
}

static void pool_resize(ValuePool *pool, size_t n_buckets) {
    const ValuePool old = *pool;

    pool->buckets = n_buckets > 0 ? xcalloc(n_buckets, sizeof(Pooled *)) : NULL;
    pool->n_buckets = n_buckets;
    for (size_t i = 0; n_buckets > 0 && i < old.n_buckets; i++)
        for (Pooled *pooled = old.buckets[i], *next; pooled; pooled = next) {
            next = TAKE_PTR(pooled->next);
            *pool_find(pool, pooled->item, pooled->data, pooled->size) = pooled;
        }
    free(old.buckets);
}

static void items_visit(ValuePool *pool, const Codec *item, char *data, size_t size, Visitor *visit) {
    for (size_t offset = 0; item && offset < size; offset += item->size)
        visit(pool, item, data + offset);
}

static void data_share(ValuePool *pool, const Codec *item, char **data, size_t size) {
    _cleanup_free_ char *own = TAKE_PTR(*data);

    if (!own || size == 0)
        return;

    items_visit(pool, item, own, size, value_pool_share);
    if (pool->n >= pool->n_buckets)
        pool_resize(pool, MAX(2 * pool->n_buckets, (size_t) BUCKETS_LEAST));

    Pooled **link = pool_find(pool, item, own, size), *pooled = *link;
    if (pooled) {
        items_visit(pool, item, own, size, value_pool_release);
    } else {
        pooled = *link = xcalloc(1, sizeof(Pooled) + size);
        *pooled = (Pooled){ .item = item, .size = (uint32_t) size };
        memcpy(pooled->data, own, size);
        pool->n++;
    }
    pooled->references++;
    *data = pooled->data;
}

static void data_release(ValuePool *pool, char *data) {
    if (!data)
        return;

    Pooled *pooled = (Pooled *) (data - offsetof(Pooled, data));
    assert(pooled->references > 0);
    if (--pooled->references > 0)
        return;

    *pool_find(pool, pooled->item, data, pooled->size) = pooled->next;
    items_visit(pool, pooled->item, data, pooled->size, value_pool_release);
    free(pooled);
    if (--pool->n == 0)
        pool_resize(pool, 0);
}

static bool codec_is_string(const Codec *codec) {
    return codec == &codec_string || codec == &codec_text;
}

static void fields_visit(ValuePool *pool, const Codec *codec, char *value, Visitor *visit) {
    for (const Field *field = codec->fields; field->name; field++)
        if (field->codec->operations->done)
            visit(pool, field->codec, value + field->offset);
}

void value_pool_share(ValuePool *pool, const Codec *codec, void *value) {
    char **data = value;

    if (codec->fields)
        fields_visit(pool, codec, value, value_pool_share);
    else if (codec_is_string(codec))
        data_share(pool, NULL, data, strlen(strempty(*data)) + 1);
    else if (codec->operations == &codec_optional_operations)
        data_share(pool, codec->item, data, codec->item->size);
    else if (codec->item)
        data_share(pool, codec->item, data, ((AnyList *) value)->n * codec->item->size);
}

void value_pool_release(ValuePool *pool, const Codec *codec, void *value) {
    if (codec->fields)
        fields_visit(pool, codec, value, value_pool_release);
    else if (codec_is_string(codec) || codec->item)
        data_release(pool, *(char **) value);
    else
        codec_done(codec, value);
}
