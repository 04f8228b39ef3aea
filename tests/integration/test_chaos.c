/* Sixteen clients of two tenants check their runs, while they and the executors are killed at
 * random and bad kernels are mixed in.
 *
 *     test_chaos [RUNS [SEED]]
 *
 * The seed fixes what each client submits and whom each blow hits, but not how they interleave. */
#include "tests/support/chaos.h"
#include "tests/support/faults.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#define USUAL_RUNS 8000
/* For each executor or client that is killed. */
#define RUNS_PER_BLOW 250

static uint64_t runs = USUAL_RUNS;
static unsigned seed = 1;
static struct tally *tally;
static pid_t clients[CLIENTS];
static uint64_t kills[2];

static struct tally *map_tally(const char *path) {
    CLEANUP(close_fd) int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    require(fd >= 0 && !ftruncate(fd, sizeof *tally), "cannot make %s", path);
    return mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

static void start_client(unsigned number) {
    const char *log = text_of("client%u.log", number);
    const char *argv[] = {
        built("test_chaos"),          worker_path(), scratch("tally"), text_of("%u", number),
        text_of("%d", rand_r(&seed)), NULL};
    clients[number] = start_program(argv, NULL, log, log);
}

static void check_ending(unsigned number, int status, int wanted) {
    require(status == wanted, "client %u ends with %d: %s", number, status,
            read_file(scratch(text_of("client%u.log", number)), NULL));
}

static void check_clients_live(void) {
    int status;
    for (unsigned i = 0; i < CLIENTS; i++)
        if (waitpid(clients[i], &status, WNOHANG))
            check_ending(i, status, -1);
}

static void kill_its_executor(const chipd_tenant_info *tenant, void *label) {
    if (strcmp(tenant->label, label) == 0 && tenant->stats->executor_pid)
        kills[1] += kill((pid_t)tenant->stats->executor_pid, SIGKILL) == 0;
}

static void strike(void) {
    unsigned victim = (unsigned)rand_r(&seed) % (2 * CLIENTS);
    if (victim >= CLIENTS) {
        ok(chipd_worker_tenants(worker, kill_its_executor, victim % 2 ? "odd" : "even"));
        return;
    }
    kill(clients[victim], SIGKILL);
    check_ending(victim, wait_for_program(clients[victim]), 128 + SIGKILL);
    start_client(victim);
    kills[0]++;
}

static void rage_until(uint64_t checked) {
    tally->must_stop = false;
    for (unsigned i = 0; i < CLIENTS; i++)
        start_client(i);
    for (uint64_t next = tally->checked + RUNS_PER_BLOW; tally->checked < checked; usleep(1000)) {
        check_clients_live();
        if (tally->checked < next)
            continue;
        strike();
        next = tally->checked + (unsigned)rand_r(&seed) % (2 * RUNS_PER_BLOW);
    }
    tally->must_stop = true;
    for (unsigned i = 0; i < CLIENTS; i++)
        check_ending(i, wait_for_program(clients[i]), 0);
}

static void count_labelled(const chipd_tenant_info *tenant, void *sum) {
    *(uint64_t *)sum += *tenant->label != '\0';
}

static bool tenants_have_gone(void) {
    uint64_t sum = 0;
    ok(chipd_worker_tenants(worker, count_labelled, &sum));
    return !sum && stats().spare_executors == 1;
}

static long supervisor_kib(void) {
    char *status = read_file(text_of("/proc/%d/status", daemon_pid), NULL);
    long kib = strtol(strstr(status, "VmRSS:") + strlen("VmRSS:"), NULL, 10);
    free(status);
    return kib;
}

TEST(no_result_is_wrong_or_applied_twice_or_left_hanging_and_nothing_leaks) {
    RESTART_WITH("CHIPD_IDLE_EXIT=500ms");
    tally = map_tally(scratch("tally"));
    eventually(tenants_have_gone());
    rage_until(runs / 4);
    eventually(tenants_have_gone());
    size_t descriptors = count_descriptors(daemon_pid);
    long kib = supervisor_kib();
    rage_until(runs);
    /* An executor exits only once it holds no buffer and no request. */
    eventually(tenants_have_gone() && count_descriptors(daemon_pid) <= descriptors);
#ifndef __SANITIZE_ADDRESS__
    eventually(supervisor_kib() <= kib + 1024);
#endif
    assert_true(kills[0] && kills[1] && tally->bad);
    print_message("%" PRIu64 " runs checked; %" PRIu64 " bad ones; %" PRIu64
                  " failed in place; %" PRIu64 " clients and %" PRIu64
                  " executors killed; descriptors %zu to %zu; KiB %ld to %ld\n",
                  tally->checked, tally->bad, tally->in_place, kills[0], kills[1], descriptors,
                  count_descriptors(daemon_pid), kib, supervisor_kib());
}

int main(int argc, char **argv) {
    if (argc == 5) {
        setenv("CMOCKA_TEST_ABORT", "1", true);
        return chaos_client(argv[1], map_tally(argv[2]), (unsigned)strtoul(argv[3], NULL, 10),
                            (unsigned)strtoul(argv[4], NULL, 10));
    }
    runs = argc > 1 ? strtoull(argv[1], NULL, 10) : runs;
    seed = argc > 2 ? (unsigned)strtoul(argv[2], NULL, 10) : seed;
    const struct CMUnitTest tests[] = {
        ON_WORKER(no_result_is_wrong_or_applied_twice_or_left_hanging_and_nothing_leaks),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
