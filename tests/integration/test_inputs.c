/* An input is never changed, wherever it lives, and a write to one can be made to fail the run. */
#include "tests/support/faults.h"

/* It adds 1 to y, and to the element `at` of x unless that is negative. */
#define SCRIBBLER                                                       \
    "kernel void scribble(global float *x, long at, global float *y) {" \
    "    if (get_global_id(0) == 0 && at >= 0) x[at] += 1;"             \
    "    y[get_global_id(0)] += 1; }"

enum place {
    ORDINARY,
    SHARED,
    RESIDENT,
    DURABLE,
    PLACES
};

/* A tensor that holds what fill_floats() writes, and the part of it that a run gets. */
struct input {
    chipd_view whole, part;
};

static void make_input(struct input *input, enum place place, int64_t count, int64_t start,
                       int64_t step) {
    int64_t all = start + count * step;
    chipd_tensor host = *CHIPD_TENSOR(NULL, CHIPD_F32, all);
    const chipd_tensor *whole = &host;
    if (place >= RESIDENT)
        whole = all_of(resident_of((size_t)all, 0, place == DURABLE ? CHIPD_DURABLE : 0));
    else
        fill_floats(host.data = memory_for_test(4 * (size_t)all, place == SHARED), (size_t)all, 0);
    ok(chipd_view_slice(&input->whole, whole, 0, 0, all, 1));
    ok(chipd_view_slice(&input->part, whole, 0, start, count, step));
}

static void check_unchanged(const struct input *input) {
    size_t count = (size_t)input->whole.shape[0];
    float *values = zeros(4 * count);
    ok(chipd_copy(FLOATS(values, count), &input->whole.tensor));
    check_floats(values, count, 0);
    free(values);
}

static chipd_job *submit_scribbler(const chipd_callable *callable, const chipd_tensor *x,
                                   int64_t at, const chipd_tensor *y) {
    chipd_args_clear(args);
    chipd_args_tensor(args, "x", CHIPD_IN, x);
    chipd_args_int(args, "at", at);
    chipd_args_tensor(args, "y", CHIPD_INOUT, y);
    chipd_job *job;
    ok(chipd_submit(worker, callable, args, CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(1)}), &job));
    return job;
}

static chipd_status scribble(const chipd_tensor *x, int64_t at, const chipd_tensor *y) {
    return finish_job(submit_scribbler(KERNEL(SCRIBBLER), x, at, y));
}

/* The count, the start and the step of a part. These take every way into a kernel: in the request,
 * in chunks, in place, and through a copy for its alignment or its gaps. */
static const int64_t layouts[][3] = {{5, 0, 1}, {MANY + 1, 0, 1}, {5, 1, 1}, {MANY, 0, 3}};

TEST(a_kernel_that_writes_an_input_changes_only_its_own_copy) {
    for (enum place place = ORDINARY; place < PLACES; place++) {
        for (size_t i = 0; i < COUNT_OF(layouts); i++) {
            struct input x;
            float y = 0;
            make_input(&x, place, layouts[i][0], layouts[i][1], layouts[i][2]);
            ok(scribble(&x.part.tensor, 2, FLOATS(&y, 1)));
            assert_true(y == 1);
            check_unchanged(&x);
        }
    }
}

TEST(a_task_that_writes_an_input_changes_only_its_own_copy) {
    chipd_child child = {0, NULL, KERNEL(SCRIBBLER)};
    chipd_callable *composite = composite_of("offenders.so", "passes_inputs_on", &child, 1);
    for (enum place place = ORDINARY; place < PLACES; place++) {
        for (size_t i = 0; i < COUNT_OF(layouts); i++) {
            struct input x;
            float y = 0;
            make_input(&x, place, layouts[i][0], layouts[i][1], layouts[i][2]);
            chipd_args_tensor(args, "x", CHIPD_IN, &x.part.tensor);
            chipd_args_int(args, "at", 2);
            add_floats("y", CHIPD_INOUT, &y, 1);
            ok(chipd_run(worker, composite, args, NULL));
            assert_true(y == 2);
            check_unchanged(&x);
        }
    }
    /* The child has no name, so its task is called by its kernel's. */
    chipd_args_int(args, "at", FAR);
    crashed("(scribble) unfinished", chipd_run(worker, composite, args, NULL));
}

TEST(an_input_is_not_changed_through_a_second_parameter_with_its_memory) {
    chipd_callable *kernel =
        KERNEL("kernel void k(global const float *x, global float *again, global float *y) {"
               "    y[get_global_id(0)] = x[get_global_id(0)]; again[get_global_id(0)] = -1; }");
    float y[4];
    chipd_resident *x = resident_of(4, 0, 0);
    chipd_args_tensor(args, "x", CHIPD_IN, all_of(x));
    chipd_args_same(args, "again", "x");
    add_floats("y", CHIPD_OUT, y, 4);
    ok(chipd_run(worker, kernel, args, NULL));
    check_floats(y, 4, 0);
    check_resident(x, 0);
}

