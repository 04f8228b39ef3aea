/* A tenant's resident tensors, as its executor reports them: which there are, their names and
 * marks, and the host copies of the durable ones. The next executor is told all of this. A tensor
 * lasts while it has a name or some channel has it open. */
#pragma once

#include "core/base/map.h"
#include "daemon/shared/names.h"
#include "daemon/supervisor/process/control.h"
#include "daemon/supervisor/tenant/account/user.h"

struct tensor_table {
    struct user *user;
    struct control *control;
    struct map by_serial;
    struct names names;
};

/* The tensors that one channel has open. A zeroed set is empty. */
struct open_tensors {
    struct map by_buffer; /* by the number that the channel's client knows each by */
};

/* tensor_table_init() sets up an empty table, which borrows the other arguments. */
void tensor_table_init(struct tensor_table *table, struct user *user, struct control *control);

/* tensor_table_clear() drops all tensors and names. No channel may have a tensor open. */
void tensor_table_clear(struct tensor_table *table);

/* tensor_table_find() returns the metadata of the tensor with the given serial, or NULL. */
struct buffer_metadata *tensor_table_find(const struct tensor_table *table, uint64_t serial);

/* tensor_table_apply() records that a tensor was created, opened, closed, named or unnamed. It
 * ignores a change that makes no sense. `opened` belongs to the change's channel, and is NULL if
 * that has gone. For a durable tensor it takes `*fd`, and sets that to -1. */
void tensor_table_apply(struct tensor_table *table, const Chipd__Change *change,
                        struct open_tensors *opened, int *fd);

/* tensor_table_mark_lost() marks all tensors but the durable ones, when their executor has gone. */
void tensor_table_mark_lost(struct tensor_table *table);

/* tensor_table_send_all() tells a new executor about all tensors and names. */
void tensor_table_send_all(struct tensor_table *table);

/* open_tensors_send_all() then tells it which of them one channel has open. */
void open_tensors_send_all(const struct open_tensors *opened, struct control *control,
                           uint64_t channel_id);

/* open_tensors_close_all() closes them, and leaves the set empty. */
void open_tensors_close_all(struct open_tensors *opened);
