/* What all kinds of task have in common: a task gets its edges, then its stream, and then adds its
 * commands. Copies are here too, since a task on a reshaped view is made of them. Only the
 * orchestration's thread calls these functions. */
#pragma once

#include "daemon/executor/graph/views.h"
#include "daemon/executor/staging/stage.h"
#include "daemon/executor/staging/transfer.h"

/* What one run's tasks are submitted to. */
struct task_context {
    struct op *op;
    struct stage *stage;
    struct schedule *schedule;
    struct storage_table *storages;
    task_ref *edges; /* the explicit ones, which the next task is to follow */
    size_t edge_count, edge_capacity;
    task_ref last_task;     /* what the orchestration is told its latest task is */
    uint64_t current_index; /* of the task that an error is about */
};

/* A task lasts only while it is submitted. Each kind embeds it in a struct of its own. */
struct task {
    const char *name;
    struct operand *operands; /* for both callbacks, those that are not empty have memory */
    size_t count;
    bool is_awaited; /* task_submit() blocks until the task has run; it has one operand */
    /* This may be NULL. It is called before the task has a stream, and may block. */
    chipd_status (*prepare)(struct task_context *, struct task *);
    /* This adds the task's commands. It must not wait for other tasks. */
    chipd_status (*encode)(struct task_context *, struct task *, const struct encoder *);
};

/* task_submit() gives the task to the device, behind the tasks that it conflicts with. If an
 * operand is a reshaped view, copies come before and after it as tasks of their own. */
chipd_status task_submit(struct task_context *context, struct task *task);
/* task_add_edge() makes the next task follow an earlier one. It accepts 0, which is no task. */
chipd_status task_add_edge(struct task_context *context, task_ref earlier);
/* task_copy() submits a copy, which may change the layout and the type. */
chipd_status task_copy(struct task_context *context, const struct operand *to,
                       const struct operand *from);

/* operand_side() returns the operand as one end of a transfer. */
struct side operand_side(const struct operand *operand);
/* task_transfer() is transfer() for a task's `encode`. It loads the built-in kernels if need be. */
chipd_status task_transfer(const struct encoder *encoder, const struct side *to,
                           const struct side *from, struct fence **done);
