#include "daemon/executor/staging/transfer.h"

#include "core/tensor/view_overlap.h"
#include "daemon/executor/memory/marks.h"
#include "daemon/executor/scheduler/accesses.h"

/* Host memory that has to be converted on the device passes through this much of it at a time. */
#define PIECE_BYTES (32 * MIB)

struct byte_range {
    uint64_t offset, size;
};

/* reach_of() returns the bytes from the view's first to its last. */
static struct byte_range reach_of(const struct view *view) {
    struct extent extent;
    view_measure(view, &extent);
    return (struct byte_range){extent.start - (uintptr_t)VIEW_ORIGIN, extent.end - extent.start};
}

static uint64_t bytes_of(const struct view *view) {
    return view_count(view) * type_size(view->type);
}

chipd_status side_declare_access(struct op *op, const struct side *side, bool writes) {
    struct byte_range reach =
        view_count(&side->view) ? reach_of(&side->view) : (struct byte_range){0};
    return side->buffer ? op_declare_access(op, side->buffer, reach.offset, reach.size, writes)
                        : CHIPD_OK;
}

chipd_status side_check_readable(const struct side *side) {
    if (!side->buffer || !side->buffer->metadata.marks.count || !view_count(&side->view))
        return CHIPD_OK;
    struct byte_range reach = reach_of(&side->view);
    return buffer_check_readable(side->buffer, reach.offset, reach.offset + reach.size);
}

