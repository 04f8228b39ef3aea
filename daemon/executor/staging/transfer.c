#include "daemon/executor/staging/transfer.h"

#include "core/tensor/view_overlap.h"
#include "daemon/executor/memory/marks.h"
#include "daemon/executor/scheduler/accesses.h"

/* Host memory that has to be converted on the device passes through this much of it at a time. */
#define PIECE_BYTES (32 * MIB)

struct span_of_bytes {
    uint64_t offset, size;
};

static struct span_of_bytes reach_of(const struct view *view) {
    struct extent extent;
    view_measure(view, &extent);
    return (struct span_of_bytes){extent.start - (uintptr_t)VIEW_ORIGIN, extent.end - extent.start};
}

static uint64_t bytes_of(const struct view *view) {
    return view_count(view) * type_size(view->type);
}

chipd_status side_declare_access(struct op *op, const struct side *side, bool writes) {
    struct span_of_bytes reach =
        view_count(&side->view) ? reach_of(&side->view) : (struct span_of_bytes){0};
    return side->buffer ? op_declare_access(op, side->buffer, reach.offset, reach.size, writes)
                        : CHIPD_OK;
}

chipd_status side_check_readable(const struct side *side) {
    if (!side->buffer || !side->buffer->metadata.marks.count || !view_count(&side->view))
        return CHIPD_OK;
    struct span_of_bytes reach = reach_of(&side->view);
    return buffer_check_readable(side->buffer, reach.offset, reach.offset + reach.size);
}

chipd_status side_begin_writing(struct op *op, const struct side *side, bool is_whole) {
    if (!side->buffer)
        return CHIPD_OK;
    struct span_of_bytes reach = reach_of(&side->view);
    return op_begin_writing(
        op, (struct write){side->buffer, reach.offset, reach.offset + reach.size, is_whole});
}

chipd_status transfer_check(const struct side *to, const struct side *from) {
    TRY(copy_check(&to->view, &from->view));
    TRY_IN(view_check_writable(&to->view), "the destination");
    if (to->host && view_count(&to->view) && reach_of(&to->view).size != bytes_of(&to->view))
        return FAIL(CHIPD_ERR_UNSUPPORTED, "the worker writes host memory only without gaps");
    return CHIPD_OK;
}

static chipd_status move_bytes(struct queue *queue, const struct side *to, uint64_t to_offset,
                               const struct side *from, uint64_t from_offset, uint64_t size,
                               struct fence **done) {
    if (from->host) {
        journal_count(&queue->context->journal->bytes_uploaded, size);
        return queue->ops->write(queue->own, to->memory, to_offset, from->host + from_offset, size,
                                 done);
    }
    if (to->host) {
        journal_count(&queue->context->journal->bytes_downloaded, size);
        return queue->ops->read(queue->own, to->host + to_offset, from->memory, from_offset, size,
                                done);
    }
    return queue->ops->copy(queue->own, to->memory, to_offset, from->memory, from_offset, size,
                            done);
}

struct conversion {
    struct queue *queue;
    struct device_memory *to, *from;
};

static chipd_status enqueue_plan(const struct copy_plan *plan, void *data) {
    const struct conversion *conversion = data;
    return conversion->queue->ops->convert(conversion->queue->own, conversion->to, conversion->from,
                                           plan);
}

static bool leaves_padding(const struct side *to, const struct side *from) {
    return to->view.type.record && !copy_keeps_bytes(&to->view, &from->view);
}

static chipd_status convert(struct queue *queue, const struct side *to, const struct side *from) {
    /* Scratch memory holds whatever was there last. */
    if (!to->buffer && !to->is_in_use && leaves_padding(to, from))
        TRY(queue_zero(queue, to->memory, reach_of(&to->view).offset, reach_of(&to->view).size));
    return copy_each_plan(&to->view, &from->view, enqueue_plan,
                          &(struct conversion){queue, to->memory, from->memory});
}

/* The bytes of the host's side cross as they are, and a kernel does the rest. */
static chipd_status convert_piece(struct queue *queue, const struct side *to,
                                  const struct side *from, const struct block *scratch) {
    const struct side *host = to->host ? to : from;
    struct span_of_bytes reach = reach_of(&host->view);
    struct side mirror = {.memory = scratch->memory, .view = host->view};
    mirror.view.data -= reach.offset;
    if (host == from) {
        TRY(move_bytes(queue, &mirror, 0, from, reach.offset, reach.size, NULL));
        return convert(queue, to, &mirror);
    }
    TRY(convert(queue, &mirror, from));
    return move_bytes(queue, to, reach.offset, &mirror, 0, reach.size, NULL);
}

