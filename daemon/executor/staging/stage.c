#include "daemon/executor/staging/stage.h"

#include "core/callable/callable.h"
#include "daemon/executor/scheduler/input_check.h"
#include "daemon/executor/staging/transfer.h"

#include <string.h>

/* Up to this size, uploading zeros with the inputs is cheaper than a command that clears them. */
#define UPLOADED_ZEROS_BYTES (32 * KIB)

#define NOT_IN_SLAB SLAB_PARTS

static bool starts_as_zeros(const struct run *run, size_t i) {
    return run->arguments[i].tag == CHIPD_OUT && !run->tensors[i].no_zero;
}

static bool is_in_buffer(const struct run *run, size_t i) {
    return run->tensors[i].buffer && run->arguments[i].bytes;
}

/* An input that refuses writes has a flag in the slab, unless its own bytes come back. */
static bool has_flag(const struct run *run, size_t i) {
    return run->tensors[i].refuses_writes &&
           (run->tensors[i].buffer || run->op->entry->is_composite);
}

/* A composite's tasks take their own digests. */
static bool has_digest(const struct run *run, size_t i) {
    return has_flag(run, i) && !run->op->entry->is_composite;
}

/* add_input_check() makes the run fail if the two stretches differ once it has ended. */
static chipd_status add_input_check(const struct run *run, size_t i, const uint8_t *found,
                                    const uint8_t *expected, size_t size) {
    const chipd_signature *signature = run->op->program->signature;
    const struct argument *argument = &run->arguments[i];
    const char *name =
        argument->writable_through ? argument->writable_through->name : argument->name;
    for (size_t at = 0; !name && signature && at < run->count; at++)
        if (run->order[at] == i)
            name = signature->parameters[at].name;
    return op_add_input_check(run->op, (struct input_check){name, i, found, expected, size});
}

static enum slab_part part_of(const struct run *run, size_t i) {
    const struct argument *argument = &run->arguments[i];
    if (!argument->bytes || run->tensors[i].buffer || argument->same_as)
        return NOT_IN_SLAB;
    if (argument->tag == CHIPD_IN)
        return run->tensors[i].refuses_writes && !has_flag(run, i) ? SLAB_CHECKED : SLAB_IN;
    if (argument->tag == CHIPD_INOUT)
        return SLAB_INOUT;
    return starts_as_zeros(run, i) ? SLAB_ZEROED : SLAB_UNDEFINED;
}

chipd_status stage_init(struct stage *stage, const struct run *run) {
    *stage = (struct stage){
        .run = run, .tensors = arena_array(&run->op->arena, run->count, sizeof *stage->tensors)};
    if (!stage->tensors)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < run->count; i++) {
        stage->tensors[i].part = part_of(run, i);
        if (has_flag(run, i))
            stage->has_flags = true;
    }
    return CHIPD_OK;
}

/* ---- The payload's tensors ---- */

/* lay_out_slab() gives each tensor its offset in the slab, and returns the slab's size. */
static uint64_t lay_out_slab(struct stage *stage) {
    const struct run *run = stage->run;
    uint64_t end = 0, alignment = run->context->device->alignment;
    for (enum slab_part part = SLAB_IN; part < SLAB_PARTS; part++) {
        for (size_t i = 0; i < run->count; i++) {
            if (stage->tensors[i].part != part)
                continue;
            stage->tensors[i].on_device.offset = end;
            end += align_up(run->arguments[i].bytes, alignment);
        }
        if (part == SLAB_ZEROED && stage->has_flags) {
            stage->flags = (struct device_argument){.offset = end, .size = run->count};
            end += align_up(run->count, alignment);
        }
        stage->slab_ends[part] = end;
    }
    return end;
}

/* fill_slab() copies the inputs in, and notes where the reply will find the outputs. Kernels find
 * the slab at `start` in the memory. */
static chipd_status fill_slab(struct stage *stage, struct device_memory *memory, uint64_t start) {
    const struct run *run = stage->run;
    struct op *op = run->op;
    const uint8_t *payload = op->frame.payload;
    for (size_t i = 0; i < run->count; i++) {
        if (stage->tensors[i].part == NOT_IN_SLAB)
            continue;
        const struct argument *argument = &run->arguments[i];
        struct device_argument *on_device = &stage->tensors[i].on_device;
        on_device->memory = memory;
        on_device->size = argument->bytes;
        uint8_t *host = op->slab->host + on_device->offset;
        on_device->offset += start;
        if (stage->tensors[i].part == SLAB_CHECKED)
            TRY(add_input_check(run, i, host, payload, argument->bytes));
        if (is_read(argument->tag)) {
            memcpy(host, payload, argument->bytes);
            payload += argument->bytes;
        }
        if (is_written(argument->tag))
            op->reply.spans[op->reply.span_count++] = (struct span){host, argument->bytes};
    }
    stage->host_flags = op->slab->host + stage->flags.offset;
    stage->flags.memory = memory;
    stage->flags.offset += start;
    return CHIPD_OK;
}

