#include "daemon/executor/scheduler/profile_store.h"

#include "core/base/clock.h"

#include <string.h>

/* The store keeps this much besides its newest profile. */
#define MAX_KEPT_PROFILES 256
#define MAX_KEPT_BYTES (256 * MIB)

static const char *const span_names[NAME_OF_FIRST_CHILD] = {
    [NAME_COPY] = "copy",
    [NAME_FILL] = "fill",
    [NAME_READ] = "read",
    [NAME_WRITE] = "write",
    [NAME_GATHER] = "gather",
    [NAME_SCATTER] = "scatter",
    [NAME_LOCATE] = "locate",
    [NAME_UPLOAD] = "upload",
    [NAME_DOWNLOAD] = "download",
    [NAME_ORCHESTRATE] = "orchestrate",
    [NAME_CHECK] = "check",
    [NAME_TRACK] = "track",
    [NAME_DISPATCH] = "dispatch",
    [NAME_WAIT_FOR_WINDOW] = "wait for window",
    [NAME_WAIT_FOR_MEMORY] = "wait for memory",
    [NAME_WAIT_FOR_DATA] = "wait for data",
    [NAME_WAIT_FOR_END] = "wait for end",
};

/* The profile may outlive the program. */
static bool copy_names(struct profile *profile, const struct program *program) {
    profile->name_count = NAME_OF_FIRST_CHILD + program->kernel_count;
    profile->names = arena_array(&profile->arena, profile->name_count, sizeof *profile->names);
    if (!profile->names)
        return false;
    memcpy(profile->names, span_names, sizeof span_names);
    for (size_t i = 0; i < program->kernel_count; i++) {
        const char *name = arena_string(&profile->arena, program_kernel_name(program, i));
        if (!name)
            return false;
        profile->names[NAME_OF_FIRST_CHILD + i] = name;
    }
    return true;
}

static void drop(struct profile *profile) {
    list_remove(&profile->link);
    profile_destroy(profile);
}

static void drop_excess(struct profile_store *store) {
    size_t count = 0, bytes = 0;
    LIST_EACH(kept, &store->profiles, struct profile, link) {
        count++;
        bytes += kept->packed_size + kept->spans.count * sizeof(struct span_record) +
                 kept->edges.count * sizeof(struct edge_record);
        if (count > MAX_KEPT_PROFILES || bytes > MAX_KEPT_BYTES)
            drop(kept);
    }
}

uint64_t profile_store_add(struct profile_store *store, struct profile *profile,
                           const struct program *program) {
    drop_excess(store);
    if (!copy_names(profile, program)) {
        profile_destroy(profile);
        return 0;
    }
    profile->ended = clock_now();
    /* Ids come from the clock, so that no later executor gives the same one. */
    store->latest_id = max_u64(profile->ended, store->latest_id + 1);
    profile->id = store->latest_id;
    list_prepend(&store->profiles, &profile->link);
    return profile->id;
}

struct profile *profile_store_take(struct profile_store *store, uint64_t id) {
    LIST_EACH(profile, &store->profiles, struct profile, link) {
        if (profile->id == id) {
            list_remove(&profile->link);
            return profile;
        }
    }
    return NULL;
}

void profile_store_put_back(struct profile_store *store, struct profile *profile) {
    list_prepend(&store->profiles, &profile->link);
}

void profile_store_clear(struct profile_store *store) {
    LIST_EACH(profile, &store->profiles, struct profile, link)
        drop(profile);
}