TEST(a_parameter_that_is_const_or_declared_in_gets_the_inputs_own_memory) {
#define LOCATING(qualifier) \
    "kernel void k(global " qualifier " float *x, global ulong *at) { *at = (ulong)x; }"
    chipd_callable *kernels[] = {KERNEL(LOCATING("const")),
                                 KERNEL(LOCATING(""), .signature = "in x: f32"),
                                 KERNEL(LOCATING(""))};
    chipd_resident *x = resident_of(1, 0, 0);
    uint64_t own, seen;
    ok(chipd_resident_address(x, &own));
    chipd_tensor refusing = *all_of(x);
    refusing.flags = CHIPD_REFUSE_WRITES;
    chipd_args_tensor(args, "x", CHIPD_IN, &refusing);
    chipd_args_tensor(args, "at", CHIPD_OUT, CHIPD_TENSOR(&seen, CHIPD_U64, 1));
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        ok(chipd_run(worker, kernels[i], args, NULL));
        assert_int_equal(seen == own, i < 2);
    }
}

TEST(an_input_that_refuses_writes_fails_the_run_only_if_the_kernel_changes_it) {
    for (enum place place = ORDINARY; place < PLACES; place++) {
        for (size_t i = 0; i < COUNT_OF(layouts); i++) {
            struct input x;
            float y = 0;
            int64_t count = layouts[i][0];
            make_input(&x, place, count, layouts[i][1], layouts[i][2]);
            x.part.tensor.flags = CHIPD_REFUSE_WRITES;
            const int64_t positions[] = {0, count / 2, count - 1};
            for (size_t j = 0; j < COUNT_OF(positions); j++) {
                fails(CHIPD_ERR_RUN, "the kernel wrote to its copy of the input 'x'",
                      scribble(&x.part.tensor, positions[j], FLOATS(&y, 1)));
                ok(scribble(&x.part.tensor, -1, FLOATS(&y, 1)));
            }
            assert_true((size_t)y == COUNT_OF(positions));
            check_unchanged(&x);
        }
    }
}

TEST(changes_that_keep_the_sum_of_an_input_are_noticed_too) {
    static const char *const sources[] = {
        "kernel void k(global float *x) { float t = x[2]; x[2] = x[4]; x[4] = t; }",
        "kernel void k(global float *x) { for (int i = 1; i < 7; i++) x[i] = -x[i]; }"};
    chipd_tensor x = *all_of(resident_of(8, 0, 0));
    x.flags = CHIPD_REFUSE_WRITES;
    chipd_args_tensor(args, "x", CHIPD_IN, &x);
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        fails(CHIPD_ERR_RUN, "the input 'x'",
              chipd_run(worker, KERNEL(sources[i]), args,
                        CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(1)})));
}

TEST(what_such_a_run_wrote_in_place_is_marked_before_any_later_run_reads_it) {
    for (enum place place = ORDINARY; place < DURABLE; place++) {
        struct input x;
        float seen = -1;
        make_input(&x, place, 4, 0, 1);
        x.part.tensor.flags = CHIPD_REFUSE_WRITES;
        chipd_resident *y = resident_of(1, 0, 0);
        ok(scribble(&x.part.tensor, -1, all_of(y)));
        ok(finish_job(submit_increment(all_of(y), FLOATS(&seen, 1), false)));
        chipd_job *writer = submit_scribbler(KERNEL(SCRIBBLER), &x.part.tensor, 0, all_of(y));
        chipd_job *reader = submit_increment(all_of(y), FLOATS(&seen, 1), false);
        fails(CHIPD_ERR_RUN, "what it was writing in place is marked", finish_job(writer));
        fails(CHIPD_ERR_DATA_LOST, "is marked", finish_job(reader));
        assert_true(seen == 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(a_kernel_that_writes_an_input_changes_only_its_own_copy),
        ON_WORKER(a_task_that_writes_an_input_changes_only_its_own_copy),
        ON_WORKER(an_input_is_not_changed_through_a_second_parameter_with_its_memory),
        ON_WORKER(a_parameter_that_is_const_or_declared_in_gets_the_inputs_own_memory),
        ON_WORKER(an_input_that_refuses_writes_fails_the_run_only_if_the_kernel_changes_it),
        ON_WORKER(changes_that_keep_the_sum_of_an_input_are_noticed_too),
        ON_WORKER(what_such_a_run_wrote_in_place_is_marked_before_any_later_run_reads_it),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
