/* A callable as the executor holds it: compiled, loaded and ready to run. The dispatch loop calls
 * these; any thread may read a ready program that it holds. */
#pragma once

#include "core/error.h"
#include "daemon/executor/executor.h"
#include "daemon/executor/program/shared_object.h"

enum program_state {
    PROGRAM_UNLOADED,
    PROGRAM_LOADING,
    PROGRAM_READY,
    PROGRAM_FAILED
};

struct program {
    enum program_state state;
    uint8_t hash[CHIPD_HASH_BYTES];
    struct saved_error error;

    chipd_callable *callable;
    char label[MAX_LABEL_BYTES];      /* for messages */
    const chipd_signature *signature; /* NULL for a composite that declares none */
    struct kernel **kernels;          /* of the children, or the callable's own */
    size_t kernel_count;
    bool prints;
    struct shared_object orchestration;
    /* What its runs have shown; any of them may write these. */
    _Atomic uint64_t tasks_run;
    atomic_bool branches;
    struct replay_history history;

    bool is_distrusted;  /* its runs go alone, until one has succeeded */
    uint64_t not_before; /* and none starts before this */

    struct executor *executor;
    size_t references;
    int fd; /* the serialized callable, until it is loaded */
    uint64_t ticket;
    struct errand errand;
};

/* Takes `fd`. With a ticket it is loaded now, and the outcome reported; else on first use. */
chipd_status program_add(struct executor *executor, const uint8_t *hash, int fd, uint64_t ticket);
/* It goes when its runs have ended. */
void program_remove(struct executor *executor, const uint8_t *hash);
/* NULL if it is not registered. */
struct program *program_find(struct executor *executor, const uint8_t *hash);
/* Gives a reference to a ready program, or CHIPD_PENDING while it loads. */
chipd_status program_acquire(struct executor *executor, const uint8_t *hash, struct program **out);
/* Any thread: by the child's own name, or else by its kernel's. */
chipd_status program_find_child(const struct program *program, const char *name, int32_t *id);
/* Accepts NULL. */
void program_release(struct program *program);
