/* Copy-and-cast between views of any type. Any thread. */
#pragma once

#include "core/tensor/copy_plan.h"

/* Refuses a pair of types that the cast rule does not cover. */
chipd_status copy_check_types(struct type to, struct type from);
/* The same, and shapes that differ. */
chipd_status copy_check(const struct view *to, const struct view *from);
/* Whether the copy leaves every byte of each element as it is. */
bool copy_keeps_bytes(const struct view *to, const struct view *from);
/* Whether both are also one run of bytes in C order. */
bool copy_is_flat(const struct view *to, const struct view *from);

/* Calls `carry_out` with each plan that the copy is made of: one, or between records that differ,
 * one for each field. The padding of the destination is then left alone. The views have passed
 * copy_check(), and `to` overlaps neither itself nor `from`. */
chipd_status copy_each_plan(const struct view *to, const struct view *from,
                            chipd_status (*carry_out)(const struct copy_plan *, void *data),
                            void *data);

/* copy_threads.c: in host memory, on several threads if it is large. */
enum copy_outlook {
    COPY_IS_LAST,
    COPY_HAS_SEQUEL /* another follows at once, so threads with cores to spare stay awake for it */
};
void copy_plan_run(const struct copy_plan *plan, enum copy_outlook outlook);
void copy_views(const struct view *to, const struct view *from, enum copy_outlook outlook);
