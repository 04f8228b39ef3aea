/* Between types and views and their messages. A message borrows from its source, and what is read
 * borrows from the message and lives in the arena. Any thread. */
#pragma once

#include "core/base/arena.h"
#include "core/tensor/view.h"
#include "worker.pb-c.h"

/* For a field `record`. */
char *type_record_text(struct type type);
chipd_status type_from_message(struct arena *arena, Chipd__DType dtype, const char *record,
                               struct type *out);

Chipd__Layout layout_to_message(const struct view *view);
/* The view has no address yet. */
chipd_status layout_from_message(struct arena *arena, const Chipd__Layout *message, size_t rank,
                                 const int64_t *shape, struct view *out);

Chipd__Place place_in(Chipd__Space space, uint64_t buffer, uint64_t offset);
