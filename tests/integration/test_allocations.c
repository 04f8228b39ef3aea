/* That a warm run allocates nothing, in the library, the supervisor or the executor. */
#include "tests/support/worker.h"

void allocation_shim_start(void);

static long allocations_in_runs(const chipd_callable *callable, const char *scalar) {
    long before = shim->allocations;
    for (int i = 0; i < 50; i++) {
        /* A request that differs from the last is decoded afresh. */
        chipd_args_int(args, scalar, i % 3);
        ok(chipd_run(worker, callable, args, NULL));
    }
    return shim->allocations - before;
}

TEST(a_warm_run_allocates_nothing) {
    for (unsigned variant = 0; variant < 8; variant++) {
        size_t count = variant & 1 ? 262144 : 256;
        chipd_args_clear(args);
        add_floats(NULL, CHIPD_IN, memory_for_test(4 * count, variant & 2), count);
        add_floats(NULL, CHIPD_OUT, memory_for_test(4 * count, variant & 2), count);
        const chipd_callable *callable = variant & 4 ? composite_from("chain", '+') : add_kernel();
        long cold = allocations_in_runs(callable, variant & 4 ? "count" : "amount");
        assert_true(variant || cold > 0);
        /* A pool grows once more if two requests happen to overlap for the first time. */
        for (int tries = 0; allocations_in_runs(callable, variant & 4 ? "count" : "amount");
             tries++)
            assert_true(tries < 10);
    }
}

static int setup(void **state) {
    (void)state;
    daemon_start("allocation_shim.so");
    require(shim->allocations > 0, "the daemon's allocations are not counted");
    allocation_shim_start();
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(a_warm_run_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, setup, group_teardown);
}
