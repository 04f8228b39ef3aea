/* Finding and making resident tensors. */
#include "client/taskctl/operands/resident.h"

#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/view.h"

#include <string.h>

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-/"

void resident_fail_missing(const char *text) {
    fail(CHIPD_ERR_NOT_FOUND, "there is no resident tensor %s; taskctl ls lists them", text);
}

bool resident_find(chipd_worker *worker, const char *text, struct array *out) {
    char *base = format("%s", text);
    /* A name may end in ".T", so views are cut off only until a tensor is found. */
    do {
        chipd_resident *resident;
        chipd_status status = strchr(base, '[') ? CHIPD_ERR_NOT_FOUND
                                                : chipd_resident_open(worker, base + 1, &resident);
        if (!status) {
            *out = array_view(array_from_tensor(chipd_resident_inspect(resident)->tensor),
                              text + strlen(base), text);
            return true;
        }
        if (status != CHIPD_ERR_NOT_FOUND)
            check(status);
    } while (view_strip_last(base));
    if (strcmp(base, text) != 0)
        resident_fail_missing(base);
    return false;
}

void resident_check_new(chipd_worker *worker, const char *text) {
    if (text[1 + strspn(text + 1, NAME_BYTES)])
        fail_usage("'%s' cannot name a resident tensor; use letters, digits and _ . - /", text);
    if (chipd_worker_inspect(worker)->is_private)
        fail(CHIPD_ERR_UNREACHABLE,
             "%s would go with the private worker when this command ends; start chipd to keep it",
             text);
}

struct array resident_create_like(chipd_worker *worker, const struct array *model,
                                  bool is_durable) {
    chipd_tensor like = array_as_tensor(model);
    if (is_durable)
        like.flags |= CHIPD_DURABLE;
    chipd_resident *resident;
    check(chipd_resident_create(worker, &like, &resident));
    return array_from_tensor(chipd_resident_inspect(resident)->tensor);
}
