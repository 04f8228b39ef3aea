/* Putting a run's tensors where kernels can use them, and bringing the results back. */
#include "core/callable/callable.h"
#include "daemon/executor/scheduler/input_check.h"
#include "daemon/executor/staging/run.h"

#include <string.h>

/* Up to here, uploading zeros with the inputs is cheaper than a command that clears them. */
#define UPLOADED_ZEROS_BYTES (32 * KIB)

#define NOT_IN_SLAB SLAB_PARTS

static bool starts_as_zeros(const struct run *run, size_t i) {
    return run->arguments[i].tag == CHIPD_OUT && !run->placed[i].no_zero;
}

static enum slab_part part_of(const struct run *run, size_t i) {
    const struct argument *argument = &run->arguments[i];
    if (!argument->bytes || run->placed[i].buffer || argument->same_as)
        return NOT_IN_SLAB;
    if (argument->tag == CHIPD_IN)
        return run->placed[i].refuses_writes ? SLAB_CHECKED : SLAB_IN;
    if (argument->tag == CHIPD_INOUT)
        return SLAB_INOUT;
    return starts_as_zeros(run, i) ? SLAB_ZEROED : SLAB_UNDEFINED;
}

static uint64_t lay_out_slab(struct run *run) {
    uint64_t end = 0;
    for (enum slab_part part = SLAB_IN; part < SLAB_PARTS; part++) {
        for (size_t i = 0; i < run->count; i++) {
            if (part_of(run, i) != part)
                continue;
            run->placed[i].on_device.offset = end;
            end += align_up(run->arguments[i].bytes, run->context->device->alignment);
        }
        if (part == SLAB_ZEROED && run->digests) {
            run->flags = (struct device_argument){.offset = end, .size = run->count};
            end += align_up(run->count, run->context->device->alignment);
        }
        run->slab_ends[part] = end;
    }
    return end;
}

/* Copies the inputs in, and notes where the reply will find the outputs. */
static chipd_status fill_slab(struct run *run, struct device_memory *memory, uint64_t start) {
    struct op *op = run->op;
    const uint8_t *payload = op->frame.payload;
    for (size_t i = 0; i < run->count; i++) {
        if (part_of(run, i) == NOT_IN_SLAB)
            continue;
        const struct argument *argument = &run->arguments[i];
        struct device_argument *on_device = &run->placed[i].on_device;
        on_device->memory = memory;
        on_device->size = argument->bytes;
        uint8_t *host = op->slab->host + on_device->offset;
        on_device->offset += start;
        if (run->placed[i].refuses_writes)
            TRY(op_add_input_check(op, (struct input_check){argument->writable_through->name, host,
                                                            payload, argument->bytes}));
        if (is_read(argument->tag)) {
            memcpy(host, payload, argument->bytes);
            payload += argument->bytes;
        }
        if (is_written(argument->tag))
            op->reply.spans[op->reply.span_count++] = (struct span){host, argument->bytes};
    }
    run->host_flags = op->slab->host + run->flags.offset;
    run->flags.memory = memory;
    run->flags.offset += start;
    return CHIPD_OK;
}

/* The pinned slab, or NULL if the kernel is to get a copy. */
static struct device_memory *try_zero_copy(struct run *run, uint64_t size, uint64_t *start) {
    struct op *op = run->op;
    if (!run->context->device->reaches_pinned || op->entry->is_composite ||
        size > MAX_ZERO_COPY_BYTES || op->queue->own->kind != QUEUE_PLAIN)
        return NULL;
    op->zero_copy_key =
        zero_copy_key(hash_key(op->program->hash), &run->launch, run->arguments, run->count);
    op->is_zero_copy = zero_copy_choose(&op->scheduler->probes, op->zero_copy_key);
    return op->is_zero_copy ? pool_find_pinned(&run->context->pinned_pool, op->slab, start) : NULL;
}

