/* Trying every variant of a sweep, and ranking them. */
#include "client/taskctl/submit/sweep.h"

#include "client/taskctl/base/files.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/operands/callable.h"
#include "client/taskctl/operands/sweep_point.h"
#include "client/taskctl/submit/arguments.h"
#include "client/taskctl/submit/bindings.h"
#include "client/taskctl/submit/launch.h"
#include "client/taskctl/submit/results.h"
#include "client/taskctl/submit/run.h"
#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/sweep_axes.h"
#include "client/taskctl/submit/variant.h"

#include <stdlib.h>
#include <string.h>

/* Each variant is timed so often if --repeat is not given. */
#define DEFAULT_REPEATS 10

/* One variant, and what has come of it. */
struct candidate {
    struct submission *submission;
    struct sweep_point point;
    const char *label; /* Such as "TILE=8 WPT=2". */
    size_t index;      /* Its place before the ranking, which breaks ties. */

    struct variant variant;
    const char *difference; /* How its results differ from --expect, or NULL. */
    struct failure failure;
    bool was_stopped; /* --timeout or Ctrl-C has stopped it. */
};

/* The verdicts go from the best to the worst. */
enum verdict {
    VERDICT_OK,
    VERDICT_DIFFERS,
    VERDICT_FAILED,
    VERDICT_STOPPED
};

static const char *label_of(const struct sweep_point *point) {
    const char *label = "";
    for (size_t i = 0; i < point->count; i++)
        label = format("%s%s%s=%s", label, i ? " " : "", point->settings[i].name,
                       point->settings[i].value);
    return label;
}

static void try_candidate(void *data) {
    struct candidate *candidate = data;
    struct submission *submission = candidate->submission;
    candidate->variant.launch = launch_from(submission->command, &candidate->point);
    bindings_apply(&submission->bindings, &candidate->point);
    variant_prepare(submission, &candidate->variant);
    variant_run(submission, &candidate->variant);
    candidate->difference = results_compare(submission);
    variant_time(submission, &candidate->variant,
                 submission->repeats ? submission->repeats : DEFAULT_REPEATS);
}

static enum verdict verdict_of(const struct candidate *candidate) {
    if (candidate->failure.status)
        return candidate->was_stopped ? VERDICT_STOPPED : VERDICT_FAILED;
    return candidate->difference ? VERDICT_DIFFERS : VERDICT_OK;
}

