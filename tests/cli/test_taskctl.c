/* taskctl, as a user runs it. */
#include "tests/support/worker.h"

#include <json-c/json.h>
#include <sys/resource.h>
#include <sys/stat.h>

static char *out, *err;
static json_object *json;

static void forget_output(void) {
    free(out);
    free(err);
    json_object_put(json);
    out = err = NULL;
    json = NULL;
}

static int run_taskctl(const char *const *argv) {
    forget_output();
    int status = wait_for_program(start_program(argv, NULL, "stdout", "stderr"));
    out = read_file(scratch("stdout"), NULL);
    err = read_file(scratch("stderr"), NULL);
    json = *out == '{' && strchr(out, '\n')[1] == '\0' ? json_tokener_parse(out) : NULL;
    return status;
}

#define taskctl(status, ...)                                                                       \
    require(run_taskctl((const char *[]){built("../bin/taskctl"), __VA_ARGS__, NULL}) == (status), \
            "another exit status than %d, with: %s%s", status, out, err)
#define refused(status, text, ...) (taskctl(status, __VA_ARGS__), contains(err, text))

static const char *at(const char *pointer) {
    json_object *found;
    require(json && json_pointer_get(json, pointer, &found) == 0, "no %s in %s", pointer, out);
    return json_object_is_type(found, json_type_string) ? json_object_get_string(found)
                                                        : json_object_to_json_string_ext(found, 0);
}

static void write_text(const char *path, const char *text) {
    write_file(path, text, strlen(text));
}

/* With a header of 128 bytes, as NumPy writes it. */
static void write_npy(const char *path, const char *type, const char *order, const char *shape,
                      const void *data, size_t size) {
    char *bytes = memory_for_test(128 + size, false);
    memcpy(bytes, (char[]){(char)0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, 118, 0}, 10);
    stpcpy(bytes + 10,
           text_of("%-117s\n", text_of("{'descr': %s, 'fortran_order': %s, 'shape': %s, }", type,
                                       order, shape)));
    memcpy(bytes + 128, data, size);
    write_file(path, bytes, 128 + size);
}

static void check_same_files(const char *first, const char *second) {
    size_t first_size, second_size;
    char *first_bytes = read_file(first, &first_size),
         *second_bytes = read_file(second, &second_size);
    assert_int_equal(first_size, second_size);
    assert_memory_equal(first_bytes, second_bytes, first_size);
    free(first_bytes);
    free(second_bytes);
}

#define VECTOR built("../examples/vector.call")

TEST(the_example_gives_47) {
    taskctl(0, "submit", VECTOR, "--in", "a=[[2,2],[2,1.5]]", "--in=b=[[3,3],[3,3]]", "--out", "f");
    contains(out, chipd_worker_inspect(worker)->device->name);
    contains(out, "f: f32[2,2]\n[[47.   47.  ]\n [47.   40.25]]\n");
    assert_string_equal(err, "");
    taskctl(0, "--json", "submit", VECTOR, "--in", "a=[2,nan]", "--in", "b=[3,3]", "--out", "f=2");
    assert_string_equal(at("/ok"), "true");
    assert_string_equal(at("/device"), chipd_worker_inspect(worker)->device->name);
    assert_string_equal(at("/results/f/values"), "[47.0,\"nan\"]");
    assert_true(strtod(at("/timings/run_ms"), NULL) > 0);
}

TEST(with_no_worker_a_private_one_serves_and_says_so) {
    unsetenv("CHIPD_WORKER");
    taskctl(0, "submit", VECTOR, "--in", "a=[2]", "--in", "b=[3]", "--out", "f", "--json");
    contains(err, "private");
    assert_string_equal(at("/results/f/values"), "[47.0]");
    assert_int_not_equal(access(at("/worker/url") + strlen("ipc://"), F_OK), 0);
    refused(6, "no worker is listening", "status", "--worker", scratch("absent.sock"));
}

TEST(files_in_any_layout_are_read_and_results_are_saved_as_numpy_would) {
    write_text("index.cl", "\xef\xbb\xbfkernel void k(global short *x) {\r\n"
                           "x[get_global_id(0)] += STEP * get_global_id(0); }\r\n");
    write_npy("x.npy", "'>i2'", "True", "(2, 3)", "\0\x0a\0\x28\0\x14\0\x32\0\x1e\1\0", 12);
    write_npy("before.npy", "'>i2'", "True", "(2, 3)", "\0\x0a\0\x28\0\x14\0\x32\0\x1e\1\0", 12);
    write_npy("want.npy", "'<i2'", "False", "(2, 3)", (int16_t[]){10, 21, 32, 43, 54, 261}, 12);
    taskctl(0, "submit", "index.cl", "-DSTEP=1", "--inout", "x=x.npy", "--save", "x=got.npy",
            "--expect", "x=want.npy");
    check_same_files("got.npy", "want.npy");
    check_same_files("x.npy", "before.npy");
    write_npy("none.npy", "'<i2'", "False", "(3, 0, 2)", "", 0);
    taskctl(0, "submit", "index.cl", "-D", "STEP", "--inout", "x=none.npy", "--save", "x=got.npy");
    check_same_files("got.npy", "none.npy");
}

