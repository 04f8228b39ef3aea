/* The request for a part of a run's profile. Packing a large profile takes a while, so a loader
 * thread does it. The profile is out of its store meanwhile. */
#include "daemon/executor/device/profile_pack.h"
#include "daemon/executor/requests/handlers.h"
#include "daemon/executor/scheduler/completion.h"

struct fetch {
    struct work_item work;
    struct op *op;
    struct profile *profile;
};

static chipd_status pack_on_thread(struct work_item *item) {
    struct fetch *fetch = CONTAINER_OF(item, struct fetch, work);
    if (fetch->profile->packed)
        return CHIPD_OK;
    return error_save(&fetch->op->reply.error, profile_pack(fetch->profile));
}

static void finish_fetch(struct work_item *item) {
    struct fetch *fetch = CONTAINER_OF(item, struct fetch, work);
    struct op *op = fetch->op;
    struct profile *profile = fetch->profile;
    uint64_t offset = min_u64(op->request->fetch_profile->offset, profile->packed_size);
    uint64_t size = item->outcome ? 0 : min_u64(profile->packed_size - offset, MAX_PAYLOAD_BYTES);
    bool is_last_part = size < MAX_PAYLOAD_BYTES;
    if (!is_last_part)
        profile_store_put_back(&op->session->profiles, profile);
    op_complete(op, size ? op_reply_with(op, profile->packed + offset, size) : CHIPD_OK);
    if (is_last_part)
        profile_destroy(profile);
}

chipd_status handle_fetch_profile(struct services *services, struct op *op) {
    struct fetch *fetch = arena_alloc(&op->arena, sizeof *fetch);
    if (!fetch)
        return FAIL_NO_MEMORY();
    *fetch = (struct fetch){
        .work = {.work = pack_on_thread, .done = finish_fetch},
        .op = op,
        .profile = profile_store_take(&op->session->profiles, op->request->fetch_profile->id)};
    if (!fetch->profile)
        return FAIL(
            CHIPD_ERR_NOT_FOUND,
            "the worker does not have that profile: it has been fetched, or has made room for "
            "later ones");
    op_set_state(op, OP_ON_THREAD);
    thread_pool_start(services->loaders, &fetch->work);
    return CHIPD_OK;
}
