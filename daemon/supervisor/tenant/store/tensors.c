/* The supervisor's copy of an executor's table of resident tensors. */
#include "daemon/supervisor/tenant/store/tensors.h"

#include "proto/channel/memfd.h"

struct stored_tensor {
    struct buffer_metadata metadata;
    struct tensor_table *table;
    uint64_t size;
    int backing_fd;    /* It is the host copy of a durable tensor, or -1. */
    size_t references; /* Each name has one, and so has each channel that has it open. */
};

static struct stored_tensor *tensor_of(struct buffer_metadata *metadata) {
    return CONTAINER_OF(metadata, struct stored_tensor, metadata);
}

static void tensor_ref(struct stored_tensor *tensor) {
    assert(tensor->references);
    tensor->references++;
}

static void tensor_unref(struct stored_tensor *tensor) {
    assert(tensor->references);
    tensor->references--;
    if (tensor->references)
        return;
    struct tensor_table *table = tensor->table;
    map_remove(&table->by_serial, tensor->metadata.serial);
    if (tensor->metadata.is_durable) {
        table->user->durable_tensors--;
        quota_give(&table->user->quota, HOST_MEMORY, tensor->size);
    }
    close_fd(&tensor->backing_fd);
    free(tensor);
}

static void on_name_removed(struct buffer_metadata *metadata) {
    tensor_unref(tensor_of(metadata));
}

void tensor_table_init(struct tensor_table *table, struct user *user, struct control *control) {
    *table =
        (struct tensor_table){.user = user, .control = control, .names.release = on_name_removed};
}

void tensor_table_clear(struct tensor_table *table) {
    names_clear(&table->names);
    assert(!table->by_serial.count);
    map_release(&table->by_serial);
}

struct buffer_metadata *tensor_table_find(const struct tensor_table *table, uint64_t serial) {
    struct stored_tensor *tensor = map_get(&table->by_serial, serial);
    return tensor ? &tensor->metadata : NULL;
}

/* Makes the tensor durable, with `*fd` as its host copy. */
static chipd_status keep_backing(struct stored_tensor *tensor, int *fd) {
    struct user *user = tensor->table->user;
    uint64_t size = 0;
    if (*fd < 0)
        return FAIL(CHIPD_ERR_NO_MEMORY, "the worker has no descriptor left for a durable tensor");
    TRY(memfd_measure(*fd, &size));
    if (size != backing_bytes(tensor->size))
        return FAIL(CHIPD_ERR_PROTOCOL, "a backing is not of its tensor's size");
    if (user->durable_tensors >= MAX_DURABLE_TENSORS)
        return FAIL(CHIPD_ERR_LIMIT, "a user has at most %d durable tensors", MAX_DURABLE_TENSORS);
    TRY(quota_take(&user->quota, HOST_MEMORY, tensor->size));
    tensor->backing_fd = take_fd(fd);
    tensor->metadata.is_durable = true;
    user->durable_tensors++;
    return CHIPD_OK;
}

static chipd_status open_tensor(struct open_tensors *opened, uint64_t buffer,
                                struct stored_tensor *tensor) {
    if (!opened || map_get(&opened->by_buffer, buffer) ||
        opened->by_buffer.count >= MAX_DEVICE_BUFFERS)
        return FAIL(CHIPD_ERR_LIMIT, "the connection cannot open another tensor");
    TRY(map_put(&opened->by_buffer, buffer, tensor));
    tensor_ref(tensor);
    return CHIPD_OK;
}

static void close_tensor(struct open_tensors *opened, uint64_t buffer) {
    struct stored_tensor *tensor = map_remove(&opened->by_buffer, buffer);
    if (tensor)
        tensor_unref(tensor);
}

static chipd_status create_tensor(struct tensor_table *table, const Chipd__Change *change,
                                  struct open_tensors *opened, int *fd) {
    struct stored_tensor *tensor = malloc(sizeof *tensor);
    if (!tensor || map_put(&table->by_serial, change->serial, tensor)) {
        free(tensor);
        return FAIL_NO_MEMORY();
    }
    *tensor = (struct stored_tensor){.metadata.serial = change->serial,
                                     .table = table,
                                     .size = change->size,
                                     .backing_fd = -1,
                                     .references = 1};
    chipd_status status = change->is_durable ? keep_backing(tensor, fd) : CHIPD_OK;
    if (!status)
        status = open_tensor(opened, change->buffer, tensor);
    tensor_unref(tensor);
    return status;
}

