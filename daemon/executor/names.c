#include "daemon/executor/names.h"

#include "daemon/executor/buffer.h"

#include <string.h>

size_t names_after(const struct names *names, const char *name) {
    size_t low = 0;
    for (size_t high = names->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(names->sorted[middle]->description.name, name) > 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static struct named **slot_of(const struct names *names, const char *name) {
    size_t after = names_after(names, name);
    bool found = after && strcmp(names->sorted[after - 1]->description.name, name) == 0;
    return found ? &names->sorted[after - 1] : NULL;
}

static void destroy(struct named *named) {
    buffer_release(named->buffer);
    arena_release(&named->arena);
    free(named);
}

static struct named *create(const Chipd__Resident *description, struct buffer *buffer) {
    struct named *named = calloc(1, sizeof *named);
    if (!named)
        return NULL;
    Chipd__Resident *own = &named->description;
    *own = (Chipd__Resident)CHIPD__RESIDENT__INIT;
    own->name = arena_string(&named->arena, description->name);
    own->dtype = description->dtype;
    own->record = arena_string(&named->arena, description->record);
    own->n_shape = description->n_shape;
    own->shape = arena_copy(&named->arena, description->shape, own->n_shape * sizeof *own->shape);
    own->serial = buffer->serial;
    if (!own->name || !own->record || !own->shape) {
        destroy(named);
        return NULL;
    }
    named->buffer = buffer;
    buffer->references++;
    return named;
}

static chipd_status make_room(struct names *names) {
    if (names->count == MAX_NAMES)
        return FAIL(CHIPD_ERR_LIMIT, "there are %d named tensors, which is the limit", MAX_NAMES);
    if (names->count < names->capacity)
        return CHIPD_OK;
    size_t capacity = max_u64(16, 2 * names->capacity);
    struct named **larger = realloc(names->sorted, capacity * sizeof(void *));
    if (!larger)
        return FAIL_NO_MEMORY();
    names->sorted = larger;
    names->capacity = capacity;
    return CHIPD_OK;
}

chipd_status names_put(struct names *names, const Chipd__Resident *description,
                       struct buffer *buffer, struct named **out) {
    struct named **slot = slot_of(names, description->name);
    if (!slot)
        TRY(make_room(names));
    *out = create(description, buffer);
    if (!*out)
        return FAIL_NO_MEMORY();
    if (slot) {
        destroy(*slot);
    } else {
        size_t at = names_after(names, description->name);
        slot = &names->sorted[at];
        memmove(slot + 1, slot, (names->count++ - at) * sizeof(void *));
    }
    *slot = *out;
    return CHIPD_OK;
}

chipd_status names_find(const struct names *names, const char *name, struct named **out) {
    struct named **slot = slot_of(names, name);
    if (!slot)
        return FAIL(CHIPD_ERR_NOT_FOUND, "there is no resident tensor @%.*s", CHIPD_MAX_NAME, name);
    *out = *slot;
    return CHIPD_OK;
}

chipd_status names_remove(struct names *names, const char *name) {
    struct named *named = NULL;
    TRY(names_find(names, name, &named));
    size_t after = names_after(names, name);
    memmove(&names->sorted[after - 1], &names->sorted[after],
            (names->count-- - after) * sizeof(void *));
    destroy(named);
    return CHIPD_OK;
}
