#include "daemon/executor/memory/buffer.h"

#include <sys/mman.h>

#define TO(state) (1U << (state))

/* For each state, the states that may follow it. */
static const unsigned next_states[] = {
    [BUFFER_ABSENT] =
        TO(BUFFER_PINNING) | TO(BUFFER_RESTORING) | TO(BUFFER_READY) | TO(BUFFER_SPARE),
    [BUFFER_PINNING] = TO(BUFFER_READY),
    [BUFFER_RESTORING] = TO(BUFFER_READY) | TO(BUFFER_ABSENT),
    [BUFFER_READY] = TO(BUFFER_PINNING) | TO(BUFFER_RETIRED) | TO(BUFFER_SPARE),
    [BUFFER_RETIRED] = TO(BUFFER_SPARE),
    [BUFFER_SPARE] = TO(BUFFER_ABSENT),
};

void buffer_set_state(struct buffer *buffer, enum buffer_state state) {
    assert(next_states[buffer->state] & TO(state));
    buffer->state = state;
}

chipd_status buffer_create(struct buffer_table *table, enum buffer_kind kind, uint64_t size,
                           struct buffer **out) {
    struct buffer *buffer = LIST_POP(&table->spares, struct buffer, link);
    if (!buffer)
        buffer = malloc(sizeof *buffer);
    if (!buffer)
        return FAIL_NO_MEMORY();
    *buffer = (struct buffer){.table = table,
                              .kind = kind,
                              .state = BUFFER_SPARE,
                              .references = 1,
                              .metadata.is_durable = kind == BUFFER_DURABLE,
                              .size = size};
    access_set_init(&buffer->accesses);
    buffer_set_state(buffer, BUFFER_ABSENT);
    *out = buffer;
    return CHIPD_OK;
}

chipd_status buffer_allocate(struct buffer *buffer) {
    assert(!buffer->block && !buffer->host);
    struct device_context *context = buffer->table->context;
    TRY(pool_take(&context->device_pool, buffer->size, NULL, &buffer->block));
    buffer->memory = buffer->block->memory;
    buffer->table->on_device++;
    if (buffer->kind == BUFFER_TEMPORARY)
        context->journal->temporary_buffers++;
    return CHIPD_OK;
}

static void destroy(struct buffer *buffer) {
    assert(!buffer->references && access_set_is_empty(&buffer->accesses));
    struct buffer_table *table = buffer->table;
    struct device_context *context = table->context;
    if (buffer->block) {
        pool_give(&context->device_pool, buffer->block, NULL);
        table->on_device--;
        if (buffer->kind == BUFFER_TEMPORARY)
            context->journal->temporary_buffers--;
    }
    if (buffer->address != ADDRESS_PRIVATE)
        table->with_address--;
    context->device->ops->memory_destroy(context->device, buffer->pinned);
    if (buffer->host)
        munmap(buffer->host, buffer->size);
    if (buffer->backing)
        munmap(buffer->backing, backing_bytes(buffer->size));
    error_clear(&buffer->error);
    buffer_set_state(buffer, BUFFER_SPARE);
    list_prepend(&table->spares, &buffer->link);
}

struct buffer *buffer_ref(struct buffer *buffer) {
    assert(buffer->references);
    buffer->references++;
    return buffer;
}

void buffer_unref(struct buffer *buffer) {
    if (!buffer)
        return;
    assert(buffer->references);
    buffer->references--;
    if (buffer->references)
        return;
    if (buffer->address == ADDRESS_PRIVATE) {
        destroy(buffer);
        return;
    }
    /* A kernel may reach it by its address, without naming it. So its memory is kept until every
     * request so far has been answered. */
    buffer_set_state(buffer, BUFFER_RETIRED);
    list_append(&buffer->table->retired, &buffer->link);
}

void buffer_request_address(struct buffer *buffer) {
    if (buffer->address != ADDRESS_PRIVATE)
        return;
    buffer->address = ADDRESS_REQUESTED;
    buffer->table->with_address++;
}

chipd_status buffer_will_read(struct buffer *buffer, struct queue *queue, uint64_t offset,
                              uint64_t size) {
    if (offset + size <= buffer->settled)
        return CHIPD_OK;
    TRY(queue_zero(queue, buffer->memory, buffer->settled, offset + size - buffer->settled));
    buffer->settled = offset + size;
    return CHIPD_OK;
}

chipd_status buffer_will_overwrite(struct buffer *buffer, struct queue *queue, uint64_t offset,
                                   uint64_t size) {
    TRY(buffer_will_read(buffer, queue, 0, offset));
    buffer->settled = max_u64(buffer->settled, offset + size);
    return CHIPD_OK;
}

/* ---- The table ---- */

void buffer_table_init(struct buffer_table *table, struct device_context *context,
                       struct thread_pool *loaders) {
    *table = (struct buffer_table){.context = context, .loaders = loaders};
    access_set_init(&table->addressed);
    list_init(&table->retired);
    list_init(&table->spares);
}

void buffer_table_free_retired(struct buffer_table *table, uint64_t latest, uint64_t oldest) {
    /* Those that were retired since the last call are at the end, and have no number yet. */
    for (struct list *at = table->retired.prev; at != &table->retired; at = at->prev) {
        struct buffer *buffer = CONTAINER_OF(at, struct buffer, link);
        if (buffer->retired_at)
            break;
        buffer->retired_at = latest;
    }
    LIST_EACH(buffer, &table->retired, struct buffer, link) {
        if (oldest <= buffer->retired_at)
            return;
        list_remove(&buffer->link);
        destroy(buffer);
    }
}

void buffer_table_trim(struct buffer_table *table) {
    LIST_EACH(spare, &table->spares, struct buffer, link)
        free(spare);
    list_init(&table->spares);
}
