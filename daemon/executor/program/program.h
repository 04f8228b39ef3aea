/* A program is a callable as the executor holds it: compiled, loaded and ready to run. Only the
 * event loop calls these functions, except where one says otherwise. Any thread may read a ready
 * program that it has a reference to. */
#pragma once

#include "core/base/error.h"
#include "daemon/executor/program/builtins.h"
#include "daemon/executor/program/graph_cache.h"
#include "daemon/executor/program/kernel_cache.h"
#include "daemon/executor/program/shared_object.h"

/* All the code that an executor has loaded. Any thread may use its kernels and its graphs. */
struct program_cache {
    struct thread_pool *loaders;
    struct map programs; /* by hash_key() */
    struct kernel_cache kernels;
    struct graph_cache graphs;
    struct builtins builtins;
};

enum program_state {
    PROGRAM_UNLOADED,
    PROGRAM_LOADING, /* a loader thread has it */
    PROGRAM_READY,
    PROGRAM_FAILED /* its error waits for the next run */
};

struct program {
    struct program_cache *cache;
    enum program_state state;
    size_t references;
    uint8_t hash[CHIPD_HASH_BYTES];

    /* These are set once it is ready. */
    chipd_callable *callable;
    char label[MAX_LABEL_BYTES];      /* for messages */
    const chipd_signature *signature; /* NULL for a composite that declares none */
    struct kernel **kernels;          /* those of the children, or the callable's own one */
    size_t kernel_count;
    bool prints;
    struct shared_object orchestration;

    /* These are what a composite's runs have shown. The thread of any run may write them. */
    _Atomic uint64_t tasks_run;
    atomic_bool branches;
    struct replay_history history;

    /* The supervisor sets these after a crash. */
    bool is_quarantined; /* its runs have the device to themselves, until one has succeeded */
    uint64_t not_before; /* none of its runs starts before this time */

    int fd;              /* the serialized callable, until it is loaded */
    uint64_t command_id; /* of the command that waits for it to load, or 0 */
    struct work_item work;
    struct saved_error error;
};

/* program_cache_init() makes an empty cache, which lasts as long as the process. */
void program_cache_init(struct program_cache *cache, struct device_context *context,
                        struct thread_pool *loaders);
/* program_add() registers the serialized callable in `fd`, and takes that descriptor. With a
 * command's id, it starts to load the program and answers the command later. With 0, the program is
 * loaded at its first use. */
chipd_status program_add(struct program_cache *cache, const uint8_t *hash, int fd,
                         uint64_t command_id);
/* program_remove() unregisters the program, which goes once its runs have ended. */
void program_remove(struct program_cache *cache, const uint8_t *hash);
/* program_find() returns the registered program without adding a reference, or NULL. */
struct program *program_find(struct program_cache *cache, const uint8_t *hash);
/* program_acquire() returns a reference to the ready program, or CHIPD_PENDING while it loads. */
chipd_status program_acquire(struct program_cache *cache, const uint8_t *hash,
                             struct program **out);
/* program_unref() drops a reference, and accepts NULL. */
void program_unref(struct program *program);

/* program_kernel_name() returns what messages and profiles call one of the program's kernels: the
 * child's name if it has one, and otherwise the kernel's own. Any thread may call it. */
const char *program_kernel_name(const struct program *program, size_t index);
/* program_find_child() finds a child's id by the child's own name, or else by its kernel's. Any
 * thread may call it. */
chipd_status program_find_child(const struct program *program, const char *name, int32_t *id);
