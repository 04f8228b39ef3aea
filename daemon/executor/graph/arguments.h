/* The run's arguments, as an orchestration sees them. Each is found by its name if `name` is not
 * NULL, and otherwise by its position among the tensors or among the scalars. Names and positions
 * are the signature's if there is one, and otherwise those that the client gave. Only the
 * orchestration's thread calls these functions. */
#pragma once

#include "daemon/executor/graph/storage.h"
#include "daemon/executor/staging/stage.h"

struct argument_table {
    const struct run *run;
    const struct storage_table *storages;
    storage **tensors; /* for each argument; NULL for a scalar, or if it is the same as another */
    size_t tensor_count, scalar_count;
};

/* argument_table_init() makes a storage for each of the staged tensors. */
chipd_status argument_table_init(struct argument_table *table, const struct stage *stage,
                                 struct storage_table *storages);
/* argument_get_tensor() makes a view of a whole tensor. A NULL one is empty. */
chipd_status argument_get_tensor(const struct argument_table *table, const char *name,
                                 size_t position, chipd_orch_tensor *out);
/* argument_get_scalar() converts a number to `dtype`. With a dtype of 0, it gives the word as it
 * is.
 */
chipd_status argument_get_scalar(const struct argument_table *table, const char *name,
                                 size_t position, chipd_dtype dtype, struct scalar *value);
/* argument_get_struct() copies a struct that was given by value, which must have that size. */
chipd_status argument_get_struct(const struct argument_table *table, const char *name,
                                 size_t position, void *out, size_t size);
