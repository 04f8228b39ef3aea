#include "client/lib/args/operand.h"

#include "core/base/sized.h"
#include "core/tensor/record.h"
#include "core/tensor/view_overlap.h"

/* From here on, several threads beat memcpy. */
#define MAX_MEMCPY_BYTES (2 * MIB)

static chipd_status describe(const chipd_tensor *tensor, struct operand *out) {
    if (tensor->flags &
        ~(CHIPD_NO_ZERO | CHIPD_BIG_ENDIAN | CHIPD_READ_ONLY | CHIPD_DURABLE | CHIPD_REFUSE_WRITES))
        return FAIL(CHIPD_ERR_ARGUMENT, "unknown flags 0x%x", tensor->flags);
    struct type type = {tensor->dtype, tensor->record};
    *out = (struct operand){.view = {tensor->data, type, tensor->flags & CHIPD_BIG_ENDIAN,
                                     tensor->rank, tensor->shape, tensor->strides},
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

chipd_status operand_read(const chipd_tensor *given, bool written, struct operand *out) {
    chipd_tensor tensor;
    TRY(SIZED_READ(chipd_tensor, &tensor, given));
    TRY(describe(&tensor, out));
    if (tensor.resident ? tensor.data != NULL : tensor.offset != 0)
        return FAIL(CHIPD_ERR_ARGUMENT, "it has either `data`, or `resident` and an `offset`");
    if (tensor.resident) {
        out->worker = tensor.resident->worker;
        out->buffer = tensor.resident->buffer;
        out->serial = tensor.resident->serial;
        TRY(view_place(&out->view, tensor.offset, tensor.resident->info.bytes, &out->extent));
    } else {
        TRY(view_measure(&out->view, &out->extent));
    }
    if (written && tensor.flags & CHIPD_READ_ONLY)
        return FAIL(CHIPD_ERR_ARGUMENT, "it is read-only");
    return written ? view_check_writable(&out->view) : CHIPD_OK;
}

chipd_status view_keep(struct arena *arena, struct view *view) {
    size_t axes = view->rank * sizeof(int64_t);
    view->shape = arena_copy(arena, view->shape, axes);
    if (!view->shape ||
        (view->strides && !(view->strides = arena_copy(arena, view->strides, axes))))
        return FAIL_NO_MEMORY();
    return record_copy(arena, view->type.record, RECORD_AS_IT_IS, &view->type.record);
}

static void copy_with_dense(const struct view *view, uint8_t *bytes, struct type type, bool packing,
                            enum copy_outlook outlook) {
    size_t size = view_count(view) * type_size(type);
    if (size < MAX_MEMCPY_BYTES && type_equal(view->type, type) && view_is_plain(view)) {
        memcpy(packing ? bytes : view->data, packing ? view->data : bytes, size);
        return;
    }
    struct view dense = {bytes, type, false, view->rank, view->shape, NULL};
    /* The padding would show what was there last. */
    if (packing && type.record && !copy_keeps_bytes(&dense, view))
        memset(bytes, 0, size);
    copy_views(packing ? &dense : view, packing ? view : &dense, outlook);
}

void host_pack(void *dense, struct type type, const struct view *from, enum copy_outlook outlook) {
    copy_with_dense(from, dense, type, true, outlook);
}

void host_unpack(const struct view *to, const void *dense, struct type type,
                 enum copy_outlook outlook) {
    copy_with_dense(to, (uint8_t *)dense, type, false, outlook);
}
