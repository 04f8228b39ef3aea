/* A real daemon for a test program, and a connection to it. CHIPD_TRANSPORT chooses the transport,
 * CHIPD_TEST_DISCRETE makes PoCL pose as a GPU, CHIPD_TEST_SHUFFLE has it run commands in awkward
 * orders, CHIPD_TEST_TLS connects over loopback, and CHIPD_TEST_DEVICE chooses another device. */
#pragma once

#include "tests/support/check.h"
#include "tests/support/shim.h"

#include <sys/types.h>

extern chipd_worker *worker; /* the test's connection */
extern chipd_args *args;     /* empty when a test starts */
extern struct shim *shim;
extern pid_t daemon_pid;
extern const char *const *daemon_settings; /* more variables for what is started, or NULL */

/* start_program() starts a program with its output in the scratch files of these names. `preload`
 * is a library of the build, or NULL. The program dies with the test. */
pid_t start_program(const char *const *argv, const char *preload, const char *out, const char *err);
/* wait_for_program() waits, and returns the exit status, or 128 plus the signal. */
int wait_for_program(pid_t pid);
/* process_exists() says whether a process is alive. A zombie is not. */
bool process_exists(pid_t pid);
/* count_descriptors() returns a count of a process's open descriptors, to compare with another. */
size_t count_descriptors(pid_t pid);

/* test_device() returns the selector of the device that the tests use. */
const char *test_device(void);
/* on_cuda() says whether that device's backend is CUDA. */
bool on_cuda(void);
/* worker_path() returns the path of the daemon's socket. */
const char *worker_path(void);
/* worker_url() returns the address to connect to, which has TLS if the setting asks for that. */
const char *worker_url(void);
/* daemon_start() starts the daemon, and waits until it serves. If the host lacks the device, it
 * exits as skipped. */
void daemon_start(const char *preload);
/* daemon_stop() stops the daemon. It requires a clean exit, and a log without a sanitizer's report
 * or a failed assertion. */
void daemon_stop(void);
/* log_has() says whether the daemon's log holds the text. */
bool log_has(const char *part);
/* connect_to_daemon() returns a new connection, which the caller disconnects. */
chipd_worker *connect_to_daemon(void);

/* group_setup() starts one daemon for a group of cmocka's. */
int group_setup(void **state);
/* group_teardown() stops that daemon. */
int group_teardown(void **state);
/* test_setup() gives a test its `worker` and its `args`. */
int test_setup(void **state);
/* test_teardown() frees those, and the test's callables and memory. */
int test_teardown(void **state);
/* ON_WORKER() is the entry for a case that uses those two fixtures. */
#define ON_WORKER(name) cmocka_unit_test_setup_teardown(name, test_setup, test_teardown)

/* kernel_from() returns a kernel that lasts until the test ends, as all callables below do. On
 * CUDA, it translates a source that has no format. */
chipd_callable *kernel_from(const chipd_kernel_spec *spec);
#define KERNEL(source, ...) kernel_from(CHIPD_KERNEL_SPEC(.binary = (source), __VA_ARGS__))
/* composite_of() returns a composite whose orchestration is in this file of the build. */
chipd_callable *composite_of(const char *file, const char *entry, const chipd_child *children,
                             size_t count);
/* composite_from() returns a composite of orchestrations.c. `sign` is the + or - that its children
 * apply. */
chipd_callable *composite_from(const char *entry, char sign);
/* vector_example() returns the composite of examples/vector. */
chipd_callable *vector_example(void);
/* memory_for_test() returns zeroed memory, shared or ordinary, that lasts until the test ends. */
void *memory_for_test(size_t size, bool shared);
/* resident_like() returns a resident tensor of zeros. Its handle goes with the connection. */
chipd_resident *resident_like(chipd_worker *on, const chipd_tensor *model);
/* all_of() returns the whole of a resident tensor. */
static inline const chipd_tensor *all_of(const chipd_resident *resident) {
    return chipd_resident_inspect(resident)->tensor;
}
/* add_kernel() returns add(x, amount, out). */
chipd_callable *add_kernel(void);

/* add_floats() adds a tensor of floats to `args`. */
void add_floats(const char *name, chipd_direction tag, const float *data, size_t count);
/* submit_add() submits out = x + amount. It clears `args` first. */
chipd_job *submit_add(const float *x, float amount, float *out, size_t count);
/* submit_gated() submits the orchestration `gated`. The job's user data is `x`. */
chipd_job *submit_gated(float *x, size_t count);
/* finish_job() waits for a job, destroys it, and returns its status. It fails after a minute. */
chipd_status finish_job(chipd_job *job);
/* fill_floats() writes a pattern that starts at `first`, and that sums keep exact. */
void fill_floats(float *data, size_t count, float first);
/* check_floats() requires the data to be what fill_floats() would write. */
#define check_floats(data, count, first) check_floats_at(__FILE__, __LINE__, data, count, first)
void check_floats_at(const char *file, int line, const float *data, size_t count, float first);
/* check_worker_serves() requires a small run to give the right result. */
void check_worker_serves(void);

/* stats() returns the worker's counters. */
chipd_worker_stats stats(void);
/* over_nng() says whether the test's connection uses nng. */
bool over_nng(void);
/* runs_in_host_memory() says whether the device is a CPU that does not pose as a GPU. */
bool runs_in_host_memory(void);
/* skip_without_shim() skips the case on CUDA, since the shim stands in front of OpenCL only. */
void skip_without_shim(void);
/* hold_gate() returns a descriptor once an orchestration is waiting at the gate. Closing it lets
 * the orchestration go on. */
int hold_gate(void);
