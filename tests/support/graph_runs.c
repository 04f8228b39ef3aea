#include "tests/support/graph_runs.h"

static const char source[] =
    "kernel void add(global const int *from, int amount, global int *to) {"
    "    to[get_global_id(0)] = from[get_global_id(0)] + amount; }"
    "kernel void sum(global const int *terms, int count, global int *sum) {"
    "    *sum = 0; while (count--) *sum += terms[count]; }"
    "kernel void wait_for_flag(volatile global int *x, long turns) {"
    "    while (turns-- > 0 && !x[1]) ; x[0] = x[1]; }"
    "kernel void set_next(global int *x) { x[1] = 41; }"
    "kernel void two(global int *a, global int *b) { if (a) *b = -1; }"
    "kernel void stray(global int *x, long far) { x[far] = 1; }";
static const char wide_source[] =
    "kernel void negate_eight(global int *x) { *(global int8 *)x = -*(global int8 *)x; }";

chipd_callable *graph_child(const char *entry) {
    if (strcmp(entry, "sum") == 0)
        return KERNEL(source, .entry = entry, .signature = "in terms: i32[count,1]");
    return KERNEL(strcmp(entry, "negate_eight") == 0 ? wide_source : source, .entry = entry);
}

chipd_callable *graph_named(const char *entry) {
    static const char *const names[] = {"add", "sum",   "wait_for_flag", "set_next",
                                        "two", "stray", "negate_eight"};
    chipd_child children[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        children[i] = (chipd_child){(int32_t)i, NULL, graph_child(names[i])};
    return composite_of("graphs.so", entry, children, COUNT_OF(children));
}

void skip_if_shuffled(void) {
    /* That device runs one command at a time. */
    if (getenv("CHIPD_TEST_SHUFFLE"))
        skip();
}

chipd_job *submit_graph(const char *entry, const chipd_tensor *x, int64_t n, uint32_t profile) {
    chipd_job *job;
    chipd_args_clear(args);
    chipd_args_tensor(args, "x", CHIPD_INOUT, x);
    chipd_args_int(args, "n", n);
    ok(chipd_submit(worker, graph_named(entry), args,
                    CHIPD_RUN_CONFIG(.profile = profile, .queues = 4), &job));
    return job;
}

static chipd_profile *latest;

__attribute__((destructor)) static void drop_latest(void) {
    chipd_profile_destroy(latest);
}

const chipd_profile_info *profile_graph(const char *entry, const chipd_tensor *x, uint32_t level) {
    chipd_job *job = submit_graph(entry, x, 0, level);
    ok(chipd_job_wait(job, CHIPD_FOREVER));
    chipd_profile_destroy(latest);
    ok(chipd_profile_fetch(worker, chipd_job_report(job), &latest));
    chipd_job_destroy(job);
    return chipd_profile_inspect(latest);
}

size_t count_spans(const chipd_profile_info *profile, const char *name) {
    size_t count = 0;
    for (size_t i = 0; i < profile->span_count; i++)
        count += strcmp(profile->spans[i].name, name) == 0;
    return count;
}