chipd_status side_begin_writing(struct op *op, const struct side *side, bool is_whole) {
    if (!side->buffer)
        return CHIPD_OK;
    struct byte_range reach = reach_of(&side->view);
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

static chipd_status move_bytes(const struct encoder *encoder, const struct side *to,
                               uint64_t to_offset, const struct side *from, uint64_t from_offset,
                               uint64_t size, struct fence **done) {
    struct queue *queue = encoder->queue;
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
    struct device_command command = {DEVICE_COPY, .copy = {.to = to->memory,
                                                           .from = from->memory,
                                                           .to_offset = to_offset,
                                                           .from_offset = from_offset,
                                                           .size = size}};
    return encoder_add(encoder, &command, done);
}

struct conversion {
    const struct encoder *encoder;
    struct device_memory *to, *from;
};

static chipd_status add_conversion(const struct copy_plan *plan, void *data) {
    const struct conversion *conversion = data;
    struct device_command command = {DEVICE_CONVERT,
                                     .convert = {conversion->to, conversion->from, plan}};
    return encoder_add(conversion->encoder, &command, NULL);
}

/* leaves_padding() says whether the copy goes field by field, and so skips a record's padding. */
static bool leaves_padding(const struct side *to, const struct side *from) {
    return to->view.type.record && !copy_keeps_bytes(&to->view, &from->view);
}

static chipd_status convert(const struct encoder *encoder, const struct side *to,
                            const struct side *from) {
    /* Scratch memory holds whatever was there last. */
    if (!to->buffer && !to->is_in_use && leaves_padding(to, from))
        TRY(encoder_fill(encoder, to->memory, reach_of(&to->view).offset, reach_of(&to->view).size,
                         "", 1));
    return copy_each_plan(&to->view, &from->view, add_conversion,
                          &(struct conversion){encoder, to->memory, from->memory});
}

/* convert_piece() lets the bytes of the host's side cross as they are. A kernel does the rest. */
static chipd_status convert_piece(const struct encoder *encoder, const struct side *to,
                                  const struct side *from, const struct block *scratch) {
    const struct side *host = to->host ? to : from;
    struct byte_range reach = reach_of(&host->view);
    struct side mirror = {.memory = scratch->memory, .view = host->view};
    mirror.view.data -= reach.offset;
    if (host == from) {
        TRY(move_bytes(encoder, &mirror, 0, from, reach.offset, reach.size, NULL));
        return convert(encoder, to, &mirror);
    }
    TRY(convert(encoder, &mirror, from));
    return move_bytes(encoder, to, reach.offset, &mirror, 0, reach.size, NULL);
}

/* farthest_axis() returns the axis along which the view spans the most bytes. */
static uint32_t farthest_axis(const struct view *view) {
    uint32_t farthest = 0;
    for (uint32_t i = 1; i < view->rank; i++)
        if (llabs(view->strides[i] * (view->shape[i] - 1)) >
            llabs(view->strides[farthest] * (view->shape[farthest] - 1)))
            farthest = i;
    return farthest;
}

/* piece_size_for() returns how much scratch memory a conversion of host memory takes. Where the
 * halves of a view reach over each other, the same bytes would cross again and again, so such a
 * view crosses whole. */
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

/* convert_in_halves() cuts the copy until its pieces fit the scratch memory. Both views have
 * strides, and both point to `shape`. */
// NOLINTNEXTLINE(misc-no-recursion): each level halves an axis
static chipd_status convert_in_halves(const struct encoder *encoder, struct side to,
                                      struct side from, int64_t *shape,
                                      const struct block *scratch) {
    const struct view *host = to.host ? &to.view : &from.view;
    if (reach_of(host).size <= scratch->size)
        return convert_piece(encoder, &to, &from, scratch);
    uint32_t axis = farthest_axis(host);
    int64_t whole = shape[axis], half = whole / 2;
    shape[axis] = half;
    TRY(convert_in_halves(encoder, to, from, shape, scratch));
    to.view.data += half * to.view.strides[axis];
    from.view.data += half * from.view.strides[axis];
    shape[axis] = whole - half;
    TRY(convert_in_halves(encoder, to, from, shape, scratch));
    shape[axis] = whole;
    return CHIPD_OK;
}

/* convert_across() converts between the device and host memory that kernels cannot reach. */
static chipd_status convert_across(const struct encoder *encoder, struct side to, struct side from,
                                   const struct block *scratch) {
    struct box to_box, from_box;
    view_cut(&to.view, 0, UINT64_MAX, &to_box);
    view_cut(&from.view, 0, UINT64_MAX, &from_box);
    to.view = to_box.view;
    from.view = from_box.view;
    from.view.shape = to_box.shape;
    return convert_in_halves(encoder, to, from, to_box.shape, scratch);
}

/* move_apart() copies between sides that do not overlap. */
static chipd_status move_apart(const struct encoder *encoder, const struct side *to,
                               const struct side *from, struct fence **done) {
    if (!copy_is_flat(&to->view, &from->view))
        return convert(encoder, to, from);
    return move_bytes(encoder, to, side_offset(to), from, side_offset(from), bytes_of(&to->view),
                      done);
}

static chipd_status move_overlapping(const struct encoder *encoder, const struct side *to,
                                     const struct side *from, const struct block *scratch) {
    struct side between = side_in_block(scratch, from->view.type, &from->view);
    TRY(move_apart(encoder, &between, from, NULL));
    return move_apart(encoder, to, &between, NULL);
}

/* prepare_buffers() clears what has never been written of them, and journals the write. */
static chipd_status prepare_buffers(struct queue *queue, const struct side *to,
                                    const struct side *from) {
    struct byte_range read = reach_of(&from->view), written = reach_of(&to->view);
    if (from->buffer)
        TRY(buffer_will_read(from->buffer, queue, read.offset, read.size));
    if (!to->buffer)
        return CHIPD_OK;
    TRY(side_begin_writing(to->writer, to, written.size == bytes_of(&to->view)));
    bool whole = written.size == bytes_of(&to->view) && !leaves_padding(to, from);
    if (whole)
        return buffer_will_overwrite(to->buffer, queue, written.offset, written.size);
    return buffer_will_read(to->buffer, queue, written.offset, written.size);
}

chipd_status transfer(const struct encoder *encoder, const struct side *to, const struct side *from,
                      struct fence **done) {
    assert(!encoder->recording || !(to->buffer || to->host || from->buffer || from->host));
    struct queue *queue = encoder->queue;
    struct pool *pool = &queue->context->device_pool;
    bool overlaps = to->memory == from->memory && views_overlap(&to->view, &from->view);
    bool converts_across = !(to->memory && from->memory) && !copy_is_flat(&to->view, &from->view);
    struct block *scratch = NULL;
    if (converts_across)
        TRY(pool_take(pool, piece_size_for(to->host ? &to->view : &from->view), queue, &scratch));
    else if (overlaps)
        TRY(pool_take(pool, bytes_of(&from->view), queue, &scratch));
    chipd_status status = prepare_buffers(queue, to, from);
    if (!status && converts_across)
        status = convert_across(encoder, *to, *from, scratch);
    else if (!status && overlaps)
        status = move_overlapping(encoder, to, from, scratch);
    else if (!status)
        status = move_apart(encoder, to, from, done);
    pool_give(pool, scratch, queue);
    return status;
}
