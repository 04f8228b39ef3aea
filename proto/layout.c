/* Conversions of types, layouts and places. A record travels as its text. */
#include "proto/layout.h"

#include "core/base/error.h"
#include "core/tensor/record_parse.h"

char *type_record_text(struct type type) {
    return (char *)(type.record ? type.record->info.text : "");
}

chipd_status type_from_message(struct arena *arena, Chipd__DType dtype, const char *record,
                               struct type *out) {
    *out = (struct type){(chipd_dtype)dtype, NULL};
    if (*record)
        TRY(record_parse(arena, record, &out->record));
    return type_check(*out);
}

Chipd__Layout layout_to_message(const struct view *view) {
    Chipd__Layout message = CHIPD__LAYOUT__INIT;
    message.dtype = (Chipd__DType)view->type.dtype;
    message.record = type_record_text(view->type);
    message.big_endian = view->swapped;
    message.n_strides = view->strides ? view->rank : 0;
    message.strides = (int64_t *)view->strides;
    return message;
}

chipd_status layout_from_message(struct arena *arena, const Chipd__Layout *message, size_t rank,
                                 const int64_t *shape, struct view *out) {
    if (message->n_strides && message->n_strides != rank)
        return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: %zu strides for a rank of %zu",
                    message->n_strides, rank);
    *out = (struct view){.swapped = message->big_endian,
                         .rank = (uint32_t)rank,
                         .shape = shape,
                         .strides = message->n_strides ? message->strides : NULL};
    return type_from_message(arena, message->dtype, message->record, &out->type);
}

Chipd__Place place_in(Chipd__Space space, uint64_t buffer, uint64_t offset) {
    Chipd__Place place = CHIPD__PLACE__INIT;
    place.space = space;
    place.buffer = buffer;
    place.offset = offset;
    return place;
}
