/* Moving an array chunk by chunk, in C order. */
#include "client/taskctl/values/chunks.h"

#include "client/taskctl/base/files.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/progress.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

#include <string.h>

#define CHUNK_BYTES ((size_t)32 << 20)

/* A position in an array that is being moved. */
struct walk {
    const struct array *from;
    const char *verb; /* The label of the progress bar. */
    size_t most;      /* The number of elements that fit in a chunk. */
    size_t done;      /* The number of elements before the current chunk. */

    /* The current chunk. */
    int64_t index[CHIPD_MAX_RANK], shape[CHIPD_MAX_RANK];
    size_t count;
};

enum chunk_buffer {
    BUFFER_FOR_STREAM,
    BUFFER_FOR_CAST,
    BUFFER_COUNT
};

/* chunk_buffer() returns room for one chunk. Every walk uses the same buffers. */
static uint8_t *chunk_buffer(enum chunk_buffer which) {
    static uint8_t *buffers[BUFFER_COUNT];
    if (!buffers[which])
        buffers[which] = allocate(CHUNK_BYTES);
    return buffers[which];
}

static struct walk walk_over(const struct array *from, struct element_type to, const char *verb) {
    size_t element =
        type_bytes(to) > type_bytes(from->type) ? type_bytes(to) : type_bytes(from->type);
    return (struct walk){.from = from, .most = CHUNK_BYTES / element, .verb = verb};
}

/* walk_next() moves to the next chunk, or returns false at the end. A chunk is as many whole
 * steps of one axis as fit. */
static bool walk_next(struct walk *walk) {
    const struct array *from = walk->from;
    walk->done += walk->count;
    progress_show(walk->verb, walk->done * type_bytes(from->type),
                  from->count * type_bytes(from->type));
    if (walk->done == from->count)
        return false;
    walk->count = 1;
    bool growing = true;
    size_t rest = walk->done;
    for (int axis = (int)from->rank - 1; axis >= 0; axis--) {
        size_t size = (size_t)from->shape[axis];
        walk->index[axis] = (int64_t)(rest % size);
        rest /= size;
        size_t left = size - (size_t)walk->index[axis];
        size_t fit = growing ? walk->most / walk->count : 1;
        size_t taken = left < fit ? left : fit;
        walk->shape[axis] = (int64_t)taken;
        walk->count *= taken;
        /* The chunk can extend along an outer axis only if it spans this one. */
        if (taken != size)
            growing = false;
    }
    return true;
}

/* chunk_of() returns the walk's current chunk of an array. It reads that from a stream. */
static struct array chunk_of(const struct walk *walk, const struct array *whole) {
    struct array chunk = *whole;
    memcpy(chunk.shape, walk->shape, sizeof chunk.shape);
    chunk.count = walk->count;
    if (whole->stream) {
        chunk.stream = NULL;
        chunk.data = chunk_buffer(BUFFER_FOR_STREAM);
        whole->stream->read(whole->stream, chunk.data, chunk.count * type_bytes(chunk.type));
        return chunk;
    }
    for (uint32_t axis = 0; axis < whole->rank; axis++)
        array_shift(&chunk, walk->index[axis] * whole->strides[axis]);
    return chunk;
}

static void drop_pages(const struct array *chunk) {
    if (array_is_contiguous(chunk))
        file_drop_pages(chunk->data, chunk->count * type_bytes(chunk->type));
}

static void copy_whole(const struct array *to, const struct array *from, const char *what) {
    chipd_tensor destination = array_as_tensor(to), source = array_as_tensor(from);
    check_in(what, chipd_copy(&destination, &source));
}

void array_copy(const struct array *to, const struct array *from, const char *what) {
    /* Two resident tensors may overlap, so they are copied in one call. Shapes that differ are for
     * the library to refuse. */
    if ((to->resident && from->resident) || !from->count || !shapes_agree(to, from)) {
        copy_whole(to, from, what);
        return;
    }
    for (struct walk walk = walk_over(from, to->type, "copying"); walk_next(&walk);) {
        struct array to_chunk = chunk_of(&walk, to), from_chunk = chunk_of(&walk, from);
        copy_whole(&to_chunk, &from_chunk, what);
        drop_pages(&from_chunk);
    }
}

struct array array_load(struct array array, const char *what) {
    if (!array.stream)
        return array;
    size_t size = array_measure(&array, what);
    array.data = allocate(size);
    for (size_t done = 0, chunk; done < size; done += chunk) {
        chunk = size - done < CHUNK_BYTES ? size - done : CHUNK_BYTES;
        array.stream->read(array.stream, array.data + done, chunk);
        progress_show("reading", done + chunk, size);
    }
    array.stream = NULL;
    return array;
}

void array_emit(const struct array *array, struct element_type type, const char *what,
                void (*write)(void *sink, const void *bytes, size_t size), void *sink) {
    for (struct walk walk = walk_over(array, type, "writing"); walk_next(&walk);) {
        struct array chunk = chunk_of(&walk, array), dense = chunk;
        size_t size = chunk.count * type_bytes(type);
        if (!array_is_contiguous(&chunk) || !types_agree(type, chunk.type)) {
            dense = (struct array){.type = type,
                                   .rank = chunk.rank,
                                   .count = chunk.count,
                                   .data = chunk_buffer(BUFFER_FOR_CAST)};
            memcpy(dense.shape, chunk.shape, sizeof dense.shape);
            array_set_strides(&dense, false);
            /* A cast leaves padding as it is. */
            if (type.record)
                memset(dense.data, 0, size);
            copy_whole(&dense, &chunk, what);
        }
        write(sink, dense.data, size);
        drop_pages(&chunk);
    }
}

struct array array_to_contiguous(const struct array *array, const char *what) {
    struct array plain = *array;
    if (!array_is_contiguous(array)) {
        array_allocate(&plain, what);
        array_copy(&plain, array, what);
    }
    return plain;
}

struct array array_flatten(const struct array *array, const char *what) {
    struct array flat = array_to_contiguous(array, what);
    flat.rank = 1;
    flat.shape[0] = (int64_t)flat.count;
    array_set_strides(&flat, false);
    return flat;
}
