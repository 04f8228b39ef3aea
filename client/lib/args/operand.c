/* Checking a caller's tensor, and packing and unpacking its elements. */
#include "client/lib/args/operand.h"

#include "core/base/sized.h"
#include "core/tensor/record.h"
#include "core/tensor/view_overlap.h"

/* From this size on, several threads beat one memcpy(). */
#define MAX_MEMCPY_BYTES (2 * MIB)
#define KNOWN_FLAGS \
    (CHIPD_NO_ZERO | CHIPD_BIG_ENDIAN | CHIPD_READ_ONLY | CHIPD_DURABLE | CHIPD_REFUSE_WRITES)

static chipd_status describe(const chipd_tensor *tensor, struct operand *out) {
    if (tensor->flags & ~KNOWN_FLAGS)
        return FAIL(CHIPD_ERR_ARGUMENT, "unknown flags 0x%x", tensor->flags);
    struct type type = {tensor->dtype, tensor->record};
    *out = (struct operand){.view = {.data = tensor->data,
                                     .type = type,
                                     .swapped = (tensor->flags & CHIPD_BIG_ENDIAN) != 0,
                                     .rank = tensor->rank,
                                     .shape = tensor->shape,
                                     .strides = tensor->strides},
                            .cast_to = type,
                            .flags = tensor->flags};
    if (!tensor->cast_to && !tensor->cast_to_record)
        return CHIPD_OK;
    out->cast_to = (struct type){tensor->cast_to, tensor->cast_to_record};
    return type_check(out->cast_to);
}

chipd_status operand_read_description(const chipd_tensor *given, struct operand *out) {
    chipd_tensor tensor;
    TRY(SIZED_READ(chipd_tensor, &tensor, given));
    return describe(&tensor, out);
}

chipd_status operand_read(const chipd_tensor *given, bool will_write, struct operand *out) {
    chipd_tensor tensor;
    TRY(SIZED_READ(chipd_tensor, &tensor, given));
    TRY(describe(&tensor, out));
    if ((tensor.resident && tensor.data) || (!tensor.resident && tensor.offset))
        return FAIL(CHIPD_ERR_ARGUMENT, "it has either `data`, or `resident` and an `offset`");
    if (tensor.resident) {
        out->worker = tensor.resident->worker;
        out->buffer = tensor.resident->buffer;
        out->serial = tensor.resident->serial;
        TRY(view_place(&out->view, tensor.offset, tensor.resident->info.bytes, &out->extent));
    } else {
        TRY(view_measure(&out->view, &out->extent));
    }
    if (!will_write)
        return CHIPD_OK;
    if (tensor.flags & CHIPD_READ_ONLY)
        return FAIL(CHIPD_ERR_ARGUMENT, "it is read-only");
    return view_check_writable(&out->view);
}

chipd_status view_keep(struct arena *arena, struct view *view) {
    size_t axes = view->rank * sizeof(int64_t);
    view->shape = arena_copy(arena, view->shape, axes);
    if (!view->shape)
        return FAIL_NO_MEMORY();
    if (view->strides) {
        view->strides = arena_copy(arena, view->strides, axes);
        if (!view->strides)
            return FAIL_NO_MEMORY();
    }
    return record_copy(arena, view->type.record, RECORD_AS_IT_IS, &view->type.record);
}

/* suits_memcpy() says whether the view already is its dense form in `type`, and is not large. */
static bool suits_memcpy(const struct view *view, struct type type, size_t size) {
    return size < MAX_MEMCPY_BYTES && type_equal(view->type, type) && view_is_plain(view);
}

void host_pack(void *dense, struct type type, const struct view *from, enum copy_outlook outlook) {
    size_t size = view_count(from) * type_size(type);
    if (suits_memcpy(from, type, size)) {
        memcpy(dense, from->data, size);
        return;
    }
    struct view to = {.data = dense, .type = type, .rank = from->rank, .shape = from->shape};
    /* A record's padding would otherwise show what was there last. */
    if (type.record && !copy_keeps_bytes(&to, from))
        memset(dense, 0, size);
    copy_views(&to, from, outlook);
}

void host_unpack(const struct view *to, const void *dense, struct type type,
                 enum copy_outlook outlook) {
    size_t size = view_count(to) * type_size(type);
    if (suits_memcpy(to, type, size)) {
        memcpy(to->data, dense, size);
        return;
    }
    struct view from = {
        .data = (uint8_t *)dense, .type = type, .rank = to->rank, .shape = to->shape};
    copy_views(to, &from, outlook);
}