/* try_zero_copy() returns the memory of the pinned slab, or NULL if the kernel is to get a copy. */
static struct device_memory *try_zero_copy(const struct run *run, uint64_t size, uint64_t *start) {
    struct op *op = run->op;
    if (!run->context->device->reaches_pinned || op->entry->is_composite ||
        size > MAX_ZERO_COPY_BYTES || op->queue->own->kind != QUEUE_PLAIN)
        return NULL;
    op->zero_copy_key =
        zero_copy_key(hash_key(op->program->hash), &run->launch, run->arguments, run->count);
    op->is_zero_copy = zero_copy_choose(&op->scheduler->probes, op->zero_copy_key);
    return op->is_zero_copy ? pool_find_pinned(&run->context->pinned_pool, op->slab, start) : NULL;
}

static chipd_status upload_slab(struct stage *stage) {
    const struct run *run = stage->run;
    struct device_context *context = run->context;
    struct op *op = run->op;
    struct queue *queue = op->queue;
    uint64_t size = lay_out_slab(stage);
    if (!size)
        return CHIPD_OK;
    op->reply.spans = arena_alloc(&op->arena, run->count * sizeof *op->reply.spans);
    if (!op->reply.spans)
        return FAIL_NO_MEMORY();
    TRY(pool_take(&context->pinned_pool, size, NULL, &op->slab));
    uint64_t start = 0;
    struct device_memory *memory =
        context->device->uses_host_memory ? op->slab->memory : try_zero_copy(run, size, &start);
    if (!memory) {
        TRY(pool_take(&context->device_pool, size, queue, &stage->device_slab));
        memory = stage->device_slab->memory;
        start = 0;
    }
    TRY(fill_slab(stage, memory, start));

    uint64_t filled = stage->slab_ends[SLAB_INOUT];
    uint64_t zeros = stage->slab_ends[SLAB_ZEROED] - filled;
    if (!stage->device_slab || zeros <= UPLOADED_ZEROS_BYTES) {
        memset(op->slab->host + filled, 0, zeros);
        filled += zeros;
    } else {
        TRY(queue_zero(queue, memory, filled, zeros));
    }
    if (!stage->device_slab)
        return CHIPD_OK;
    if (size > stage->slab_ends[SLAB_IN])
        stage->downloads++;
    if (!filled)
        return CHIPD_OK;
    journal_count(&context->journal->bytes_uploaded, filled);
    stage->bytes_moved += filled;
    return queue->ops->write(queue->own, memory, 0, op->slab->host, filled, NULL);
}

/* ---- Tensors in buffers ---- */

static struct side side_in_own_buffer(const struct run *run, size_t i) {
    return side_in_buffer(run->tensors[i].buffer, run->tensors[i].view);
}

static struct side side_in_staging_buffer(const struct stage *stage, size_t i) {
    return side_in_block(stage->tensors[i].staging_buffer, stage->run->arguments[i].type,
                         &stage->run->tensors[i].view);
}

static chipd_status stage_from_buffer(struct stage *stage, size_t i) {
    const struct run *run = stage->run;
    const struct argument *argument = &run->arguments[i];
    struct staged_tensor *staged = &stage->tensors[i];
    struct queue *queue = run->op->queue;
    uint64_t size = argument->bytes;
    struct side from = side_in_own_buffer(run, i);
    if (is_read(argument->tag))
        TRY(side_check_readable(&from));
    if (run->tensors[i].is_in_place) {
        staged->on_device = (struct device_argument){from.memory, side_offset(&from), size};
        if (!is_read(argument->tag))
            return CHIPD_OK;
        return buffer_will_read(from.buffer, queue, side_offset(&from), size);
    }
    chipd_status status =
        pool_take(&run->context->device_pool, size, queue, &staged->staging_buffer);
    if (status && argument->writable_through)
        error_set("%s; the kernel gets a copy of this input unless '%s' is const or declared in",
                  chipd_error(), argument->writable_through->name);
    TRY(status);
    staged->on_device = (struct device_argument){staged->staging_buffer->memory, 0, size};
    if (is_written(argument->tag))
        stage->downloads++;
    if (!is_read(argument->tag))
        return CHIPD_OK;
    struct side to = side_in_staging_buffer(stage, i);
    stage->bytes_moved += size;
    return transfer(&(struct encoder){queue}, &to, &from, NULL);
}

chipd_status stage_will_write(struct stage *stage, size_t index) {
    const struct run_tensor *tensor = &stage->run->tensors[index];
    struct staged_tensor *staged = &stage->tensors[index];
    if (!tensor->is_in_place || staged->is_being_written)
        return CHIPD_OK;
    staged->is_being_written = true;
    uint64_t start = staged->on_device.offset;
    return op_begin_writing(stage->run->op, (struct write){.buffer = tensor->buffer,
                                                           .start = start,
                                                           .end = start + staged->on_device.size,
                                                           .is_whole = true});
}

