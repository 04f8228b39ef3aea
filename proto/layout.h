/* Conversions between types and views and their messages. A message borrows from its source. What
 * is read from a message borrows from it, and its record lives in the arena. Any thread. */
#pragma once

#include "core/base/arena.h"
#include "core/tensor/view.h"
#include "worker.pb-c.h"

/* type_record_text() returns the value of a message's field `record`: the record's text, or "". */
char *type_record_text(struct type type);
/* type_from_message() makes a type from a message's fields `dtype` and `record`, and checks it. */
chipd_status type_from_message(struct arena *arena, Chipd__DType dtype, const char *record,
                               struct type *out);

/* layout_to_message() describes a view's type, byte order and strides. */
Chipd__Layout layout_to_message(const struct view *view);
/* layout_from_message() makes a view of this shape. The view has no address yet, and view_place()
 * must still check it. */
chipd_status layout_from_message(struct arena *arena, const Chipd__Layout *message, size_t rank,
                                 const int64_t *shape, struct view *out);

/* place_in() makes the message for an offset in a buffer. */
Chipd__Place place_in(Chipd__Space space, uint64_t buffer, uint64_t offset);
