/* Resident tensors by their names. Each `text` is "@NAME". The functions block on the worker. */
#pragma once

#include "client/taskctl/values/array.h"

#include <chipd/chipd.h>

/* resident_find() opens a tensor, and applies any view that follows its name. If there is no such
 * tensor, it returns false for a name alone, and fails for a view. */
bool resident_find(chipd_worker *worker, const char *text, struct array *out);
/* resident_fail_missing() fails because there is no tensor of this name. */
_Noreturn void resident_fail_missing(const char *text);
/* resident_check_new() refuses a name that is not allowed. It also refuses any name on a private
 * worker, where the tensor would end with the command. */
void resident_check_new(chipd_worker *worker, const char *text);
/* resident_create_like() makes a tensor of zeros with the model's type and shape, and no name. */
struct array resident_create_like(chipd_worker *worker, const struct array *model, bool is_durable);
