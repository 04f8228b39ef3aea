/* --sweep: every combination of block sizes and macro values, checked and ranked. */
#include "outcome.h"
#include "submission.h"

#include <stdlib.h>
#include <string.h>

#define MAX_VARIANTS 4096
#define USUAL_REPEATS 10

struct axis {
    const char *name;
    const char **values;
    size_t count;
};

struct candidate {
    struct submission *submission;
    struct variant variant;
    const char *label;
    json_object *settings;
    size_t index;

    struct trial trial;
    const char *difference;
    struct failure failure;
};

static struct axis read_axis(const char *text) {
    char *rest = format("%s", text);
    struct axis axis = {strsep(&rest, "="), allocate(strlen(text) * sizeof(void *)), 0};
    /* With semicolons between them, values may hold commas. */
    for (const char *value; rest && (value = strsep(&rest, strchr(text, ';') ? ";" : ","));)
        if (*value)
            axis.values[axis.count++] = value;
    if (!*axis.name || !axis.count)
        fail_usage("--sweep takes MACRO=A,B,C or block=64,128 or block=16x16,32x8, not '%s'", text);
    return axis;
}

static struct axis *read_axes(const struct command *command, size_t *count, size_t *variants) {
    struct axis *axes = allocate(command->given_count * sizeof *axes);
    for (size_t i = 0; i < command->given_count; i++) {
        if (command->given[i].option != OPTION_SWEEP)
            continue;
        struct axis axis = axes[(*count)++] = read_axis(command->given[i].value);
        for (size_t j = 0; j + 1 < *count; j++)
            if (strcmp(axes[j].name, axis.name) == 0)
                fail_usage("--sweep names %s twice", axis.name);
        if (strcmp(axis.name, "block") == 0 && command->values[OPTION_BLOCK])
            fail_usage("give --block or --sweep block=..., not both");
        if ((*variants *= axis.count) > MAX_VARIANTS)
            fail(CHIPD_ERR_LIMIT, "--sweep has over %d combinations", MAX_VARIANTS);
    }
    return axes;
}

static void choose_variant(struct candidate *candidate, const struct axis *axes, size_t count) {
    struct variant *variant = &candidate->variant;
    variant->macros = allocate(count * sizeof(void *));
    candidate->settings = json_for_command(json_object_new_object());
    candidate->label = "";
    for (size_t i = 0, rest = candidate->index; i < count; rest /= axes[i++].count) {
        const char *value = axes[i].values[rest % axes[i].count],
                   *setting = format("%s=%s", axes[i].name, value);
        if (strcmp(axes[i].name, "block") == 0)
            variant->block = value;
        else
            variant->macros[variant->macro_count++] = setting;
        put_text(candidate->settings, axes[i].name, value);
        candidate->label = format("%s%s%s", candidate->label, i ? " " : "", setting);
    }
}

static void try_candidate(void *data) {
    struct candidate *candidate = data;
    struct submission *submission = candidate->submission;
    trial_prepare(submission, &candidate->trial);
    trial_run(submission, &candidate->trial);
    candidate->difference = results_compare(submission);
    trial_time(submission, &candidate->trial,
               submission->repeats ? submission->repeats : USUAL_REPEATS);
}

static int standing_of(const struct candidate *candidate) {
    return candidate->failure.status ? 2 : candidate->difference != NULL;
}

static int by_merit(const void *first, const void *second) {
    const struct candidate *a = first, *b = second;
    if (standing_of(a) != standing_of(b))
        return standing_of(a) - standing_of(b);
    if (!a->failure.status && a->trial.device.median != b->trial.device.median)
        return a->trial.device.median < b->trial.device.median ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

/* A build's first line only says that it failed. */
static const char *gist_of(const char *message) {
    const char *error = strstr(message, "error"), *line = error ? error : message;
    while (line > message && line[-1] != '\n')
        line--;
    return format("%.*s", (int)strcspn(line, "\n"), line);
}

static void show(const struct candidate *all, size_t count) {
    static const char *const standings[] = {"ok", "differs", "failed"};
    json_object *list = put(outcome_json(), "sweep", json_object_new_array());
    say("rank  device ms   total ms  variant\n");
    for (const struct candidate *at = all; at < all + count; at++) {
        const char *problem = at->failure.status ? at->failure.message : at->difference;
        json_object *json = append(list, json_object_new_object());
        put(json, "variant", json_object_get(at->settings));
        put_text(json, "outcome", standings[standing_of(at)]);
        if (at->failure.status) {
            say("%4s %10s %10s  %s", "-", "-", "-", at->label);
        } else {
            trial_put_timings(json, &at->trial);
            say("%4s %10.4f %10.4f  %s", problem ? "-" : format("%td", at - all + 1),
                at->trial.device.median, at->trial.total.median, at->label);
        }
        if (problem) {
            put_text(json, "message", problem);
            say_in(RED, "  %s: %s", standings[standing_of(at)], gist_of(problem));
        }
        say("\n");
    }
}

const char *sweep(struct submission *submission, const char *path, struct bytes content,
                  struct trial *best) {
    const struct command *command = submission->command;
    size_t axis_count = 0, count = 1, wrong = 0;
    const struct axis *axes = read_axes(command, &axis_count, &count);
    struct candidate *all = allocate(count * sizeof *all);
    /* Mistakes on the command line come out before anything runs. */
    for (size_t i = 0; i < count; i++) {
        all[i] = (struct candidate){submission, .index = i};
        choose_variant(&all[i], axes, axis_count);
        all[i].trial = (struct trial){only_callable_from(command, path, content, &all[i].variant),
                                      launch_from(command, &all[i].variant), true};
    }
    for (size_t i = 0; i < count; i++) {
        all[i].failure = attempt(try_candidate, &all[i]);
        wrong += standing_of(&all[i]) == 1;
    }
    qsort(all, count, sizeof *all, by_merit);
    show(all, count);
    if (all->failure.status) {
        if (all->trial.args)
            submission_rewind(submission);
        fail(all->failure.status, "no variant ran; with %s: %s", all->label, all->failure.message);
    }
    if (!bindings_have(&submission->bindings, OPTION_EXPECT))
        note("without --expect, the variants' results are not checked");
    *best = all->trial;
    best->is_quiet = false;
    best->args = bindings_resolve(&submission->bindings, best->signature);
    submission->name = format("%s with %s", submission->name, all->label);
    return wrong ? format("%zu of %zu variants differ from what was expected", wrong, count) : NULL;
}
