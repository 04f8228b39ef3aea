/* The table is a sorted array, so that a listing can go on from any name. */
#include "daemon/shared/names.h"

#include "core/base/error.h"
#include "proto/codec.h"

#include <string.h>

/* Returns the index of the first entry that sorts after the name. */
static size_t index_after(const struct names *names, const char *name) {
    size_t low = 0;
    size_t high = names->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(names->sorted[middle]->description.name, name) > 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static struct named **slot_of(const struct names *names, const char *name) {
    size_t after = index_after(names, name);
    bool found = after && strcmp(names->sorted[after - 1]->description.name, name) == 0;
    return found ? &names->sorted[after - 1] : NULL;
}

static void named_destroy(struct named *named) {
    arena_release(&named->arena);
    free(named);
}

/* Releases the tensor of an entry that leaves the table, and destroys the entry. */
static void drop(const struct names *names, struct named *named) {
    names->release(named->tensor);
    named_destroy(named);
}

static struct named *named_create(const Chipd__Resident *description,
                                  struct buffer_metadata *tensor) {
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
    own->serial = tensor->serial;
    own->is_durable = tensor->is_durable;
    if (!own->name || !own->record || !own->shape) {
        named_destroy(named);
        return NULL;
    }
    named->tensor = tensor;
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
                       struct buffer_metadata *tensor) {
    struct named **slot = slot_of(names, description->name);
    if (!slot)
        TRY(make_room(names));
    struct named *named = named_create(description, tensor);
    if (!named)
        return FAIL_NO_MEMORY();
    if (slot) {
        drop(names, *slot);
    } else {
        size_t at = index_after(names, description->name);
        slot = &names->sorted[at];
        memmove(slot + 1, slot, (names->count - at) * sizeof(void *));
        names->count++;
    }
    *slot = named;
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
    size_t after = index_after(names, name);
    memmove(&names->sorted[after - 1], &names->sorted[after],
            (names->count - after) * sizeof(void *));
    names->count--;
    drop(names, named);
    return CHIPD_OK;
}

void names_clear(struct names *names) {
    while (names->count) {
        names->count--;
        drop(names, names->sorted[names->count]);
    }
    free(names->sorted);
    *names = (struct names){.release = names->release};
}

static Chipd__Condition condition_of(const struct buffer_metadata *tensor) {
    if (!tensor->marks.count)
        return CHIPD__CONDITION__CONDITION_SOUND;
    return tensor->is_lost ? CHIPD__CONDITION__CONDITION_LOST : CHIPD__CONDITION__CONDITION_MARKED;
}

/* Brings the description's condition up to date, and returns the description. */
static Chipd__Resident *describe(struct named *named) {
    named->description.condition = condition_of(named->tensor);
    return &named->description;
}

/* Lists as many of the entries as fit in a reply. */
static chipd_status list(struct named *const *first, size_t count, struct arena *arena,
                         Chipd__Residents **out) {
    Chipd__Residents listing = CHIPD__RESIDENTS__INIT;
    size_t size = 64; /* this and the 8 below allow for the framing of the messages */
    for (; listing.n_some < count; listing.n_some++) {
        size += 8 + chipd__resident__get_packed_size(describe(first[listing.n_some]));
        if (size > MAX_LISTING_BYTES)
            break;
    }
    listing.more = listing.n_some < count;
    listing.some = arena_array(arena, listing.n_some, sizeof(void *));
    for (size_t i = 0; listing.some && i < listing.n_some; i++)
        listing.some[i] = &first[i]->description;
    *out = listing.some ? arena_copy(arena, &listing, sizeof listing) : NULL;
    return *out ? CHIPD_OK : FAIL_NO_MEMORY();
}

chipd_status names_list_after(const struct names *names, const char *name, struct arena *arena,
                              Chipd__Residents **out) {
    size_t first = index_after(names, name);
    if (!names->sorted)
        return list(NULL, 0, arena, out);
    return list(&names->sorted[first], names->count - first, arena, out);
}

chipd_status names_list_one(struct named *named, struct arena *arena, Chipd__Residents **out) {
    return list(&named, 1, arena, out);
}
