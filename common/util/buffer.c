#include "common/util/buffer.h"
#include "common/util/alloc.h"

void buffer_append(Buffer *buffer, const void *data, size_t size) {
    if (!buffer->data || buffer->size + size >= buffer->capacity) {
        buffer->capacity = MAX(buffer->capacity * 2, buffer->size + size + 1);
        buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
    }

    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_done(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){};
}
