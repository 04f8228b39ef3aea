/* Copy-and-cast between views of any type. Any thread. */
#pragma once

#include "core/tensor/copy_plan.h"
#include "core/tensor/copy_threads.h"

/* copy_check_types() refuses a pair of types that the cast rule does not cover. Between records,
 * each field of `to` needs one of its name and shape in `from`. */
chipd_status copy_check_types(struct type to, struct type from);
/* copy_check() refuses what copy_check_types() does, and shapes that differ. */
chipd_status copy_check(const struct view *to, const struct view *from);
/* copy_keeps_bytes() says whether the copy leaves every byte of each element as it is. */
bool copy_keeps_bytes(const struct view *to, const struct view *from);
/* copy_is_flat() says whether the copy is a memcpy(): both views are plain, and of one type. */
bool copy_is_flat(const struct view *to, const struct view *from);

/* copy_each_plan() calls `run` with each plan that the copy is made of, until one fails. There is
 * one plan, except between records that differ. Those have one for each field, and the
 * destination's padding is left alone. The views must have passed copy_check(), and `to` must
 * overlap neither itself nor `from`. */
chipd_status copy_each_plan(const struct view *to, const struct view *from,
                            chipd_status (*run)(const struct copy_plan *, void *data), void *data);

/* copy_views() does a whole copy in host memory, and returns when it is done. The views must be as
 * for copy_each_plan(). */
void copy_views(const struct view *to, const struct view *from, enum copy_outlook outlook);
