#include "daemon/supervisor/tenant.h"
#include "proto/channel/memfd.h"

struct kept {
    struct buffer_metadata metadata;
    struct tenant *tenant;
    uint64_t size;
    int backing;
    size_t references;
};

static void release(struct buffer_metadata *metadata) {
    struct kept *kept = CONTAINER_OF(metadata, struct kept, metadata);
    if (--kept->references)
        return;
    map_remove(&kept->tenant->inventory.tensors, metadata->serial);
    kept->tenant->user->durable_tensors -= metadata->is_durable;
    quota_give(&kept->tenant->user->quota, HOST_MEMORY, metadata->is_durable ? kept->size : 0);
    close_fd(&kept->backing);
    free(kept);
}

void inventory_init(struct inventory *inventory) {
    *inventory = (struct inventory){.names.release = release};
}

static chipd_status keep_backing(struct kept *kept, int *fd) {
    struct user *user = kept->tenant->user;
    uint64_t size = 0;
    if (*fd < 0)
        return FAIL(CHIPD_ERR_NO_MEMORY, "the worker has no descriptor left for a durable tensor");
    TRY(memfd_measure(*fd, &size));
    if (size != max_u64(kept->size, 1))
        return FAIL(CHIPD_ERR_PROTOCOL, "a backing is not of its tensor's size");
    if (user->durable_tensors >= MAX_DURABLE_TENSORS)
        return FAIL(CHIPD_ERR_LIMIT, "a user has at most %d durable tensors", MAX_DURABLE_TENSORS);
    TRY(quota_take(&user->quota, HOST_MEMORY, kept->size));
    kept->backing = take_fd(fd);
    kept->metadata.is_durable = true;
    user->durable_tensors++;
    return CHIPD_OK;
}

static chipd_status open_on(struct lane *lane, uint64_t id, struct kept *kept) {
    if (!lane || map_get(&lane->opened, id) || lane->opened.count >= MAX_DEVICE_BUFFERS)
        return FAIL(CHIPD_ERR_LIMIT, "the connection cannot open another tensor");
    TRY(map_put(&lane->opened, id, kept));
    kept->references++;
    return CHIPD_OK;
}

static chipd_status create(struct tenant *tenant, struct lane *lane, const Chipd__Change *change,
                           int *fd) {
    struct kept *kept = malloc(sizeof *kept);
    if (!kept || map_put(&tenant->inventory.tensors, change->serial, kept)) {
        free(kept);
        return FAIL_NO_MEMORY();
    }
    *kept = (struct kept){{change->serial}, tenant, change->size, -1, 1};
    chipd_status status = change->is_durable ? keep_backing(kept, fd) : CHIPD_OK;
    if (!status)
        status = open_on(lane, change->buffer, kept);
    release(&kept->metadata);
    return status;
}

static void say_whether_kept(struct tenant *tenant, const Chipd__Change *change,
                             chipd_status status) {
    Chipd__Error error = codec_error(status);
    Chipd__Command order = CHIPD__COMMAND__INIT;
    order.kind = CHIPD__COMMAND__KIND__SETTLE_DURABLE;
    order.channel = change->channel;
    order.error = status ? &error : NULL;
    if (change->is_durable)
        tenant_order(tenant, &order, NULL);
}

/* No more than a client could have asked for. */
static bool is_sound(const Chipd__Resident *name) {
    return name && !text_check_resident_name(name->name) && name->n_shape <= CHIPD_MAX_RANK &&
           chipd__resident__get_packed_size(name) < MAX_LISTING_BYTES;
}

struct buffer_metadata *inventory_find(struct tenant *tenant, uint64_t serial, struct lane *lane,
                                       uint64_t buffer) {
    if (serial)
        return map_get(&tenant->inventory.tensors, serial);
    return lane ? lane_find_shared(lane, buffer) : NULL;
}

void inventory_apply(struct tenant *tenant, const Chipd__Change *change, int *fd) {
    struct names *names = &tenant->inventory.names;
    struct lane *lane = map_get(&tenant->lanes, change->channel);
    struct kept *kept = map_get(&tenant->inventory.tensors, change->serial);
    struct buffer_metadata *metadata;
    switch (change->kind) {
    case CHIPD__CHANGE__KIND__CREATED:
        if (!kept && change->serial)
            say_whether_kept(tenant, change, create(tenant, lane, change, fd));
        break;
    case CHIPD__CHANGE__KIND__OPENED:
        if (kept)
            open_on(lane, change->buffer, kept);
        break;
    case CHIPD__CHANGE__KIND__CLOSED:
        if (lane && (metadata = map_remove(&lane->opened, change->buffer)))
            release(metadata);
        break;
    case CHIPD__CHANGE__KIND__NAMED:
    case CHIPD__CHANGE__KIND__UNNAMED:
        if (!is_sound(change->name))
            break;
        if (!kept)
            names_remove(names, change->name->name);
        else if (kept->references++, names_put(names, change->name, &kept->metadata))
            release(&kept->metadata);
        break;
    case CHIPD__CHANGE__KIND__MARKED:
        if ((metadata = inventory_find(tenant, change->serial, lane, change->buffer)))
            metadata_read_marks(metadata, change);
        break;
    default:
        break;
    }
}

void inventory_note_loss(struct tenant *tenant) {
    struct kept *kept;
    MAP_EACH(kept, &tenant->inventory.tensors) {
        kept->metadata.is_lost = !kept->metadata.is_durable;
        ranges_add(&kept->metadata.marks, 0, kept->metadata.is_lost ? kept->size : 0);
    }
}

void inventory_close_lane(struct lane *lane) {
    struct kept *kept;
    MAP_EACH(kept, &lane->opened)
        release(&kept->metadata);
    map_release(&lane->opened);
}

void inventory_clear(struct tenant *tenant) {
    struct lane *lane;
    MAP_EACH(lane, &tenant->lanes)
        inventory_close_lane(lane);
    names_clear(&tenant->inventory.names);
    map_release(&tenant->inventory.tensors);
}

void inventory_resend(struct tenant *tenant) {
    struct kept *kept;
    MAP_EACH(kept, &tenant->inventory.tensors) {
        Chipd__Change change = change_of(CHIPD__CHANGE__KIND__CREATED, &kept->metadata, 0, 0);
        change.size = kept->size;
        tenant_restore(tenant, change, kept->backing);
    }
    for (size_t i = 0; i < tenant->inventory.names.count; i++) {
        struct named *named = tenant->inventory.names.sorted[i];
        Chipd__Change change = change_of(CHIPD__CHANGE__KIND__NAMED, named->tensor, 0, 0);
        change.name = &named->description;
        tenant_restore(tenant, change, -1);
    }
    struct lane *lane;
    MAP_EACH(lane, &tenant->lanes)
        MAP_EACH(kept, &lane->opened)
            tenant_restore(tenant,
                           change_of(CHIPD__CHANGE__KIND__OPENED, &kept->metadata, lane->id,
                                     MAP_KEY(kept, &lane->opened)),
                           -1);
}