static int by_rank(const void *first, const void *second) {
    const struct candidate *a = first, *b = second;
    if (verdict_of(a) != verdict_of(b))
        return verdict_of(a) < verdict_of(b) ? -1 : 1;
    if (!a->failure.status && a->variant.device.median != b->variant.device.median)
        return a->variant.device.median < b->variant.device.median ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

/* gist_of() returns one line of a message. That is the first with "error" in it, since a build's
 * first line only says that it failed. */
static const char *gist_of(const char *message) {
    const char *error = strstr(message, "error"), *line = error ? error : message;
    while (line > message && line[-1] != '\n')
        line--;
    return format("%.*s", (int)strcspn(line, "\n"), line);
}

static void show(const struct candidate *all, size_t count) {
    static const char *const verdicts[] = {"ok", "differs", "failed", "stopped"};
    json_object *list = put(outcome_json(), "sweep", json_object_new_array());
    say("%4s %10s  %-22s %10s  variant\n", "rank", "device ms", "(range)", "total ms");
    for (const struct candidate *at = all; at < all + count; at++) {
        const char *problem = at->failure.status ? at->failure.message : at->difference;
        json_object *json = append(list, json_object_new_object());
        json_object *settings = put(json, "variant", json_object_new_object());
        for (size_t i = 0; i < at->point.count; i++)
            put_text(settings, at->point.settings[i].name, at->point.settings[i].value);
        put_text(json, "outcome", verdicts[verdict_of(at)]);
        if (at->failure.status) {
            say("%4s %10s  %-22s %10s  %s", "-", "-", "", "-", at->label);
        } else {
            variant_put_timings(json, &at->variant);
            say("%4s %10.4f  %-22s %10.4f  %s", problem ? "-" : format("%td", at - all + 1),
                at->variant.device.median,
                format("(%.4f to %.4f)", at->variant.device.least, at->variant.device.most),
                at->variant.total.median, at->label);
        }
        if (problem) {
            put_text(json, "message", problem);
            say_in(RED, "  %s: %s", verdicts[verdict_of(at)], gist_of(problem));
        }
        say("\n");
    }
}

static void rank_and_show(struct candidate *all, size_t count) {
    qsort(all, count, sizeof *all, by_rank);
    show(all, count);
}

/* stop_if_interrupted() ends the command if --timeout or Ctrl-C has stopped the running variant.
 * It first shows the ranking so far, which is still worth having. */
static void stop_if_interrupted(struct candidate *all, size_t running, size_t count,
                                bool has_timeout) {
    struct failure reason = outcome_interruption();
    /* The worker's own deadline is for each run, and --timeout is for all. */
    if (!reason.status && has_timeout && all[running].failure.status == CHIPD_ERR_DEADLINE)
        reason = all[running].failure;
    if (!reason.status || !all[running].failure.status)
        return;
    all[running].failure = reason;
    all[running].was_stopped = true;
    outcome_interrupt(reason.status,
                      format("%s; %s was running, as variant %zu of %zu", reason.message,
                             all[running].label, running + 1, count));
    rank_and_show(all, running + 1);
    outcome_check_interrupted();
}

static void restore_tensors(void *submission) {
    submission_restore_tensors(submission);
}

/* fail_if_one_went_wrong() fails if a variant has crashed or written astray. That is a fault in
 * the kernel, which the other variants may have too. A variant that does not build or launch is
 * merely unfit. */
static void fail_if_one_went_wrong(struct submission *submission, const struct candidate *all,
                                   size_t count) {
    for (const struct candidate *at = all; at < all + count; at++) {
        chipd_status status = at->failure.status;
        if (status != CHIPD_ERR_EXECUTOR_DIED && !(submission->check && status == CHIPD_ERR_RUN))
            continue;
        outcome_try(restore_tensors, submission);
        fail_with(status, format("with %s: %s", at->label, at->failure.message));
    }
}

const char *sweep_run(struct submission *submission, const char *path, struct bytes content,
                      struct variant *best) {
    struct axes axes = axes_read(submission, path, content);
    size_t count = axes.point_count, wrong = 0;
    struct candidate *all = allocate(count * sizeof *all);
    /* Mistakes in the build options come out before anything runs. */
    for (size_t i = 0; i < count; i++) {
        struct sweep_point point = axes_point(&axes, i);
        const chipd_callable *callable =
            callable_load_with_options(submission->command, path, content, &point);
        all[i] = (struct candidate){.submission = submission,
                                    .point = point,
                                    .label = label_of(&point),
                                    .index = i,
                                    .variant = {.callable = callable, .is_quiet = true}};
    }
    for (size_t i = 0; i < count; i++) {
        all[i].failure = outcome_try(try_candidate, &all[i]);
        stop_if_interrupted(all, i, count, submission->command->values[OPTION_TIMEOUT]);
        if (verdict_of(&all[i]) == VERDICT_DIFFERS)
            wrong++;
    }
    rank_and_show(all, count);
    fail_if_one_went_wrong(submission, all, count);
    if (all->failure.status) {
        if (all->variant.args)
            submission_restore_tensors(submission);
        fail_with(all->failure.status,
                  format("no variant ran; with %s: %s", all->label, all->failure.message));
    }
    if (!bindings_have(&submission->bindings, OPTION_EXPECT))
        note("without --expect, the variants' results are not checked");
    *best = all->variant;
    best->is_quiet = false;
    bindings_apply(&submission->bindings, &all->point);
    best->args = bindings_resolve(&submission->bindings, best->signature);
    submission->name = format("%s with %s", submission->name, all->label);
    return wrong ? format("%zu of %zu variants differ from what was expected", wrong, count) : NULL;
}