static chipd_status upload_slab(struct run *run) {
    struct device_context *context = run->context;
    struct device *device = context->device;
    struct op *op = run->op;
    struct queue *queue = op->queue;
    uint64_t size = lay_out_slab(run);
    if (!size)
        return CHIPD_OK;
    op->reply.spans = arena_alloc(&op->arena, run->count * sizeof *op->reply.spans);
    if (!op->reply.spans)
        return FAIL_NO_MEMORY();
    TRY(pool_take(&context->pinned_pool, size, NULL, &op->slab));
    uint64_t start = 0;
    struct device_memory *memory =
        device->uses_host_memory ? op->slab->memory : try_zero_copy(run, size, &start);
    if (!memory) {
        TRY(pool_take(&context->device_pool, size, queue, &run->device_slab));
        memory = run->device_slab->memory;
        start = 0;
    }
    TRY(fill_slab(run, memory, start));

    uint64_t filled = run->slab_ends[SLAB_INOUT], zeros = run->slab_ends[SLAB_ZEROED] - filled;
    if (!run->device_slab || zeros <= UPLOADED_ZEROS_BYTES) {
        memset(op->slab->host + filled, 0, zeros);
        filled += zeros;
    } else {
        TRY(queue_zero(queue, memory, filled, zeros));
    }
    if (!run->device_slab)
        return CHIPD_OK;
    run->downloads += size > run->slab_ends[SLAB_IN];
    journal_count(&context->journal->bytes_uploaded, filled);
    run->bytes_moved += filled;
    return filled ? queue->ops->write(queue->own, memory, 0, op->slab->host, filled, NULL)
                  : CHIPD_OK;
}

static uint64_t offset_of(const struct placed *placed) {
    return (uint64_t)(placed->view.data - VIEW_ORIGIN);
}

/* An input must keep its old values, as it does in the payload, if the kernel could write it or if
 * the run writes the same memory. A temporary buffer is a copy already. */
static bool usable_in_place(const struct run *run, size_t i) {
    const struct placed *placed = &run->placed[i];
    if (!placed->plain || !placed->buffer->memory ||
        offset_of(placed) % run->context->device->alignment)
        return false;
    if (run->arguments[i].writable_through && !buffer_stands_in(placed->buffer))
        return false;
    for (size_t j = 0; j < run->count && !is_written(run->arguments[i].tag); j++)
        if (is_written(run->arguments[j].tag) && placed_overlap(placed, &run->placed[j]))
            return false;
    return true;
}

uint64_t staging_plan(struct run *run) {
    uint64_t bytes = 0, largest = run->context->device->info->max_buffer_bytes;
    for (size_t i = 0; i < run->count; i++) {
        if (!run->placed[i].buffer || !run->arguments[i].bytes)
            continue;
        run->placed[i].is_in_place = usable_in_place(run, i);
        bytes += run->placed[i].is_in_place ? 0 : min_u64(run->arguments[i].bytes, largest);
    }
    return bytes;
}

static struct side stand_in_of(const struct run *run, size_t i) {
    return side_in_block(run->placed[i].stand_in, run->arguments[i].type, &run->placed[i].view);
}

static chipd_status stage_from_buffer(struct run *run, size_t i) {
    const struct argument *argument = &run->arguments[i];
    struct placed *placed = &run->placed[i];
    struct queue *queue = run->op->queue;
    uint64_t size = argument->bytes;
    struct side from = side_of(placed);
    if (is_read(argument->tag))
        TRY(side_check_readable(&from));
    if (placed->is_in_place) {
        placed->on_device =
            (struct device_argument){placed->buffer->memory, offset_of(placed), size};
        return is_read(argument->tag)
                   ? buffer_will_read(placed->buffer, queue, offset_of(placed), size)
                   : CHIPD_OK;
    }
    chipd_status status = pool_take(&run->context->device_pool, size, queue, &placed->stand_in);
    if (status && argument->writable_through)
        error_set("%s; the kernel gets a copy of this input unless '%s' is const or declared in",
                  chipd_error(), argument->writable_through->name);
    TRY(status);
    placed->on_device = (struct device_argument){placed->stand_in->memory, 0, size};
    run->downloads += is_written(argument->tag);
    struct side to = stand_in_of(run, i);
    run->bytes_moved += is_read(argument->tag) ? size : 0;
    return is_read(argument->tag) ? transfer(queue, &to, &from, NULL) : CHIPD_OK;
}

chipd_status staging_will_write(struct run *run, struct placed *placed) {
    if (!placed->is_in_place || placed->is_being_written)
        return CHIPD_OK;
    placed->is_being_written = true;
    uint64_t start = placed->on_device.offset;
    return op_begin_writing(
        run->op, (struct write){placed->buffer, start, start + placed->on_device.size, true});
}