static uint32_t farthest_axis(const struct view *view) {
    uint32_t farthest = 0;
    for (uint32_t i = 1; i < view->rank; i++)
        if (llabs(view->strides[i] * (view->shape[i] - 1)) >
            llabs(view->strides[farthest] * (view->shape[farthest] - 1)))
            farthest = i;
    return farthest;
}

/* Where the halves of a view reach over each other, the same bytes would cross again and again. */
static uint64_t piece_size_for(const struct view *host) {
    struct box piece;
    view_cut(host, 0, UINT64_MAX, &piece);
    uint64_t whole = reach_of(host).size, count = 1;
    for (; reach_of(&piece.view).size > PIECE_BYTES; count *= 2) {
        if (count * reach_of(&piece.view).size > 2 * whole)
            return whole;
        uint32_t axis = farthest_axis(&piece.view);
        piece.shape[axis] /= 2;
    }
    return min_u64(whole, PIECE_BYTES);
}

/* Both views have strides, and `shape` is theirs. */
// NOLINTNEXTLINE(misc-no-recursion): each level halves an axis
static chipd_status convert_in_halves(struct queue *queue, struct side to, struct side from,
                                      int64_t *shape, const struct block *scratch) {
    const struct view *host = to.host ? &to.view : &from.view;
    if (reach_of(host).size <= scratch->size)
        return convert_piece(queue, &to, &from, scratch);
    uint32_t axis = farthest_axis(host);
    int64_t whole = shape[axis], half = whole / 2;
    shape[axis] = half;
    TRY(convert_in_halves(queue, to, from, shape, scratch));
    to.view.data += half * to.view.strides[axis];
    from.view.data += half * from.view.strides[axis];
    shape[axis] = whole - half;
    TRY(convert_in_halves(queue, to, from, shape, scratch));
    shape[axis] = whole;
    return CHIPD_OK;
}

static chipd_status convert_across(struct queue *queue, struct side to, struct side from,
                                   const struct block *scratch) {
    struct box to_box, from_box;
    view_cut(&to.view, 0, UINT64_MAX, &to_box);
    view_cut(&from.view, 0, UINT64_MAX, &from_box);
    to.view = to_box.view;
    from.view = from_box.view;
    from.view.shape = to_box.shape;
    return convert_in_halves(queue, to, from, to_box.shape, scratch);
}

static chipd_status move_apart(struct queue *queue, const struct side *to, const struct side *from,
                               struct fence **done) {
    if (!copy_is_flat(&to->view, &from->view))
        return convert(queue, to, from);
    return move_bytes(queue, to, side_offset(to), from, side_offset(from), bytes_of(&to->view),
                      done);
}

static chipd_status move_overlapping(struct queue *queue, const struct side *to,
                                     const struct side *from, const struct block *scratch) {
    struct side between = side_in_block(scratch, from->view.type, &from->view);
    TRY(move_apart(queue, &between, from, NULL));
    return move_apart(queue, to, &between, NULL);
}

static chipd_status settle(struct queue *queue, const struct side *to, const struct side *from) {
    struct span_of_bytes read = reach_of(&from->view), written = reach_of(&to->view);
    if (from->buffer)
        TRY(buffer_will_read(from->buffer, queue, read.offset, read.size));
    if (!to->buffer)
        return CHIPD_OK;
    TRY(side_begin_writing(to->writer, to, written.size == bytes_of(&to->view)));
    bool whole = written.size == bytes_of(&to->view) && !leaves_padding(to, from);
    return (whole ? buffer_will_overwrite : buffer_will_read)(to->buffer, queue, written.offset,
                                                              written.size);
}

chipd_status transfer(struct queue *queue, const struct side *to, const struct side *from,
                      struct fence **done) {
    bool overlapping = to->memory == from->memory && views_overlap(&to->view, &from->view);
    bool across = !(to->memory && from->memory) && !copy_is_flat(&to->view, &from->view);
    struct block *scratch = NULL;
    if (overlapping || across)
        TRY(pool_take(&queue->context->device_pool,
                      across ? piece_size_for(to->host ? &to->view : &from->view)
                             : bytes_of(&from->view),
                      queue, &scratch));
    chipd_status status = settle(queue, to, from);
    if (!status)
        status = across        ? convert_across(queue, *to, *from, scratch)
                 : overlapping ? move_overlapping(queue, to, from, scratch)
                               : move_apart(queue, to, from, done);
    pool_give(&queue->context->device_pool, scratch, queue);
    return status;
}