TEST(tensors_are_sliced_transposed_and_cast_as_numpy_would) {
    write_npy("n.npy", "'<i2'", "False", "(2, 5)", (int16_t[]){0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, 20);
    static const char *const views[][2] = {
        {"n.npy[:, :4]", "[[0,1,2,3],[5,6,7,8]]"},
        {"n.npy[::-1,3::-1]", "[[8,7,6,5],[3,2,1,0]]"},
        {"n.npy[:,-99:99:3].T", "[[0,5],[3,8]]"},
        {"n.npy.T[...,-1][None,1:3]", "[[6,7]]"},
        {"n.npy[1,4:1]", "[]"},
        {"n.npy[1,][-2]", "8"},
    };
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        taskctl(0, "copy", views[i][0], "view.npy", "--dtype", "u8");
        taskctl(0, "inspect", "view.npy", "--json");
        assert_string_equal(at("/values"), views[i][1]);
        assert_string_equal(at("/dtype"), "u8");
    }
    refused(2, "index 2 is outside axis 0", "copy", "n.npy[2]", "view.npy");
    refused(2, "too many indices", "copy", "n.npy[0,0,0]", "view.npy");
    refused(2, "step cannot be 0", "copy", "n.npy[::0]", "view.npy");
#define ADD_HALF "submit", "add.cl", "--in", "x=n.npy[:,::-2]", "--set", "amount=0.5"
    refused(2, "got in i16[2,3], wanted in f32", ADD_HALF, "--out", "out");
    taskctl(0, ADD_HALF, "--cast", "--out", "out", "--expect", "out=[[4.5,2.5,0.5],[9.5,7.5,5.5]]");
    taskctl(0, ADD_HALF, "--cast", "--out", "out=u8:6", "--expect", "out=[4,2,0,9,7,5]");
}

TEST(a_difference_exits_with_1_and_still_saves) {
#define ADD_ONE "submit", "add.cl", "--in", "x=[1,2,3]", "--set", "amount=1", "--out", "out"
    refused(1, "out: 2 of 3 elements differ; the worst is [2]: got 4.0, expected 4.5", ADD_ONE,
            "--expect", "out=[2,3.1,4.5]", "--save", "out=differs.npy");
    taskctl(0, ADD_ONE, "--expect", "out=differs.npy", "--rtol", "0", "--atol", "0");
    taskctl(0, ADD_ONE, "--expect", "out=[2,3.1,4.5]", "--rtol", "0.12");
    refused(1, "expected nan", ADD_ONE, "--expect", "out=[2,3,nan]");
    taskctl(1, ADD_ONE, "--expect", "out=[[2,3,4]]", "--json");
    assert_string_equal(at("/error/message"), "out: got f32[3], expected f32[1,3]");
}

TEST(outputs_take_their_shapes_from_the_signature) {
    write_text(
        "rows.cl",
        "kernel void sum(global const int *m, global long *sums, int n, local int *pad) {"
        "  for (int i = 0; i < n; i++) sums[get_global_id(0)] += m[get_global_id(0) * n + i]; }");
    taskctl(0, "submit", "rows.cl", "--signature", "in m: i32[R,C], out sums: i64[R]", "--out",
            "sums", "--in", "m=[[1,2,3],[4,5,-60]]", "--set", "n=word:0x3", "--local", "pad=16");
    contains(out, "sums: i64[2]\n[  6 -51]\n");
}

TEST(arrays_print_as_numpy_prints_them) {
    write_npy("a.npy", "'<f8'", "False", "(4,)", (double[]){1e-5, -2.5, 1e9, 1.0 / 3}, 32);
    taskctl(0, "inspect", "a.npy");
    contains(out, "\n[ 1.00000000e-05 -2.50000000e+00  1.00000000e+09  3.33333333e-01]\n");
    write_npy("a.npy", "'<c8'", "False", "(2,)", (float[]){1, -0.5F, 20, 3}, 16);
    taskctl(0, "inspect", "a.npy");
    contains(out, "\n[ 1.-0.5j 20.+3.j ]\n");
    write_npy("a.npy", "'|b1'", "False", "(2, 1, 2)", "\1\0\0\1", 4);
    taskctl(0, "inspect", "a.npy");
    contains(out, "\n[[[ True False]]\n\n [[False  True]]]\n");
    write_npy("a.npy", "'|u1'", "False", "(7, 200)", memory_for_test(1400, false), 1400);
    taskctl(0, "inspect", "a.npy");
    contains(out, " [0 0 0 ... 0 0 0]\n ...\n [0 0 0 ... 0 0 0]\n");
}