static chipd_status prepare_output(struct run *run, size_t i) {
    struct queue *queue = run->op->queue;
    struct placed *placed = &run->placed[i];
    const struct device_argument *on_device = &placed->on_device;
    /* What the kernel leaves of a new resident tensor stays zeros, as its durable copy has it. */
    bool may_show_through = placed->no_zero && !buffer_stands_in(placed->buffer);
    if (!placed->stand_in)
        TRY((may_show_through ? buffer_will_read : buffer_will_overwrite)(
            placed->buffer, queue, on_device->offset, on_device->size));
    if (!starts_as_zeros(run, i))
        return CHIPD_OK;
    TRY(staging_will_write(run, placed));
    return queue_zero(queue, on_device->memory, on_device->offset, on_device->size);
}

static bool has_digest(const struct placed *placed) {
    return placed->refuses_writes && placed->buffer;
}

static chipd_status take_digest(struct run *run, size_t i) {
    static const uint8_t unchanged = 0;
    struct placed *placed = &run->placed[i];
    placed->digest =
        (struct digest){run->op->program->cache->builtins.digest, placed->on_device, run->flags};
    run->downloads++;
    TRY(op_add_input_check(run->op, (struct input_check){run->arguments[i].writable_through->name,
                                                         run->host_flags + i, &unchanged,
                                                         sizeof unchanged}));
    return digest_take(&placed->digest, run->op->queue);
}

static chipd_status upload(struct run *run) {
    TRY(upload_slab(run));
    for (size_t i = 0; i < run->count; i++)
        if (run->placed[i].buffer && run->arguments[i].bytes)
            TRY_IN(stage_from_buffer(run, i), "argument %s",
                   ARGUMENT_LABEL(run->arguments[i].name, i));
    for (size_t i = 0; run->digests && i < run->count; i++)
        if (has_digest(&run->placed[i]))
            TRY(take_digest(run, i));
    /* Only now, when every input has been read. */
    for (size_t i = 0; i < run->count; i++)
        if (run->placed[i].buffer && run->arguments[i].bytes && run->arguments[i].tag == CHIPD_OUT)
            TRY(prepare_output(run, i));
    for (size_t i = 0; i < run->count; i++)
        if (run->arguments[i].same_as)
            run->placed[i].on_device = run->placed[run->arguments[i].same_as - 1].on_device;
    return CHIPD_OK;
}

static void note_transfers(struct run *run, enum span_name name) {
    profile_note(run->op->profile, 0, name, NO_TASK, run->bytes_moved);
    run->bytes_moved = 0;
}

chipd_status staging_begin(struct run *run) {
    run->op->has_commands = true;
    profile_open_track(run->op->profile, 0, run->op->queue);
    chipd_status status = upload(run);
    note_transfers(run, NAME_UPLOAD);
    return status;
}

static struct fence **next_download(struct run *run) {
    return --run->downloads ? NULL : op_fence(run->op);
}

static chipd_status download_stand_in(struct run *run, size_t i) {
    struct side to = side_of(&run->placed[i]), from = stand_in_of(run, i);
    to.writer = run->op;
    run->bytes_moved += run->arguments[i].bytes;
    return transfer(run->op->queue, &to, &from, next_download(run));
}

static chipd_status download(struct run *run) {
    for (size_t i = 0; run->digests && i < run->count; i++)
        if (has_digest(&run->placed[i]))
            TRY(digest_compare(&run->placed[i].digest, run->op->queue, i, next_download(run)));
    for (size_t i = 0; i < run->count; i++)
        if (run->placed[i].stand_in && is_written(run->arguments[i].tag))
            TRY(download_stand_in(run, i));
    uint64_t start = run->slab_ends[SLAB_IN], size = run->slab_ends[SLAB_UNDEFINED] - start;
    if (!run->device_slab || !size)
        return CHIPD_OK;
    struct queue *queue = run->op->queue;
    run->bytes_moved += size;
    journal_count(&run->context->journal->bytes_downloaded, size);
    return queue->ops->read(queue->own, run->op->slab->host + start, run->device_slab->memory,
                            start, size, next_download(run));
}

chipd_status staging_finish(struct run *run, chipd_status status) {
    if (!status)
        status = download(run);
    note_transfers(run, NAME_DOWNLOAD);
    struct pool *pool = &run->context->device_pool;
    pool_give(pool, run->device_slab, run->op->queue);
    for (size_t i = 0; i < run->count; i++) {
        pool_give(pool, run->placed[i].stand_in, run->op->queue);
        pool_give(pool, run->placed[i].digest.sums, run->op->queue);
    }
    return status;
}
