/* Composite callables and the orchestration API. */
#include "tests/support/worker.h"

#include <elf.h>

TEST(the_vector_example_computes_its_formula_for_any_shape) {
    static const int64_t shapes[][3] = {{1, 1, 1}, {2, 3, 5}, {3, 0, 2}, {7, 300, 301}};
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
        const int64_t *shape = shapes[i / 2];
        size_t count = (size_t)(shape[0] * shape[1] * shape[2]);
        float *a = memory_for_test(12 * count + 4, i % 2), *b = a + count, *f = b + count;
        for (size_t j = 0; j < count; j++) {
            a[j] = j ? (float)random_below(100) : 2;
            b[j] = j ? (float)random_below(100) : 3;
        }
        chipd_args_tensor(args, "a", CHIPD_IN,
                          CHIPD_TENSOR(a, CHIPD_F32, shape[0], shape[1], shape[2]));
        chipd_args_tensor(args, "b", CHIPD_IN,
                          CHIPD_TENSOR(b, CHIPD_F32, shape[0], shape[1], shape[2]));
        chipd_args_tensor(args, "f", CHIPD_OUT,
                          CHIPD_TENSOR(f, CHIPD_F32, shape[0], shape[1], shape[2]));
        uint64_t tasks = stats().tasks;
        ok(chipd_run(worker, vector_example(), args, NULL));
        assert_int_equal(stats().tasks - tasks, count ? 5 : 0);
        assert_true(!count || f[0] == 47);
        for (size_t j = 0; j < count; j++)
            assert_true(f[j] == (a[j] + b[j] + 1) * (a[j] + b[j] + 2) + (a[j] + b[j]));
    }
    add_floats("b", CHIPD_IN, memory_for_test(8, false), 2);
    fails(CHIPD_ERR_ARGUMENT, "'b': got f32[2], wanted f32[S...] with S = [7,300,301] as in 'a'",
          chipd_run(worker, vector_example(), args, NULL));
}

static chipd_status run_on(chipd_callable *composite, float *y, int scalar) {
    float x[4] = {0, 1, 2, 3};
    chipd_args_clear(args);
    chipd_args_int(args, NULL, scalar);
    add_floats(NULL, CHIPD_IN, x, 4);
    add_floats(NULL, CHIPD_OUT, y, 4);
    return chipd_run(worker, composite, args, NULL);
}

TEST(a_long_chain_over_sparse_ids_runs_in_order) {
    float y[4];
    ok(run_on(composite_from("chain", '+'), y, 5000));
    check_floats(y, 4, 5000);
}

TEST(callables_with_the_same_ids_and_names_each_run_their_own_code) {
    float y[4];
    for (int i = 0; i < 6; i++) {
        chipd_callable *chain = composite_from("chain", i % 2 ? '-' : '+');
        ok(run_on(chain, y, 3));
        check_floats(y, 4, i % 2 ? -3 : 3);
        if (i >= 2)
            ok(chipd_unregister(worker, chain));
    }
}

TEST(a_child_is_compiled_once_for_all_its_parents) {
    uint64_t before = stats().compilations;
    ok(chipd_register(worker, composite_from("chain", '*'), NULL));
    ok(chipd_register(worker, composite_from("faulty", '*'), NULL));
    assert_int_equal(stats().compilations, before + 1);
}

TEST(an_orchestration_sees_its_run_and_gets_zeroed_intermediates) {
    float y[1000];
    fill_floats(y, 1000, 1);
    ok(finish_job(submit_add(y, 1, y, 1000)));
    chipd_args_clear(args);
    add_floats(NULL, CHIPD_OUT, y, 1000);
    chipd_args_word(args, NULL, 5);
    chipd_args_int(args, NULL, 0);
    for (int run = 0; run < 2; run++) {
        ok(chipd_run(worker, composite_from("undeclared", '+'), args,
                     CHIPD_RUN_CONFIG(.launch.block_dim = 7)));
        for (size_t i = 0; i < 1000; i++)
            assert_true(y[i] == 7215);
    }
    fails(CHIPD_ERR_ARGUMENT, "takes only a block_dim",
          chipd_run(worker, composite_from("undeclared", '+'), args,
                    CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(4)})));
}

TEST(a_mistake_in_an_orchestration_fails_its_run_and_changes_nothing) {
    static const struct {
        chipd_status code;
        const char *text;
    } mistakes[] = {
        {CHIPD_ERR_RUN,
         "task 1: no child has the id 5; the callable has -7 (add), 1000000 (second)"},
        {CHIPD_ERR_ARGUMENT, "task 1 (second): argument 3: it is an input of the run"},
        {CHIPD_ERR_ARGUMENT, "task 2 (second): argument 'x': got in i16[4], wanted in f32"},
        {CHIPD_ERR_ARGUMENT, "task 1 (add): no argument for 'amount'"},
        {CHIPD_ERR_RUN, "run of faulty: 4 is ?[31mnot good"},
        {CHIPD_ERR_RUN, "the orchestration returned 17"},
        {CHIPD_ERR_ARGUMENT, "wants a tensor named 'z'"},
        {CHIPD_ERR_LIMIT, "an intermediate: 4503599627370496 bytes are over the device's limit"},
    };
    float y[4] = {20, 21, 22, 23};
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        fails(mistakes[i].code, mistakes[i].text, run_on(composite_from("faulty", '+'), y, (int)i));
        check_floats(y, 4, 20);
    }
    assert_int_equal(stats().executor_restarts, 0);
    check_worker_serves();
}

static chipd_status register_object(const void *bytes, size_t size) {
    chipd_callable *composite;
    ok(chipd_composite_create(
        CHIPD_COMPOSITE_SPEC(.binary = bytes, .binary_size = size, .entry = "chain"), &composite));
    chipd_status status = chipd_register(worker, composite, NULL);
    chipd_callable_destroy(composite);
    return status;
}

TEST(an_orchestration_that_cannot_be_loaded_says_why) {
    fails(CHIPD_ERR_BUILD, "exports no function 'absent'",
          chipd_register(worker, composite_from("absent", '+'), NULL));
    fails(CHIPD_ERR_BUILD, "exports no function 'abort'",
          chipd_register(worker, composite_from("abort", '+'), NULL));
    fails(CHIPD_ERR_BUILD, "child -7 (add): the build failed",
          chipd_register(worker, composite_from("chain", '@'), NULL));
    fails(CHIPD_ERR_BUILD, "not a shared object", register_object("text", 4));
    size_t size;
    char *object = read_file(built("orchestrations.so"), &size);
    fails(CHIPD_ERR_BUILD, "cut short", register_object(object, 5000));
    ((Elf64_Ehdr *)(void *)object)->e_machine = EM_MIPS;
    fails(CHIPD_ERR_BUILD, "another processor", register_object(object, size));
    free(object);
    assert_int_equal(stats().executor_restarts, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(the_vector_example_computes_its_formula_for_any_shape),
        ON_WORKER(a_long_chain_over_sparse_ids_runs_in_order),
        ON_WORKER(callables_with_the_same_ids_and_names_each_run_their_own_code),
        ON_WORKER(a_child_is_compiled_once_for_all_its_parents),
        ON_WORKER(an_orchestration_sees_its_run_and_gets_zeroed_intermediates),
        ON_WORKER(a_mistake_in_an_orchestration_fails_its_run_and_changes_nothing),
        ON_WORKER(an_orchestration_that_cannot_be_loaded_says_why),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
