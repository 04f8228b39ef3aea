/* A real daemon for a test program, and a connection to it. CHIPD_TRANSPORT chooses the carrier,
 * CHIPD_TEST_DISCRETE makes PoCL pose as a GPU, CHIPD_TEST_SHUFFLE has it run commands in awkward
 * orders, CHIPD_TEST_TLS connects over loopback, and CHIPD_TEST_DEVICE chooses another device. */
#pragma once

#include "tests/support/check.h"
#include "tests/support/shim.h"

#include <sys/types.h>

extern chipd_worker *worker;
extern chipd_args *args; /* empty when a test starts */
extern struct shim *shim;
extern pid_t daemon_pid;
extern const char *const *daemon_settings; /* more variables for what is started, or NULL */

/* Starts a program with its output in scratch files of these names. It dies with the test. */
pid_t start_program(const char *const *argv, const char *preload, const char *out, const char *err);
/* The exit status, or 128 plus the signal. */
int wait_for_program(pid_t pid);
bool process_exists(pid_t pid);
size_t count_descriptors(pid_t pid);

const char *test_device(void);
bool on_cuda(void);
const char *worker_path(void);
const char *worker_url(void);
void daemon_start(const char *preload);
/* Holds it to a clean exit and a log without a sanitizer's report. */
void daemon_stop(void);
bool log_has(const char *part);
chipd_worker *connect_to_daemon(void);

/* For cmocka: one daemon for the group, and a connection for each test. */
int group_setup(void **state);
int group_teardown(void **state);
int test_setup(void **state);
int test_teardown(void **state);
#define ON_WORKER(name) cmocka_unit_test_setup_teardown(name, test_setup, test_teardown)

/* These last until the test ends. On CUDA, a kernel that has no format is translated. */
chipd_callable *kernel_from(const chipd_kernel_spec *spec);
#define KERNEL(source, ...) kernel_from(CHIPD_KERNEL_SPEC(.binary = (source), __VA_ARGS__))
chipd_callable *composite_of(const char *file, const char *entry, const chipd_child *children,
                             size_t count);
/* Of orchestrations.c. `sign` is the + or - that its children apply. */
chipd_callable *composite_from(const char *entry, char sign);
chipd_callable *vector_example(void);
void *memory_for_test(size_t size, bool shared);
/* Of zeros. Its handle goes with the connection. */
chipd_resident *resident_like(chipd_worker *on, const chipd_tensor *model);
static inline const chipd_tensor *all_of(const chipd_resident *resident) {
    return chipd_resident_inspect(resident)->tensor;
}
/* add(x, amount, out) */
chipd_callable *add_kernel(void);

void add_floats(const char *name, chipd_direction tag, const float *data, size_t count);
/* out = x + amount, with a fresh list of arguments. */
chipd_job *submit_add(const float *x, float amount, float *out, size_t count);
/* The orchestration `gated`, with `x` as its user data too. */
chipd_job *submit_gated(float *x, size_t count);
chipd_status finish_job(chipd_job *job);
void fill_floats(float *data, size_t count, float first);
/* That the data is what fill_floats() would write. */
#define check_floats(data, count, first) check_floats_at(__FILE__, __LINE__, data, count, first)
void check_floats_at(const char *file, int line, const float *data, size_t count, float first);
void check_worker_serves(void);

chipd_worker_stats stats(void);
bool over_nng(void);
bool runs_in_host_memory(void);
/* It stands in front of OpenCL only. */
void skip_without_shim(void);
/* Returns once the orchestration `gated` is waiting. Closing the descriptor lets it go on. */
int hold_gate(void);
