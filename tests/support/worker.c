#include "tests/support/worker.h"

#include "tests/support/dialect.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

chipd_worker *worker;
chipd_args *args;
struct shim *shim;
pid_t daemon_pid;
const char *const *daemon_settings;

static chipd_callable *callables[2048];
static char tls_url[64];
static void *memories[256];
static size_t callable_count, memory_count;

pid_t start_program(const char *const *argv, const char *preload, const char *out,
                    const char *err) {
    char *environment[1024];
    size_t count = 0;
    /* A crash must look the same with a sanitizer as without. */
    environment[count++] =
        "ASAN_OPTIONS=verify_asan_link_order=0:handle_segv=0:protect_shadow_gap=0";
    environment[count++] = "TSAN_OPTIONS=handle_segv=0";
    if (preload)
        environment[count++] = (char *)text_of("LD_PRELOAD=%s", built(preload));
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC;
    int out_fd = open(scratch(out), flags, 0600), err_fd = open(scratch(err), flags, 0600);
    /* Of two with one name, the first counts. */
    for (const char *const *at = daemon_settings; at && *at; at++)
        environment[count++] = (char *)*at;
    for (char **at = environ; *at && count + 1 < COUNT_OF(environment); at++)
        environment[count++] = *at;
    environment[count] = NULL;
    pid_t pid = fork();
    require(pid >= 0, "cannot fork");
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(out_fd, STDOUT_FILENO);
        dup2(err_fd, STDERR_FILENO);
        execve(argv[0], (char *const *)argv, environment);
        _exit(127);
    }
    close(out_fd);
    close(err_fd);
    return pid;
}

