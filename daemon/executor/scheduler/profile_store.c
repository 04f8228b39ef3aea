/* The profiles that a session's client may still fetch, and the request that does. */
#include "core/callable.h"
#include "core/clock.h"
#include "daemon/executor/requests/requests.h"

/* Besides the newest. */
#define MAX_KEPT_PROFILES 256
#define MAX_KEPT_BYTES (256 * MIB)

static const char *const own_names[NAME_OF_FIRST_CHILD] = {
    "copy",          "fill",        "read",     "write",           "gather",
    "scatter",       "locate",      "upload",   "download",        "orchestrate",
    "check",         "track",       "dispatch", "wait for window", "wait for memory",
    "wait for data", "wait for end"};

static bool copy_names(struct profile *profile, const struct program *program) {
    profile->name_count = NAME_OF_FIRST_CHILD + program->kernel_count;
    profile->names = arena_array(&profile->arena, profile->name_count, sizeof *profile->names);
    for (size_t i = 0; profile->names && i < profile->name_count; i++) {
        profile->names[i] =
            i < NAME_OF_FIRST_CHILD
                ? own_names[i]
                : arena_string(&profile->arena,
                               callable_is_composite(program->callable)
                                   ? program->callable->info.children[i - NAME_OF_FIRST_CHILD].name
                                   : program->kernels[0]->compiled->entry);
        if (!profile->names[i])
            return false;
    }
    return profile->names;
}

static void drop(struct profile *profile) {
    list_remove(&profile->link);
    profile_destroy(profile);
}

uint64_t session_keep_profile(struct session *session, struct profile *profile,
                              const struct program *program) {
    size_t count = 0, bytes = 0;
    LIST_EACH(kept, &session->profiles, struct profile, link) {
        bytes += kept->packed_size + kept->spans.count * sizeof(struct span_record) +
                 kept->edges.count * sizeof(struct edge_record);
        if (++count > MAX_KEPT_PROFILES || bytes > MAX_KEPT_BYTES)
            drop(kept);
    }
    if (!copy_names(profile, program)) {
        profile_destroy(profile);
        return 0;
    }
    profile->ended = clock_now();
    list_prepend(&session->profiles, &profile->link);
    /* By the clock, so that no later executor gives the same one. */
    return profile->id = session->last_profile_id =
               max_u64(profile->ended, session->last_profile_id + 1);
}

void session_drop_profiles(struct session *session) {
    LIST_EACH(profile, &session->profiles, struct profile, link)
        drop(profile);
}

/* Packing a large one takes a while, so it is an errand, which has the profile to itself. */
struct fetch {
    struct errand errand;
    struct op *op;
    struct profile *profile;
};

static void pack_on_thread(struct errand *errand) {
    struct fetch *self = CONTAINER_OF(errand, struct fetch, errand);
    if (!self->profile->packed)
        error_save(&self->op->error, profile_pack(self->profile));
}

static void finish(struct errand *errand) {
    struct fetch *self = CONTAINER_OF(errand, struct fetch, errand);
    struct op *op = self->op;
    struct profile *profile = self->profile;
    uint64_t offset = min_u64(op->request->fetch_profile->offset, profile->packed_size);
    uint64_t size = op->error.code ? 0 : min_u64(profile->packed_size - offset, MAX_PAYLOAD_BYTES);
    if (size == MAX_PAYLOAD_BYTES)
        list_prepend(&op->session->profiles, &profile->link);
    op_end(op, size ? op_reply_with(op, profile->packed + offset, size) : CHIPD_OK);
    if (size < MAX_PAYLOAD_BYTES)
        profile_destroy(profile);
}

static chipd_status begin(struct op *op) {
    uint64_t id = op->request->fetch_profile->id;
    LIST_EACH(profile, &op->session->profiles, struct profile, link) {
        if (profile->id != id)
            continue;
        struct fetch *self = arena_copy(
            &op->arena, &(struct fetch){{.work = pack_on_thread, .done = finish}, op, profile},
            sizeof *self);
        if (!self)
            return FAIL_NO_MEMORY();
        list_remove(&profile->link);
        threads_start(&op->session->executor->loaders, &self->errand);
        return CHIPD_OK;
    }
    return FAIL(CHIPD_ERR_NOT_FOUND,
                "the worker does not have that profile: it has been fetched, or has made room for "
                "later ones");
}

bool fetch_profile_start(struct op *op) {
    chipd_status status = begin(op);
    return !status || op_end_unless_pending(op, status);
}
