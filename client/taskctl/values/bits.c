/* Giving a type to tensors whose file has only their bits. */
#include "client/taskctl/values/bits.h"

#include "client/taskctl/base/outcome.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

#include <string.h>

void array_state_type(struct array *array, chipd_dtype dtype) {
    if (!array->stored_as || chipd_dtype_size(dtype) != type_bytes(array->type))
        return;
    /* Naming a type that NumPy has, such as f16, is more likely the wish for a cast. ml_dtypes
     * saves f8e5m2 under the .npy code "f1", so a file with that code cannot hold f8e4m3. */
    bool is_lost_by_numpy = dtype == CHIPD_BF16 || dtype == CHIPD_F8E5M2 ||
                            (dtype == CHIPD_F8E4M3 && strcmp(array->stored_as, "f1") != 0);
    if (dtype != array->type.dtype && !(array->needs_type && is_lost_by_numpy))
        return;
    array->type.dtype = dtype;
    array->stored_as = NULL;
    array->needs_type = false;
}

void array_require_type(const struct array *array, const char *what) {
    if (!array->needs_type)
        return;
    const char *type = "f8e4m3";
    if (type_bytes(array->type) == 2)
        type = "bf16";
    else if (strcmp(array->stored_as, "f1") == 0)
        type = "f8e5m2";
    fail(CHIPD_ERR_UNSUPPORTED,
         "%s holds raw bytes ('%s'), since NumPy's files lose the type of bf16 and fp8; if they "
         "are %s, say so in a signature or with: taskctl copy FILE typed.safetensors --dtype %s",
         what, array->stored_as, type, type);
}

void array_require_numbers(const struct array *array, const char *what) {
    array_require_type(array, what);
    if (array->stored_as)
        fail(CHIPD_ERR_UNSUPPORTED,
             "%s has the element type %s, which chipd lacks; it reads the bits as u8, and cannot "
             "cast them",
             what, array->stored_as);
}
