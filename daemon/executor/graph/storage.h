/* A storage is what an orchestration's tensor is a view of. This module keeps a run's storages, and
 * the scopes and the memory of its intermediates.
 *
 * Memory goes back to the pool only when its tasks have finished, so using it again makes no edge.
 * An orchestration that allocates faster than that is held back. In a run that replays, memory goes
 * to the segment's block cache at once, and is free from the next segment on.
 *
 * Only the orchestration's thread calls these functions. */
#pragma once

#include "daemon/executor/graph/schedule.h"

#include <chipd/orchestration.h>

enum storage_kind {
    STORAGE_INTERMEDIATE,
    STORAGE_ARGUMENT, /* a tensor of the run */
    /* It has no memory, and stands for the elements of another view in C order. A reshape makes one
     * where strides cannot express the result. */
    STORAGE_RESHAPED,
};

/* docs/internals/composites.md has the diagram. */
enum storage_state {
    STORAGE_SPARE,   /* the struct waits to be used for another storage */
    STORAGE_LIVE,    /* tasks can be submitted for it */
    STORAGE_RETIRED, /* its scope has ended, but its tasks may still run */
};

/* The public header knows it by the struct's name. */
typedef struct chipd_orch_memory {
    enum storage_kind kind;
    enum storage_state state;
    uint64_t serial; /* its tensors have the same; it is 0 unless the storage is live */
    struct device_memory *memory;
    uint64_t offset, size; /* in that memory */
    bool is_input;         /* it is or stands for an input of the run, so no task may write it */
    bool is_null;          /* it is an argument that the client gave as NULL */

    size_t argument;           /* the index in the run of the argument that it is or stands for */
    struct block *block;       /* an intermediate's memory; NULL if it is empty */
    chipd_orch_tensor *source; /* what a reshaped storage stands for */
    unsigned reshape_depth;    /* how many copies lie between it and memory */

    struct region_map regions;
    uint64_t used_streams;          /* a bit for each stream whose tasks have used it */
    task_ref last_use[MAX_STREAMS]; /* on each of those streams */
    uint64_t scope;                 /* the depth of its scope */
    struct list link;               /* in one of the table's lists, or in none */
} storage;

/* The storages of one run. They live in its op's arena. */
struct storage_table {
    struct schedule *schedule;
    struct device_context *context;
    struct arena *arena;
    uint64_t run_number; /* every tensor of the run has it */
    uint64_t latest_serial;
    uint64_t scope;      /* how many scopes are open */
    struct list scoped;  /* the live storages that end with a scope, the newest first */
    struct list retired; /* the oldest first */
    struct list spare;
    uint64_t retired_bytes, retired_count;
    struct block *pinned; /* host memory for what the thread waits for, or NULL */
};

/* storage_table_init() makes an empty table for the op. The schedule need not be open yet. */
void storage_table_init(struct storage_table *table, struct schedule *schedule, struct op *op);
/* storage_table_release() gives all memory back. All tasks must have finished. */
void storage_table_release(struct storage_table *table);
/* storage_table_make_room() must come before a task that takes `size` bytes from the pool while it
 * adds its commands. It may block until earlier tasks have run. */
chipd_status storage_table_make_room(struct storage_table *table, uint64_t size);
/* storage_table_pin() makes `pinned` at least `size` bytes large. Its content may be lost. */
chipd_status storage_table_pin(struct storage_table *table, uint64_t size);

/* storage_scope_begin() opens a scope. */
void storage_scope_begin(struct storage_table *table);
/* storage_scope_end() retires the storages of the innermost scope. It fails if none is open. */
chipd_status storage_scope_end(struct storage_table *table);

/* storage_create() makes a live storage that has no memory and no scope yet. It returns NULL if the
 * arena has no room. */
storage *storage_create(struct storage_table *table, enum storage_kind kind);
/* storage_allocate() makes an intermediate that has no scope yet, and whose bytes are undefined. It
 * may block until earlier tasks have run. */
chipd_status storage_allocate(struct storage_table *table, uint64_t size, storage **out);
/* storage_add_to_scope() has the storage retired at the end of the innermost scope. */
void storage_add_to_scope(struct storage_table *table, storage *made);
/* storage_retire() ends a storage. Its memory is used again once its tasks have run. */
void storage_retire(struct storage_table *table, storage *ended);

/* storage_note_use() notes the latest task that uses the storage on that task's stream. */
static inline void storage_note_use(storage *used, task_ref task) {
    assert(used->state == STORAGE_LIVE);
    used->used_streams |= UINT64_C(1) << task_stream(task);
    used->last_use[task_stream(task)] = task;
}
