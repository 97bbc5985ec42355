/* Stores each distinct string and list once, with a reference count. This saves memory, because the Nodes of
 * a fleet, and their reports, are much alike. */
#pragma once

#include "common/util/codec.h"

/* A zeroed pool is empty. It needs no cleanup once every value has been released. */
typedef struct ValuePool {
    struct Pooled **buckets;
    size_t n_buckets;
    size_t n;
} ValuePool;

/* Replaces all that the value owns with shared copies. After that it may only be read, copied or released. */
void value_pool_share(ValuePool *pool, const Codec *codec, void *value);

/* Use this instead of codec_done(). */
void value_pool_release(ValuePool *pool, const Codec *codec, void *value);