TEST(mistakes_exit_with_2_and_say_what_is_wrong) {
#define ADD "submit", "add.cl", "--out", "out", "--set", "amount=1"
    refused(2, "unknown verb", "launch");
    refused(2, "status does not take --grid", "status", "--grid", "1");
    refused(2, "cannot open absent.npy", ADD, "--in", "x=absent.npy");
    refused(2, "no parameter 'y'", ADD, "--in", "y=[1]");
    refused(2, "given already", ADD, "--in", "x=[1]", "--in", "x=[2]");
    refused(2, "differ in length", ADD, "--in", "x=[[1,2],[3]]");
    refused(2, "differ in depth", ADD, "--in", "x=[1,[2]]");
    refused(2, "']' is missing", ADD, "--in", "x=[1,2");
    refused(2, "1e39 does not fit in f32", ADD, "--in", "x=[1e39]");
    refused(2, "got in f64[2], wanted in f32", ADD, "--in", "x=f64:2");
    refused(2, "does not divide", ADD, "--in", "x=f32:4", "--block", "3");
    refused(2, "no --out or --inout", ADD, "--in", "x=[1]", "--save", "x=x.npy");
    refused(2, "cannot write absent/out.npy", ADD, "--in", "x=[1]", "--save", "out=absent/out.npy");
    refused(2, "name the same file", ADD, "--inout", "x=[1]", "--save", "x=o.npy", "--save",
            "out=./o.npy");
    refused(2, "named like an input", "pack", "-o", "mine.c", "add.cl");
    write_npy("bad.npy", "'<f4'", "False", "(4,)", "", 1);
    refused(2, "truncated: f32[4] takes 16 bytes, and 1 are there", ADD, "--in", "x=bad.npy");
    write_npy("bad.npy", "'|O'", "False", "(1,)", "", 1);
    refused(2, "pickled", ADD, "--in", "x=bad.npy");
    write_npy("bad.npy", "'<f4'", "False", "(9223372036854775807, 2)", "", 1);
    refused(2, "overflows", ADD, "--in", "x=bad.npy");
    write_file("cut.call", chipd_callable_inspect(vector_example())->bytes, 1000);
    refused(2, "cut.call: truncated callable", "submit", "cut.call");
    taskctl(2, "submit", "\x1b[2J\xff.cl", "--json");
    assert_string_equal(at("/error/code"), "file");
    contains(at("/error/message"), "cannot open ?[2J?.cl");
}

TEST(build_and_run_failures_have_their_own_statuses) {
    write_text("broken.cl", "\n\nkernel void k() { oops; }");
    refused(3, "broken.cl:3:", "submit", "broken.cl");
    write_text("broken.c", "int run(void) { return oops; }");
    refused(3, "broken.c:1:", "pack", "-o", "broken.call", "broken.c");
    assert_int_not_equal(access("broken.call", F_OK), 0);
    taskctl(0, "pack", "-o", "faulty.call", "--entry", "faulty", built("orchestrations.so"), "--",
            "-7=add.cl");
    refused(4, "returned 17", "submit", "faulty.call", "--in", "x=[1]", "--out", "y", "--set",
            "how=5");
}

TEST(a_save_that_a_signal_ends_leaves_no_file) {
    struct rlimit usual;
    assert_int_equal(mkdir("folder", 0700), 0);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, usual.rlim_max}), 0);
    pid_t pid = start_program(
        (const char *[]){built("../bin/taskctl"), "copy", "u8:9000000", "folder/big.npy", NULL},
        NULL, "stdout", "stderr");
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_not_equal(wait_for_program(pid), 0);
    assert_int_equal(rmdir("folder"), 0);
}

