/* Moving an array part by part in C order, so that no more than one part is held besides it. */
#include "client/taskctl/values/chunks.h"

#include "client/taskctl/base/files.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/progress.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

#include <string.h>

#define PART_BYTES ((size_t)32 << 20)

struct walk {
    const struct array *from;
    size_t most, done; /* elements */
    const char *verb;
    int64_t index[CHIPD_MAX_RANK], shape[CHIPD_MAX_RANK]; /* of the part */
    size_t count;
};

/* Room for one part, of a stream and of a cast. */
static uint8_t *room(int which) {
    static uint8_t *rooms[2];
    return rooms[which] ? rooms[which] : (rooms[which] = allocate(PART_BYTES));
}

static struct walk walk_over(const struct array *from, struct element_type to, const char *verb) {
    size_t element =
        type_bytes(to) > type_bytes(from->type) ? type_bytes(to) : type_bytes(from->type);
    return (struct walk){from, PART_BYTES / element, .verb = verb};
}

/* A part is as many whole steps of one axis as fit. */
static bool walk_on(struct walk *walk) {
    const struct array *from = walk->from;
    walk->done += walk->count;
    progress_show(walk->verb, walk->done * type_bytes(from->type),
                  from->count * type_bytes(from->type));
    if (walk->done == from->count)
        return false;
    walk->count = 1;
    bool growing = true;
    for (size_t axis = from->rank, rest = walk->done; axis--; rest /= (size_t)from->shape[axis]) {
        walk->index[axis] = (int64_t)(rest % (size_t)from->shape[axis]);
        size_t left = (size_t)(from->shape[axis] - walk->index[axis]),
               fit = walk->most / walk->count;
        walk->shape[axis] = growing ? (int64_t)(left < fit ? left : fit) : 1;
        walk->count *= (size_t)walk->shape[axis];
        growing &= walk->shape[axis] == from->shape[axis];
    }
    return true;
}

static struct array part_of(const struct walk *walk, const struct array *whole) {
    struct array part = *whole;
    memcpy(part.shape, walk->shape, sizeof part.shape);
    part.count = walk->count;
    if (whole->stream) {
        part.stream = NULL;
        part.data = room(0);
        whole->stream->read(whole->stream, part.data, part.count * type_bytes(part.type));
        return part;
    }
    for (uint32_t axis = 0; axis < whole->rank; axis++)
        array_shift(&part, walk->index[axis] * whole->strides[axis]);
    return part;
}

static void let_go(const struct array *part) {
    if (array_is_contiguous(part))
        file_drop_pages(part->data, part->count * type_bytes(part->type));
}

static void copy_whole(const struct array *to, const struct array *from, const char *what) {
    chipd_tensor destination = array_as_tensor(to), source = array_as_tensor(from);
    check_in(what, chipd_copy(&destination, &source));
}

void array_copy(const struct array *to, const struct array *from, const char *what) {
    /* Two resident ones may overlap. What differs in shape is for the library to refuse. */
    if ((to->resident && from->resident) || !from->count || !shapes_agree(to, from)) {
        copy_whole(to, from, what);
        return;
    }
    for (struct walk walk = walk_over(from, to->type, "copying"); walk_on(&walk);) {
        struct array to_part = part_of(&walk, to), from_part = part_of(&walk, from);
        copy_whole(&to_part, &from_part, what);
        let_go(&from_part);
    }
}

struct array array_load(struct array array, const char *what) {
    if (!array.stream)
        return array;
    size_t size = array_measure(&array, what);
    array.data = allocate(size);
    for (size_t done = 0, part; done < size; done += part) {
        part = size - done < PART_BYTES ? size - done : PART_BYTES;
        array.stream->read(array.stream, array.data + done, part);
        progress_show("reading", done + part, size);
    }
    array.stream = NULL;
    return array;
}

void array_emit(const struct array *array, struct element_type type, const char *what,
                void (*write)(void *sink, const void *bytes, size_t size), void *sink) {
    for (struct walk walk = walk_over(array, type, "writing"); walk_on(&walk);) {
        struct array part = part_of(&walk, array), dense = part;
        size_t size = part.count * type_bytes(type);
        if (!array_is_contiguous(&part) || !types_agree(type, part.type)) {
            dense = (struct array){type, part.rank, .count = part.count, .data = room(1)};
            memcpy(dense.shape, part.shape, sizeof dense.shape);
            array_set_strides(&dense, false);
            /* A cast leaves padding as it is. */
            if (type.record)
                memset(dense.data, 0, size);
            copy_whole(&dense, &part, what);
        }
        write(sink, dense.data, size);
        let_go(&part);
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
