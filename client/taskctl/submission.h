/* What taskctl submit and replay do: run a callable, check it, time it and report it. */
#pragma once

#include "bindings.h"
#include "source.h"

struct submission {
    const struct command *command;
    const char *name;
    struct bindings bindings;
    double rtol, atol;
    bool check;
    size_t repeats;
    uint32_t queues, profile;
    int32_t priority;
    bool runs_again; /* so what it writes has to be put back first */
    chipd_worker *worker;
};

/* In milliseconds. */
struct spread {
    double median, least, most;
};

/* One callable with one launch shape. */
struct trial {
    const chipd_callable *callable;
    chipd_launch launch;
    bool is_quiet; /* about what its kernels print */

    const chipd_signature *signature;
    chipd_args *args;
    double register_ms, run_ms;
    struct spread device, staging, total; /* of the repeats */
    chipd_run_report report;              /* of the latest run, without what it printed */
};

static inline bool trial_is_composite(const struct trial *trial) {
    return chipd_callable_inspect(trial->callable)->format == CHIPD_SHARED_OBJECT;
}

/* submit.c. With the settings of the command line, and no bindings yet. */
struct submission submission_from(const struct command *command, const char *name);
/* Connects, and from then on Ctrl-C and --timeout cancel. */
void submission_connect(struct submission *submission);
/* Runs a trial that has been prepared, times it if that was asked for, and says so. */
void submission_run(struct submission *submission, struct trial *trial);

/* profiling.c. The last shows the latest run's profile, as the command line asks. */
uint32_t profiling_level(const struct command *command);
void profiling_check_files(const struct submission *submission);
void profiling_report(const struct submission *submission, const struct trial *trial);

/* launch.c. `variant` may be NULL. */
chipd_launch launch_from(const struct command *command, const struct variant *variant);
/* launch_default_grid() gives the grid that the library chooses, such as "64", or else NULL. */
const char *launch_default_grid(const struct submission *submission, const struct trial *trial);
/* launch_with_grid() gives the trial's launch with that grid written out. */
chipd_launch launch_with_grid(const struct submission *submission, const struct trial *trial);
/* launch_lacks_grid() says whether the library will refuse the trial for want of a grid. */
bool launch_lacks_grid(const struct submission *submission, const struct trial *trial);

/* trial.c */
void trial_prepare(struct submission *submission, struct trial *trial);
void trial_run(struct submission *submission, struct trial *trial);
void trial_time(struct submission *submission, struct trial *trial, size_t repeats);
void trial_put_timings(json_object *json, const struct trial *trial);
/* Gives the tensors that runs write what they had before the first. */
void submission_rewind(struct submission *submission);

/* guards.c: has `run` run it with every tensor between guard zones, and looks at those and at the
 * inputs. The results are delivered only if all is well. */
void run_guarded(struct submission *submission, struct trial *trial,
                 void (*run)(const struct submission *, struct trial *, const chipd_args *,
                             const chipd_launch *));

/* sweep.c: tries every variant of the source, and gives the best one, prepared. Returns how those
 * differ that do, or NULL. */
const char *sweep(struct submission *submission, const char *path, struct bytes content,
                  struct trial *best);

/* results.c. The first gives how they differ from what was expected, or NULL. The second saves and
 * prints them, and ends the command if they differ or if `also_differs` is not NULL. */
const char *results_compare(const struct submission *submission);
void results_report(const struct submission *submission, const char *also_differs);

/* recording.c. The first comes before the run, so that there is a file whatever the run does. */
void recording_begin(const struct submission *submission, const struct trial *trial,
                     const char *path);
void recording_add_results(const struct submission *submission, const char *path);
/* Says what a run was given and what it gave, and returns its callable. NULL for another file. */
const chipd_callable *recording_describe(const char *path, struct bytes content);