TEST(packing_is_repeatable_and_inspect_describes_the_result) {
    write_text("app.c",
               "#include <chipd/orchestration.h>\n"
               "int run(chipd_orch *o) { chipd_orch_tensor x = chipd_orch_tensor_at(o, 0);"
               "  return CHIPD_SUBMIT(o, 41, &(chipd_launch){CHIPD_GRID(x.count)}, chipd_in(&x),"
               "                      chipd_int(AMOUNT), chipd_out(&x)); }");
#define PARTS "-D", "AMOUNT=5", "--signature", "inout x: f32[N]", "app.c", "40=add.cl", "add.cl:add"
    taskctl(0, "pack", "-o", "one.call", PARTS);
    taskctl(0, "pack", "-o", "two.call", PARTS);
    check_same_files("one.call", "two.call");
    taskctl(0, "submit", "one.call", "--inout", "x=[1,2]", "--expect", "x=[6,7]");
    taskctl(0, "inspect", "one.call", "--json");
    assert_string_equal(at("/signature"), "inout x: f32[N]");
    assert_string_equal(at("/children/1/id"), "41");
    assert_string_equal(at("/children/1/unchecked"), "x (shape), out (direction, shape)");
    refused(2, "both have the id 3", "pack", "-o", "one.call", "-DAMOUNT=1", "app.c", "3=add.cl",
            "3=add.cl");
    refused(2, "overwrite an input", "pack", "-o", "add.cl", "add.cl");
    check_same_files("one.call", "two.call");
    taskctl(0, "pack", "-o", "add.call", "add.cl");
    taskctl(0, "submit", "add.call", "--in", "x=[1]", "--set", "amount=2", "--out", "out",
            "--expect", "out=[3]");
}

TEST(status_and_devices_name_the_device) {
    const chipd_device_info *device = chipd_worker_inspect(worker)->device;
    taskctl(0, "status", "--json");
    assert_string_equal(at("/stats/supervisor_pid"), text_of("%d", daemon_pid));
    assert_string_equal(at("/worker/transport"), over_nng() ? "nng" : "channel");
    taskctl(0, "devices");
    contains(out, text_of("* %-14s %s", device->selector, device->name));
}

TEST(the_benchmark_reports_each_figure_beside_its_floor) {
    static const char *const names[] = {"local",  "nng",  "pipelined", "shared",   "duplex",
                                        "stream", "flat", "chain",     "processes"};
    if (chipd_worker_inspect(worker)->is_remote) {
        refused(2, "run bench on the worker's host", "bench");
        taskctl(0, "bench", "--json", "--rounds=1", "--mib=2", "--only=tls", "--worker",
                worker_path());
        assert_true(strtod(at("/measures/tls/ratio"), NULL) > 0);
        return;
    }
    /* The other measures make their own connections, so one setting is enough for them. */
    if (over_nng()) {
        taskctl(0, "bench", "--json", "--rounds=1", "--only=nng");
        assert_true(strtod(at("/measures/nng/ratio"), NULL) > 0);
        return;
    }
    taskctl(0, "bench", "--json", "--rounds", "1", "--mib", "2", "--only=local", "--only=nng",
            "--only=pipelined", "--only=shared", "--only=duplex", "--only=stream", "--only=flat",
            "--only=chain", "--only=processes", "--only=replay", "--only=replay-graph");
    contains(at("/measures/replay-graph/skipped"), "--device cuda");
    assert_true(strtod(at("/measures/replay/speedup"), NULL) > 0);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        double ours = strtod(at(text_of("/measures/%s/chipd/median", names[i])), NULL);
        double theirs = strtod(at(text_of("/measures/%s/floor/median", names[i])), NULL);
        double ratio = strtod(at(text_of("/measures/%s/ratio", names[i])), NULL);
        assert_true(ratio > 0.999 * ours / theirs && ratio < 1.001 * ours / theirs);
    }
}

static int setup(void **state) {
    setenv("CHIPD_WORKER", worker_url(), true);
    assert_int_equal(chdir(scratch("")), 0);
    test_setup(state);
    write_text("add.cl", chipd_callable_inspect(add_kernel())->binary);
    return 0;
}

static int teardown(void **state) {
    forget_output();
    return test_teardown(state);
}

#define IN_SHELL(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SHELL(the_example_gives_47),
        IN_SHELL(with_no_worker_a_private_one_serves_and_says_so),
        IN_SHELL(files_in_any_layout_are_read_and_results_are_saved_as_numpy_would),
        IN_SHELL(tensors_are_sliced_transposed_and_cast_as_numpy_would),
        IN_SHELL(a_difference_exits_with_1_and_still_saves),
        IN_SHELL(outputs_take_their_shapes_from_the_signature),
        IN_SHELL(arrays_print_as_numpy_prints_them),
        IN_SHELL(mistakes_exit_with_2_and_say_what_is_wrong),
        IN_SHELL(build_and_run_failures_have_their_own_statuses),
        IN_SHELL(a_save_that_a_signal_ends_leaves_no_file),
        IN_SHELL(packing_is_repeatable_and_inspect_describes_the_result),
        IN_SHELL(status_and_devices_name_the_device),
        IN_SHELL(the_benchmark_reports_each_figure_beside_its_floor),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
