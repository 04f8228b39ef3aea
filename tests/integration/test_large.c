/* Tensors whose sizes and offsets do not fit in 31 or 32 bits. */
#include "tests/support/worker.h"

#include <sys/mman.h>

static void check_last_elements(uint8_t *bytes, int64_t size) {
    chipd_resident *resident = resident_like(worker, CHIPD_TENSOR(NULL, CHIPD_U8, size));
    ok(chipd_copy(all_of(resident), CHIPD_TENSOR(bytes, CHIPD_U8, size)));
    chipd_args_tensor(args, "x", CHIPD_INOUT, all_of(resident));
    chipd_args_int(args, "at", size - 1);
    ok(chipd_run(worker, KERNEL("kernel void k(global uchar *x, long at) { x[at] += x[0]; }"), args,
                 CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(1)})));
    chipd_view ends;
    ok(chipd_view_slice(&ends, all_of(resident), 0, size - 1, 2, 1 - size));
    float got[2];
    ok(chipd_copy(CHIPD_TENSOR(got, CHIPD_F32, 2), &ends.tensor));
    assert_true(got[0] == 47 && got[1] == 5);
    chipd_resident_close(resident);
}

TEST(the_last_element_is_right_or_the_limit_is_named) {
    uint64_t limit = chipd_worker_inspect(worker)->device->max_buffer_bytes;
    for (int bits = 31; bits <= 32; bits++) {
        int64_t size = (INT64_C(1) << bits) + 3;
        /* What is never written takes no memory. */
        uint8_t *bytes = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        require(bytes != MAP_FAILED, "cannot map the tensor");
        madvise(bytes, (size_t)size, MADV_HUGEPAGE);
        bytes[0] = 5;
        bytes[size - 1] = 42;
        chipd_resident *none;
        if ((uint64_t)size <= limit)
            check_last_elements(bytes, size);
        else
            fails(CHIPD_ERR_LIMIT, text_of("the device's limit of %zu", (size_t)limit),
                  chipd_resident_create(worker, CHIPD_TENSOR(NULL, CHIPD_U8, size), &none));
        munmap(bytes, (size_t)size);
    }
    /* Then only the refusal has been tried, and no large offset. */
    if (limit < (UINT64_C(1) << 31) + 3)
        skip();
}

TEST(a_large_tensor_takes_little_more_than_its_size) {
    uint64_t before = stats().device_bytes;
    resident_like(worker, CHIPD_TENSOR(NULL, CHIPD_U8, 512 * MIB + 1));
    assert_in_range(stats().device_bytes - before, 512 * MIB + 1, 515 * MIB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(a_large_tensor_takes_little_more_than_its_size),
        ON_WORKER(the_last_element_is_right_or_the_limit_is_named),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
