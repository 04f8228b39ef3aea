/* The worker's side of <chipd/orchestration.h>. While the function runs, its thread has the run,
 * the op's arenas and the op's queue to itself. */
#pragma once

#include "daemon/executor/graph/schedule.h"
#include "daemon/executor/staging/run.h"

/* What a tensor is a view of: an argument, an intermediate, or a reshaped view. */
typedef struct chipd_orch_memory {
    uint64_t serial; /* 0 once its scope has ended */
    struct device_memory *memory;
    uint64_t offset, size;
    bool is_input, is_null;
    struct placed *argument; /* if it is one */
    struct block *block;
    /* If `copies` is not 0, it has no memory. It stands for the elements of `source` in C order,
     * which are that many copies away from memory. */
    unsigned copies;
    chipd_orch_tensor *source;

    struct region_map regions;
    uint64_t used_tracks;
    task_ref last_use[MAX_TRACKS]; /* on each track that has a bit */
    uint64_t scope;
    struct list link;
} storage;

/* A tensor that has been checked, as one task uses it. */
struct operand {
    storage *storage;
    struct view view; /* in that */
    uint64_t bytes;
    bool writes, is_dense;
    struct region *region;
};

struct graph {
    chipd_orch public;
    struct run *run;
    struct schedule schedule;
    storage **arguments; /* as the run's; NULL for a scalar */

    struct list scoped;  /* the newest first */
    struct list retired; /* whose tasks may still run, the oldest first */
    struct list spare;
    uint64_t scope, serials;
    uint64_t retired_bytes, retired_count;

    task_ref *edges; /* that the next task is to follow */
    size_t edge_count, edge_room;
    uint64_t task_at_hand; /* its index, for a message */
    struct block *pinned;  /* for what the thread waits for */

    struct saved_error error;
    struct work_item work_item;
    void (*done)(struct run *, chipd_status);
};

/* arguments.c */
chipd_status arguments_adopt(struct graph *graph);
chipd_status argument_tensor(struct graph *graph, const char *name, size_t position,
                             chipd_orch_tensor *out);
chipd_status argument_scalar(const struct run *run, const char *name, size_t position,
                             chipd_dtype dtype, struct scalar *value);
chipd_status argument_struct(const struct run *run, const char *name, size_t position, void *out,
                             size_t size);

/* storage.c. The first has no memory and no scope yet; NULL if there is no room. */
storage *storage_create(struct graph *graph);
chipd_status storage_allocate(struct graph *graph, uint64_t size, storage **out);
void storage_add_to_scope(struct graph *graph, storage *made);
/* Nothing more will be submitted for it. */
void storage_retire(struct graph *graph, storage *ended);
chipd_status scope_end(struct graph *graph);
/* When all tasks have finished. */
void storage_release_all(struct graph *graph);
/* Before a task that takes this much from the pool as it is dispatched. */
chipd_status storage_make_room(struct graph *graph, uint64_t size);
/* `graph->pinned`, with at least this size. */
chipd_status storage_pin(struct graph *graph, uint64_t size);

/* views.c. An orchestration that sets another type need not clear the record. */
static inline struct type tensor_type(const chipd_orch_tensor *tensor) {
    return (struct type){tensor->dtype, tensor->dtype == CHIPD_RECORD ? tensor->record : NULL};
}
void tensor_make_dense(const struct graph *graph, storage *of, struct type type, uint32_t rank,
                       const int64_t *shape, chipd_orch_tensor *out);
/* It borrows from the tensor. */
chipd_status operand_read(const struct graph *graph, const chipd_orch_tensor *tensor, bool writes,
                          struct operand *out);
chipd_status tensor_slice(const struct graph *graph, const chipd_orch_tensor *of,
                          const chipd_orch_range *ranges, size_t count, chipd_orch_tensor *out);
chipd_status tensor_transpose(const struct graph *graph, const chipd_orch_tensor *of,
                              const uint32_t *axes, chipd_orch_tensor *out);
chipd_status tensor_reshape(struct graph *graph, const chipd_orch_tensor *of, uint32_t rank,
                            const int64_t *shape, chipd_orch_tensor *out);
chipd_status tensor_element(const struct graph *graph, const chipd_orch_tensor *of, int64_t index,
                            chipd_orch_tensor *out);

/* task.c: what all kinds of task have in common. */
struct task {
    const char *name;
    struct operand *operands;
    size_t count;
    bool is_awaited;
    /* These get operands that have memory. The first may be NULL; it comes before the task has a
     * place, and may wait. The second queues the commands. */
    chipd_status (*prepare)(struct graph *, struct task *);
    chipd_status (*dispatch)(struct graph *, struct task *, struct queue *);
};
chipd_status task_submit(struct graph *graph, struct task *task);
/* Adds an explicit edge to the next one. */
chipd_status task_follow(struct graph *graph, task_ref earlier);
struct side operand_side(const struct operand *operand);
/* A transfer as a part of the task at hand. */
chipd_status task_transfer(struct graph *graph, struct queue *queue, const struct side *to,
                           const struct side *from, struct fence **done);

/* launch.c. The first reads a number, a struct or a size of local memory. */
chipd_status scalar_from_arg(const chipd_orch_arg *given, struct scalar *out);
chipd_status task_launch(struct graph *graph, size_t child, const chipd_launch *launch,
                         const chipd_orch_arg *given, size_t count);

/* moves.c */
chipd_status task_copy(struct graph *graph, const struct operand *to, const struct operand *from);
/* `value` is one element, or NULL for zeros. */
chipd_status task_fill(struct graph *graph, const struct operand *to, const void *value);
/* `values` is in host memory, and has the operand's shape. */
chipd_status task_read(struct graph *graph, const struct view *values, const struct operand *from);
chipd_status task_write(struct graph *graph, const struct operand *to, const struct view *values);