int wait_for_program(pid_t pid) {
    int status;
    require(waitpid(pid, &status, 0) == pid, "cannot wait for %d", pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool process_exists(pid_t pid) {
    /* An orphan stays a zombie where nothing reaps, and a zombie has no program. */
    return readlink(text_of("/proc/%d/exe", pid), &(char){0}, 1) > 0;
}

size_t count_descriptors(pid_t pid) {
    DIR *folder = opendir(text_of("/proc/%d/fd", pid));
    require(folder, "cannot list the descriptors of %d", pid);
    size_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

const char *test_device(void) {
    const char *named = getenv("CHIPD_TEST_DEVICE");
    return named ? named : "cpu";
}

bool on_cuda(void) {
    return strncmp(test_device(), "cuda", 4) == 0;
}

const char *worker_path(void) {
    return scratch("worker.sock");
}

bool log_has(const char *part) {
    char *log = read_file(scratch("daemon.log"), NULL);
    bool found = strstr(log, part);
    free(log);
    return found;
}

static void require_of_daemon(bool condition, const char *problem) {
    if (!condition) {
        char *log = read_file(scratch("daemon.log"), NULL);
        fprintf(stderr, "%s", log);
        free(log);
    }
    require(condition, "the daemon %s", problem);
}

const char *worker_url(void) {
    return getenv("CHIPD_TEST_TLS") ? tls_url : worker_path();
}

static void make_certificates(void) {
    const char *argv[] = {built("../bin/taskctl"), "certs",         scratch("pki"),
                          "--host=127.0.0.1",      "--client=test", NULL};
    require(!wait_for_program(start_program(argv, NULL, "certs", "certs")), "no certificates");
    setenv("CHIPD_TLS_DIR", scratch("pki/clients/test"), true);
}

static void find_tls_url(void) {
    char *log = read_file(scratch("daemon.log"), NULL);
    const char *url = strstr(log, "tls+tcp://");
    require(url, "the daemon does not listen with TLS");
    snprintf(tls_url, sizeof tls_url, "%.*s", (int)strcspn(url, "\n"), url);
    free(log);
}

/* A device that is there and does not open is a failure, so chipd is not the one to ask. */
static void skip_all_without_device(void) {
    const char *argv[] = {built("has_device"), test_device(), NULL};
    if (wait_for_program(start_program(argv, NULL, "probe.log", "probe.log")) != SKIPPED)
        return;
    print_message("skipped: all cases, since this host has no device '%s'\n", test_device());
    exit(SKIPPED);
}

void daemon_start(const char *preload) {
    bool has_tls = getenv("CHIPD_TEST_TLS");
    if (has_tls)
        make_certificates();
    if (!shim)
        shim = shim_map(scratch("shim"));
    setenv(SHIM_FILE_VARIABLE, scratch("shim"), true);
    shim->discrete = getenv("CHIPD_TEST_DISCRETE");
    mkfifo(scratch("gate"), 0600);
    const char *argv[] = {built(getenv("CHIPD_TEST_SHUFFLE") ? "chipd-shuffled" : "../bin/chipd"),
                          "--device",
                          test_device(),
                          "--listen=tls+tcp://127.0.0.1:0",
                          "--operator-name=test",
                          "--tls-dir",
                          scratch("pki/servers/127.0.0.1"),
                          "--listen",
                          worker_path(),
                          NULL};
    if (!has_tls)
        memcpy(&argv[3], &argv[7], 3 * sizeof *argv);
    daemon_pid = start_program(argv, preload, "daemon.log", "daemon.log");
    eventually(log_has("serving") || waitpid(daemon_pid, NULL, WNOHANG));
    if (!log_has("serving")) {
        daemon_pid = 0;
        skip_all_without_device();
    }
    require_of_daemon(log_has("serving"), "did not start");
    if (has_tls)
        find_tls_url();
}

void daemon_stop(void) {
    /* It never started, which has failed the test already. */
    if (!daemon_pid)
        return;
    kill(daemon_pid, SIGTERM);
    require_of_daemon(wait_for_program(daemon_pid) == 0, "did not exit cleanly");
    require_of_daemon(!log_has("Sanitizer") && !log_has("runtime error") && !log_has("Assertion `"),
                      "has a fault");
}

chipd_worker *connect_to_daemon(void) {
    chipd_worker *connected;
    ok(chipd_connect(CHIPD_CONNECT_OPTIONS(.url = worker_url()), &connected));
    return connected;
}

int group_setup(void **state) {
    (void)state;
    daemon_start("driver_shim.so");
    return 0;
}

/* cmocka reports a failure here and still exits with 0. */
int group_teardown(void **state) {
    (void)state;
    setenv("CMOCKA_TEST_ABORT", "1", true);
    daemon_stop();
    return 0;
}

int test_setup(void **state) {
    (void)state;
    shim->events_are_silent = false;
    worker = connect_to_daemon();
    ok(chipd_args_create(&args));
    return 0;
}

int test_teardown(void **state) {
    (void)state;
    chipd_disconnect(worker);
    chipd_args_destroy(args);
    while (callable_count)
        chipd_callable_destroy(callables[--callable_count]);
    while (memory_count)
        free(memories[--memory_count]);
    return 0;
}

static chipd_callable *keep(chipd_callable *callable) {
    for (size_t i = 0; i < callable_count; i++) {
        if (memcmp(chipd_callable_inspect(callables[i])->hash,
                   chipd_callable_inspect(callable)->hash, CHIPD_HASH_BYTES) == 0) {
            chipd_callable_destroy(callable);
            return callables[i];
        }
    }
    require(callable_count < COUNT_OF(callables), "too many callables");
    return callables[callable_count++] = callable;
}

chipd_callable *kernel_from(const chipd_kernel_spec *spec) {
    chipd_callable *kernel;
    chipd_kernel_spec own = *spec;
    char *translated = on_cuda() && !spec->format ? as_cuda(spec->binary) : NULL;
    own.binary = translated ? translated : own.binary;
    own.format = translated ? CHIPD_CUDA_C : own.format;
    chipd_status status = chipd_kernel_create(&own, &kernel);
    free(translated);
    ok(status);
    return keep(kernel);
}

static chipd_callable *signed_add_kernel(char sign) {
    return KERNEL(
        text_of("kernel void add(global const float *x, float amount, global float *out) {"
                "    out[get_global_id(0)] = x[get_global_id(0)] %c amount; }",
                sign),
        .name = "add.cl", .entry = "add");
}

chipd_callable *add_kernel(void) {
    return signed_add_kernel('+');
}

chipd_callable *composite_of(const char *file, const char *entry, const chipd_child *children,
                             size_t count) {
    size_t size;
    char *object = read_file(built(file), &size);
    chipd_callable *composite;
    ok(chipd_composite_create(CHIPD_COMPOSITE_SPEC(.binary = object, .binary_size = size,
                                                   .entry = entry, .children = children,
                                                   .child_count = count),
                              &composite));
    free(object);
    return keep(composite);
}

chipd_callable *composite_from(const char *entry, char sign) {
    chipd_child children[] = {{1000000, "second", signed_add_kernel(sign)},
                              {-7, NULL, signed_add_kernel(sign)}};
    return composite_of("orchestrations.so", entry, children, COUNT_OF(children));
}

chipd_callable *vector_example(void) {
    chipd_callable *example;
    ok(chipd_callable_load(built("../examples/vector.call"), &example));
    return keep(example);
}

void *memory_for_test(size_t size, bool shared) {
    void *memory;
    require(memory_count < COUNT_OF(memories), "too many allocations");
    if (!shared)
        return memories[memory_count++] = zeros(size);
    ok(chipd_shared_alloc(worker, size, &memory));
    return memory;
}

chipd_resident *resident_like(chipd_worker *on, const chipd_tensor *model) {
    chipd_resident *resident;
    ok(chipd_resident_create(on, model, &resident));
    return resident;
}

void add_floats(const char *name, chipd_direction tag, const float *data, size_t count) {
    ok(chipd_args_tensor(args, name, tag, CHIPD_TENSOR(data, CHIPD_F32, (int64_t)count)));
}

chipd_job *submit_add(const float *x, float amount, float *out, size_t count) {
    chipd_args_clear(args);
    add_floats("x", CHIPD_IN, x, count);
    add_floats("out", CHIPD_OUT, out, count);
    ok(chipd_args_float(args, "amount", amount));
    chipd_job *job;
    ok(chipd_submit(worker, add_kernel(), args, NULL, &job));
    return job;
}

chipd_job *submit_gated(float *x, size_t count) {
    chipd_args_clear(args);
    add_floats("x", CHIPD_INOUT, x, count);
    chipd_job *job;
    ok(chipd_submit(worker, composite_from("gated", '+'), args, CHIPD_RUN_CONFIG(.user_data = x),
                    &job));
    return job;
}

chipd_status finish_job(chipd_job *job) {
    time_t started = time(NULL);
    chipd_status status = chipd_job_wait(job, 61000);
    /* A wait that missed its wake-up still finds the reply when its time is up. */
    require(time(NULL) - started < 60, "the wait never ended");
    chipd_job_destroy(job);
    return status;
}

/* A period that no chunk's size is a multiple of, and values that sums keep exact. */
static float pattern_at(size_t index, float first) {
    return first + (float)(index % 1009);
}

void fill_floats(float *data, size_t count, float first) {
    for (size_t i = 0; i < count; i++)
        data[i] = pattern_at(i, first);
}

void check_floats_at(const char *file, int line, const float *data, size_t count, float first) {
    for (size_t i = 0; i < count; i++)
        if (data[i] != pattern_at(i, first))
            give_up(file, line, "element %zu of %zu is %g, not %g", i, count, data[i],
                    pattern_at(i, first));
}

void check_worker_serves(void) {
    float x[3] = {1, 2, 3}, out[3] = {0};
    ok(finish_job(submit_add(x, 4, out, 3)));
    check_floats(out, 3, 5);
}

chipd_worker_stats stats(void) {
    chipd_worker_stats counters;
    ok(chipd_worker_status(worker, &counters, sizeof counters));
    return counters;
}

bool over_nng(void) {
    return chipd_worker_inspect(worker)->transport == CHIPD_TRANSPORT_NNG;
}

bool runs_in_host_memory(void) {
    return !shim->discrete && strstr(chipd_worker_inspect(worker)->device->selector, ":cpu:");
}

void skip_without_shim(void) {
    if (on_cuda())
        skip();
}

int hold_gate(void) {
    int gate;
    eventually((gate = open(scratch("gate"), O_WRONLY | O_NONBLOCK | O_CLOEXEC)) >= 0);
    return gate;
}
