/* Headers, printing, timing and cancelling, through the library. */
#include "tests/support/worker.h"

#include <stdio.h>

static int32_t run_for_int(const chipd_callable *kernel) {
    int32_t result;
    chipd_args_clear(args);
    chipd_args_tensor(args, NULL, CHIPD_OUT, CHIPD_TENSOR(&result, CHIPD_I32, 1));
    ok(chipd_run(worker, kernel, args, NULL));
    return result;
}

TEST(includes_mean_what_they_do_to_a_compiler) {
    const chipd_header headers[] = {
        {"once.h", "#pragma once\n#include \"guarded.h\"\nconstant int one = 1;"},
        {"guarded.h", "/* A cycle. */\n#if !defined(G)\n#define G\n#include \"once.h\"\nconstant "
                      "int ten = 10;\n#endif // G"},
        {"again.h", "+ STEP \\"},
        {"named.h", "typedef struct { int a; } item; constant int line = __LINE__ * 1000;"},
    };
    chipd_callable *kernel = KERNEL(
        "#ifdef NEVER\n#include \"once.h\"\n#include <absent.h>\n#else\n#include "
        "\"once.h\"\n#endif\n"
        "#include \"once.h\"\n  #  include <guarded.h>\n// #include \"absent.h\"\n#include CHOSEN\n"
        "kernel void k(global item *o) { o->a = one + ten + line\n#define STEP 100\n"
        "#include \"again.h\"\n#include \"again.h\"\n + 10000 * __LINE__; }",
        .options = "'-DCHOSEN=\"named.h\"'", .headers = headers, .header_count = COUNT_OF(headers));
    assert_int_equal(run_for_int(kernel), 151211);
    const chipd_signature *signature;
    ok(chipd_register(worker, kernel, &signature));
    assert_string_equal(chipd_signature_text(signature), "tensor o: {a: i32}");
}

TEST(headers_that_all_include_each_other_go_in_once) {
    chipd_header headers[40];
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        char *name = memory_for_test(4096, false), *text = name + 16, *end = text;
        sprintf(name, "%zu.h", i);
        end += sprintf(end, "#ifndef H%zu\n#define H%zu\n", i, i);
        for (size_t j = 0; j < COUNT_OF(headers); j++)
            end += sprintf(end, "#include \"%zu.h\"\n", j);
        sprintf(end, "constant int c%zu = %zu;\n#endif\n", i, i);
        headers[i] = (chipd_header){name, text};
    }
    chipd_callable *kernel = KERNEL("#include \"0.h\"\nkernel void k(global int *o) { *o = c39; }",
                                    .headers = headers, .header_count = COUNT_OF(headers));
    assert_true(chipd_callable_inspect(kernel)->size < 100 * KIB);
    assert_int_equal(run_for_int(kernel), 39);
}

TEST(a_header_that_cannot_be_followed_is_an_error_of_the_build) {
    const chipd_header endless = {"self.h", "#include \"self.h\"\n#include \"self.h\"\n"};
    fails(CHIPD_ERR_BUILD, "included too deeply",
          chipd_register(
              worker, KERNEL("#include \"self.h\"", .headers = &endless, .header_count = 1), NULL));
    fails(CHIPD_ERR_BUILD, "each #if goes: H",
          chipd_register(
              worker, KERNEL("#if 1\n#define H \"a\"\n#else\n#define H \"b\"\n#endif\n#include H"),
              NULL));
    chipd_callable *none;
    fails(CHIPD_ERR_ARGUMENT, "a quote is not closed",
          chipd_kernel_create(CHIPD_KERNEL_SPEC(.binary = "x", .options = "-D 'A"), &none));
}

static const chipd_header numbered[] = {
    {"in/1.h", "+ 1"}, {"in/v20.h", "+ 20"}, {"in/300.h", "+ 300"}, {"asked.h", "?"}};

static chipd_callable *sum_of(const char *lines, const char *options) {
    return KERNEL(text_of("#define QUOTE(x) #x\n#define STR(x) QUOTE(x)\n"
                          "kernel void k(global int *o) { *o = 0\n%s\n; }",
                          lines),
                  .options = options, .headers = numbered, .header_count = COUNT_OF(numbered));
}

