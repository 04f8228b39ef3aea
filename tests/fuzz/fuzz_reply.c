/* Replies to libchipd's public calls, one in each field of the input. The first answers the
 * greeting. After that, the number of the next field picks the next call. */
#include "core/base/base.h"
#include "tests/fuzz/support/scripted_worker.h"

/* This many floats are too large to ride in the reply to a run. */
#define LARGE_COUNT (65 * KIB)

static chipd_callable *kernel;
static chipd_worker *worker;

static void ask_status(void) {
    chipd_worker_stats stats;
    accepted(chipd_worker_status(worker, &stats, sizeof stats));
}

static void register_again(void) {
    const chipd_signature *signature;
    if (accepted(chipd_unregister(worker, kernel)) &&
        accepted(chipd_register(worker, kernel, &signature)))
        check_signature(signature);
}

static void read_report(const chipd_run_report *report, void *unused) {
    (void)unused;
    REQUIRE(!report->printed[report->printed_size]);
    chipd_profile *profile;
    if (!accepted(chipd_profile_fetch(worker, report, &profile)))
        return;
    const chipd_profile_info *info = chipd_profile_inspect(profile);
    for (const chipd_span *span = info->spans; span < info->spans + info->span_count; span++) {
        REQUIRE(is_printable(span->name) && span->queue >= -1);
        REQUIRE(span->dispatched_ns <= span->start_ns && span->start_ns <= span->end_ns &&
                span->end_ns <= info->total_ns);
    }
    touch(info->edges, info->edge_count * sizeof *info->edges);
    touch(info->critical_path, info->critical_count * sizeof *info->critical_path);
    chipd_profile_destroy(profile);
}

static void run_with(float *y, int64_t count) {
    float x[4] = {0};
    chipd_args *args;
    MUST(chipd_args_create(&args));
    MUST(chipd_args_tensor(args, "x", CHIPD_IN, CHIPD_TENSOR(x, CHIPD_F32, 2, 2)));
    MUST(chipd_args_float(args, "by", 1.5));
    MUST(chipd_args_tensor(args, "y", CHIPD_OUT, CHIPD_TENSOR(y, CHIPD_F32, count)));
    accepted(
        chipd_run(worker, kernel, args, CHIPD_RUN_CONFIG(.profile = 2, .on_report = read_report)));
    chipd_args_destroy(args);
}

static void run_small(void) {
    run_with((float[4]){0}, 4);
}

static void run_large(void) {
    static float y[LARGE_COUNT];
    run_with(y, LARGE_COUNT);
}

static void read_resident(const chipd_resident_info *info, void *unused) {
    (void)unused;
    REQUIRE(is_printable(info->name) && info->tensor->rank <= CHIPD_MAX_RANK);
    touch(info->tensor->shape, info->tensor->rank * sizeof *info->tensor->shape);
}

static void download(const chipd_resident_info *info) {
    chipd_tensor here = *info->tensor;
    here.resident = NULL;
    here.data = info->bytes <= MIB ? malloc(info->bytes) : NULL;
    if (here.data)
        accepted(chipd_copy(&here, info->tensor));
    free(here.data);
}

static void use_resident(void) {
    chipd_resident *resident;
    if (!accepted(chipd_resident_open(worker, "a", &resident)))
        return;
    read_resident(chipd_resident_inspect(resident), NULL);
    download(chipd_resident_inspect(resident));
    accepted(chipd_resident_address(resident, &(uint64_t){0}));
    accepted(chipd_resident_name(resident, "b"));
    chipd_resident_close(resident);
}

static void list_residents(void) {
    accepted(chipd_resident_list(worker, read_resident, NULL));
}

static void compile_for_device(void) {
    chipd_callable *binary;
    if (accepted(chipd_compile_for_device(worker, kernel, &binary)))
        chipd_callable_destroy(binary);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*const calls[])(void) = {compile_for_device, ask_status, register_again,
                                          run_small,          run_large,  use_resident,
                                          list_residents};
    if (!kernel)
        MUST(chipd_kernel_create(CHIPD_KERNEL_SPEC(.binary = "kernel void k() {}"), &kernel));
    worker_script = (struct input){data, size};
    if (!accepted(chipd_connect(CHIPD_CONNECT_OPTIONS(.url = "scripted", .device = "cpu",
                                                      .transport = CHIPD_TRANSPORT_NNG),
                                &worker)))
        return 0;
    const chipd_worker_info *info = chipd_worker_inspect(worker);
    REQUIRE(is_printable(info->version) && is_printable(info->device->name));
    uint64_t number;
    for (struct input ahead = worker_script, reply; take_field(&ahead, &number, &reply);) {
        size_t before = worker_script.size;
        calls[number % COUNT_OF(calls)]();
        /* A call may be refused before it asks for anything. */
        if (worker_script.size == before)
            worker_script = ahead;
        ahead = worker_script;
    }
    chipd_disconnect(worker);
    return 0;
}