static chipd_status prepare_output(struct stage *stage, size_t i) {
    struct queue *queue = stage->run->op->queue;
    const struct run_tensor *tensor = &stage->run->tensors[i];
    const struct device_argument *on_device = &stage->tensors[i].on_device;
    /* What the kernel leaves of a new resident tensor stays zeros, as its durable copy has it. */
    bool may_show_through = tensor->no_zero && !buffer_stands_in(tensor->buffer);
    if (tensor->is_in_place && may_show_through)
        TRY(buffer_will_read(tensor->buffer, queue, on_device->offset, on_device->size));
    else if (tensor->is_in_place)
        TRY(buffer_will_overwrite(tensor->buffer, queue, on_device->offset, on_device->size));
    if (!starts_as_zeros(stage->run, i))
        return CHIPD_OK;
    TRY(stage_will_write(stage, i));
    return queue_zero(queue, on_device->memory, on_device->offset, on_device->size);
}

/* watch_input() makes the run fail if the input's flag gets set. */
static chipd_status watch_input(struct stage *stage, size_t i) {
    static const uint8_t unchanged = 0;
    struct op *op = stage->run->op;
    TRY(add_input_check(stage->run, i, stage->host_flags + i, &unchanged, sizeof unchanged));
    if (!has_digest(stage->run, i))
        return CHIPD_OK;
    struct staged_tensor *staged = &stage->tensors[i];
    staged->digest = (struct digest){.kernel = op->program->cache->builtins.digest,
                                     .tensor = staged->on_device,
                                     .flags = stage->flags};
    stage->downloads++;
    return digest_take(&staged->digest, &(struct encoder){op->queue});
}

/* ---- Both ---- */

static chipd_status upload(struct stage *stage) {
    const struct run *run = stage->run;
    TRY(upload_slab(stage));
    for (size_t i = 0; i < run->count; i++)
        if (is_in_buffer(run, i))
            TRY_IN(stage_from_buffer(stage, i), "argument %s",
                   ARGUMENT_LABEL(run->arguments[i].name, i));
    for (size_t i = 0; stage->has_flags && i < run->count; i++)
        if (has_flag(run, i))
            TRY(watch_input(stage, i));
    /* An output may overlap an input, so it is cleared only when every input has been read. */
    for (size_t i = 0; i < run->count; i++)
        if (is_in_buffer(run, i) && run->arguments[i].tag == CHIPD_OUT)
            TRY(prepare_output(stage, i));
    for (size_t i = 0; i < run->count; i++)
        if (run->arguments[i].same_as)
            stage->tensors[i].on_device = stage->tensors[run->arguments[i].same_as - 1].on_device;
    return CHIPD_OK;
}

static void note_transfers(struct stage *stage, enum span_name name) {
    profile_note(stage->run->op->profile, 0, name, NO_TASK, stage->bytes_moved);
    stage->bytes_moved = 0;
}

chipd_status stage_begin(struct stage *stage) {
    struct op *op = stage->run->op;
    assert(op->state == OP_ENQUEUING);
    op->has_commands = true;
    profile_open_stream(op->profile, 0, op->queue);
    chipd_status status = upload(stage);
    note_transfers(stage, NAME_UPLOAD);
    return status;
}

/* count_download() returns what to pass as `done`, so that the last download gets the fence. */
static struct fence **count_download(struct stage *stage) {
    assert(stage->downloads);
    stage->downloads--;
    return stage->downloads ? NULL : op_fence(stage->run->op);
}

static chipd_status download_staging_buffer(struct stage *stage, size_t i) {
    struct op *op = stage->run->op;
    struct side to = side_in_own_buffer(stage->run, i), from = side_in_staging_buffer(stage, i);
    to.writer = op;
    stage->bytes_moved += stage->run->arguments[i].bytes;
    return transfer(&(struct encoder){op->queue}, &to, &from, count_download(stage));
}

static chipd_status download(struct stage *stage) {
    const struct run *run = stage->run;
    struct queue *queue = run->op->queue;
    for (size_t i = 0; stage->has_flags && i < run->count; i++)
        if (has_digest(run, i))
            TRY(digest_compare(&stage->tensors[i].digest, &(struct encoder){queue}, i,
                               count_download(stage)));
    for (size_t i = 0; i < run->count; i++)
        if (stage->tensors[i].staging_buffer && is_written(run->arguments[i].tag))
            TRY(download_staging_buffer(stage, i));
    uint64_t start = stage->slab_ends[SLAB_IN], size = stage->slab_ends[SLAB_UNDEFINED] - start;
    if (!stage->device_slab || !size)
        return CHIPD_OK;
    stage->bytes_moved += size;
    journal_count(&run->context->journal->bytes_downloaded, size);
    return queue->ops->read(queue->own, run->op->slab->host + start, stage->device_slab->memory,
                            start, size, count_download(stage));
}

chipd_status stage_finish(struct stage *stage, chipd_status status) {
    const struct run *run = stage->run;
    if (!status)
        status = download(stage);
    note_transfers(stage, NAME_DOWNLOAD);
    struct pool *pool = &run->context->device_pool;
    pool_give(pool, stage->device_slab, run->op->queue);
    for (size_t i = 0; i < run->count; i++) {
        pool_give(pool, stage->tensors[i].staging_buffer, run->op->queue);
        pool_give(pool, stage->tensors[i].digest.sums, run->op->queue);
    }
    return status;
}