TEST(macros_with_arguments_name_headers) {
    static const struct {
        const char *lines, *options;
        int32_t sum;
    } cases[] = {
        {"#include STR(DIR/1.h)", "-D DIR=in", 1},
        {"#include S(in/N.h)", "-D 'S(x)=STR(x)' -D N", 1},
        {"#if 1\n#define STR(x)  QUOTE(x) // again\n#endif\n#include STR( in/300.h )", "", 300},
        {"#define V(a, b, c) STR(in/a ## b##c.h)\n#include V(v, , 20)\n#include V(,,1)", "", 21},
        {"#define in in\n#define ANY(...) <__VA_ARGS__>\n#include ANY(in/1.h)", "", 1},
        {"#define N 1\n#include STR(in/N.h)\n#undef N\n#define N 300\n#include STR(in/N.h)", "",
         301},
        {"#ifndef N\n#define N 1\n#endif\n#include STR(in/N.h)", "-D N=300", 300},
        {"#ifndef N\n#define N 1\n#endif\n#include STR(in/N.h)", "", 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(run_for_int(sum_of(cases[i].lines, cases[i].options)), cases[i].sum);
}

TEST(an_expansion_that_is_wrong_or_explodes_is_given_up) {
    const char *huge =
        "#define A(x) x x x x x x x x\n#include A(A(A(A(A(A(A(A(A(A(A(A(1))))))))))))";
    const char *cases[] = {"#include STR(a, b)", "#include STR(a", "#include STR", huge};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        fails(CHIPD_ERR_BUILD, "cannot tell which file",
              chipd_register(worker, sum_of(cases[i], ""), NULL));
}

TEST(has_include_sees_the_headers_that_include_does) {
    chipd_callable *kernel = sum_of(
        "#if defined(__has_include) && __has_include(\"asked.h\")\n+ 1\n#endif\n"
        "#if __has_include(<absent.h>)\n+ 5\n#elif __has_include( \\\n STR(in/1.h))\n+ 20\n#endif\n"
        "#define HAS(x) __has_include(x)\n#define HAS_IT __has_include(<asked.h>)\n"
        "#if HAS(\"asked.h\") && !HAS(\"absent.h\") && HAS_IT\n+ 100 * __LINE__\n#endif",
        "");
    const char *alias = "#define ALIAS __has_include\n#if ALIAS(<asked.h>)\n+ 1\n#endif";
    assert_int_equal(run_for_int(sum_of(alias, "")), 1);
    assert_int_equal(run_for_int(kernel), 1621);
    assert_int_equal(chipd_callable_inspect(kernel)->header_count, 0);
    fails(CHIPD_ERR_BUILD, "kernel:5:",
          chipd_register(
              worker,
              sum_of("#define LACKS(x) !__has_include(x)\n#if LACKS(\"asked.h\")\n#endif", ""),
              NULL));
}

static chipd_job *submit_printing(const chipd_callable *kernel, int id, int lines) {
    chipd_job *job;
    chipd_args_int(args, "id", id);
    chipd_args_int(args, "lines", lines);
    ok(chipd_submit(worker, kernel, args, CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(1)}), &job));
    return job;
}

TEST(each_run_gets_what_its_own_kernel_printed_up_to_the_limit) {
    chipd_callable *kernel = KERNEL(
        "#define SAY(...) printf(__VA_ARGS__)\n"
        "kernel void k(int id, int lines) { while (lines--) SAY(\"run %03d says hi\\n\", id); }");
    chipd_job *jobs[20];
    for (int i = 0; i < (int)COUNT_OF(jobs); i++)
        jobs[i] = submit_printing(kernel, i, i == 7 ? 20000 : i % 2);
    for (int i = 0; i < (int)COUNT_OF(jobs); i++) {
        ok(chipd_job_wait(jobs[i], CHIPD_FOREVER));
        const chipd_run_report *report = chipd_job_report(jobs[i]);
        assert_int_equal(report->printed_more, i == 7);
        assert_int_equal(report->printed_size,
                         i == 7 ? CHIPD_MAX_PRINTED_BYTES : (size_t)(i % 2 * 16));
        assert_memory_equal(report->printed, i % 2 ? text_of("run %03d says hi\n", i) : "",
                            i % 2 ? 16 : 1);
        chipd_job_destroy(jobs[i]);
    }
}

static void keep_device_time(const chipd_run_report *report, void *nanoseconds) {
    *(uint64_t *)nanoseconds = report->device_ns;
}

TEST(a_profiled_composite_gives_the_same_result_and_the_time_of_its_tasks) {
    float x[4] = {0, 1, 2, 3}, y[4];
    add_floats("x", CHIPD_IN, x, 4);
    add_floats("y", CHIPD_OUT, y, 4);
    chipd_args_int(args, "count", 700);
    for (uint32_t profile = 0; profile <= 1; profile++) {
        uint64_t nanoseconds = 1;
        ok(chipd_run(worker, composite_from("chain", '+'), args,
                     CHIPD_RUN_CONFIG(.profile = profile, .on_report = keep_device_time,
                                      .user_data = &nanoseconds)));
        check_floats(y, 4, 700);
        assert_true(profile ? nanoseconds > 700 : nanoseconds == 0);
    }
}

TEST(a_cancelled_composite_loses_its_remaining_tasks_and_the_executor_stays) {
    float x[4] = {0}, y[4] = {5};
    uint64_t tasks = stats().tasks, restarts = stats().executor_restarts;
    add_floats("x", CHIPD_IN, x, 4);
    add_floats("y", CHIPD_OUT, y, 4);
    chipd_args_int(args, "count", INT32_MAX);
    chipd_job *job;
    ok(chipd_submit(worker, composite_from("chain", '+'), args, NULL, &job));
    eventually(stats().tasks > tasks + 2);
    ok(chipd_worker_cancel(worker));
    fails(CHIPD_ERR_CANCELLED, "cancelled", finish_job(job));
    assert_true(y[0] == 5);

    chipd_worker *leaving = connect_to_daemon();
    tasks = stats().tasks;
    ok(chipd_submit(leaving, composite_from("chain", '+'), args, NULL, &job));
    eventually(stats().tasks > tasks + 2);
    chipd_abandon(leaving);
    fails(CHIPD_ERR_CANCELLED, "cancelled", finish_job(job));
    chipd_disconnect(leaving);
    eventually(stats().requests_in_flight == 0);
    assert_int_equal(stats().executor_restarts, restarts);
    check_worker_serves();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(includes_mean_what_they_do_to_a_compiler),
        ON_WORKER(headers_that_all_include_each_other_go_in_once),
        ON_WORKER(a_header_that_cannot_be_followed_is_an_error_of_the_build),
        ON_WORKER(macros_with_arguments_name_headers),
        ON_WORKER(an_expansion_that_is_wrong_or_explodes_is_given_up),
        ON_WORKER(has_include_sees_the_headers_that_include_does),
        ON_WORKER(each_run_gets_what_its_own_kernel_printed_up_to_the_limit),
        ON_WORKER(a_profiled_composite_gives_the_same_result_and_the_time_of_its_tasks),
        ON_WORKER(a_cancelled_composite_loses_its_remaining_tasks_and_the_executor_stays),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