/* The executor answers its client only once it knows whether a durable tensor has been kept. */
static void settle_durable(struct tensor_table *table, uint64_t channel_id, chipd_status status) {
    Chipd__Error error = codec_error(status);
    Chipd__Command command = CHIPD__COMMAND__INIT;
    command.kind = CHIPD__COMMAND__KIND__SETTLE_DURABLE;
    command.channel = channel_id;
    command.error = status ? &error : NULL;
    control_send(table->control, &command, NULL);
}

/* Returns whether a client could have asked for this name. The executor is not trusted. */
static bool is_valid_name(const Chipd__Resident *name) {
    return name && !text_check_resident_name(name->name) && name->n_shape <= CHIPD_MAX_RANK &&
           chipd__resident__get_packed_size(name) < MAX_LISTING_BYTES;
}

/* Gives the name to a tensor, or removes the name if `tensor` is NULL. */
static void set_name(struct tensor_table *table, const Chipd__Resident *name,
                     struct stored_tensor *tensor) {
    if (!tensor) {
        names_remove(&table->names, name->name);
        return;
    }
    tensor_ref(tensor);
    if (names_put(&table->names, name, &tensor->metadata))
        tensor_unref(tensor);
}

void tensor_table_apply(struct tensor_table *table, const Chipd__Change *change,
                        struct open_tensors *opened, int *fd) {
    struct stored_tensor *tensor = map_get(&table->by_serial, change->serial);
    switch (change->kind) {
    case CHIPD__CHANGE__KIND__CREATED:
        if (!tensor && change->serial) {
            chipd_status status = create_tensor(table, change, opened, fd);
            if (change->is_durable)
                settle_durable(table, change->channel, status);
        }
        break;
    case CHIPD__CHANGE__KIND__OPENED:
        if (tensor)
            open_tensor(opened, change->buffer, tensor);
        break;
    case CHIPD__CHANGE__KIND__CLOSED:
        if (opened)
            close_tensor(opened, change->buffer);
        break;
    case CHIPD__CHANGE__KIND__NAMED:
    case CHIPD__CHANGE__KIND__UNNAMED:
        if (is_valid_name(change->name))
            set_name(table, change->name, tensor);
        break;
    default:
        break;
    }
}

void tensor_table_mark_lost(struct tensor_table *table) {
    struct stored_tensor *tensor;
    MAP_EACH(tensor, &table->by_serial) {
        tensor->metadata.is_lost = !tensor->metadata.is_durable;
        if (tensor->metadata.is_lost)
            ranges_add(&tensor->metadata.marks, 0, tensor->size);
    }
}

void tensor_table_send_all(struct tensor_table *table) {
    struct stored_tensor *tensor;
    MAP_EACH(tensor, &table->by_serial) {
        Chipd__Change change = change_of(CHIPD__CHANGE__KIND__CREATED, &tensor->metadata, 0, 0);
        change.size = tensor->size;
        control_send_restore(table->control, change, tensor->backing_fd);
    }
    for (size_t i = 0; i < table->names.count; i++) {
        struct named *named = table->names.sorted[i];
        Chipd__Change change = change_of(CHIPD__CHANGE__KIND__NAMED, named->tensor, 0, 0);
        change.name = &named->description;
        control_send_restore(table->control, change, -1);
    }
}

void open_tensors_send_all(const struct open_tensors *opened, struct control *control,
                           uint64_t channel_id) {
    struct stored_tensor *tensor;
    MAP_EACH(tensor, &opened->by_buffer) {
        uint64_t buffer = MAP_KEY(tensor, &opened->by_buffer);
        control_send_restore(
            control, change_of(CHIPD__CHANGE__KIND__OPENED, &tensor->metadata, channel_id, buffer),
            -1);
    }
}

void open_tensors_close_all(struct open_tensors *opened) {
    struct stored_tensor *tensor;
    MAP_EACH(tensor, &opened->by_buffer)
        tensor_unref(tensor);
    map_release(&opened->by_buffer);
}
