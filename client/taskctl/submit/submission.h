/* A submission: what `taskctl submit` or `taskctl replay` has been asked to do. */
#pragma once

#include "client/taskctl/command/command.h"
#include "client/taskctl/submit/bindings.h"

#include <chipd/chipd.h>

struct submission {
    const struct command *command;
    const char *name; /* Names the callable in the output. */
    struct bindings bindings;
    double rtol, atol;
    bool check;       /* --check */
    size_t repeats;   /* 0 without --repeat. */
    uint32_t queues;  /* 0 leaves the choice to the worker. */
    uint32_t profile; /* The level of profiling, or 0. */
    int32_t priority;
    bool runs_again;      /* There are several runs, so each needs its tensors restored. */
    chipd_worker *worker; /* NULL until submission_connect(). */
};

/* submission_from() reads the settings of the command line. The caller adds the bindings. */
struct submission submission_from(const struct command *command, const char *name);
/* submission_connect() connects to the worker. From then on, Ctrl-C and --timeout cancel. */
void submission_connect(struct submission *submission);
/* submission_restore_tensors() gives the tensors that runs write what they held before the first
 * run. The first call saves that. It does nothing unless `runs_again` is set. */
void submission_restore_tensors(struct submission *submission);
