/* The orchestrations that the tests run. Their child is add(x, amount, out), under sparse ids. */
#include "gate.h"

#include <chipd/orchestration.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define ENTRY(name)                                                    \
    __attribute__((visibility("default"))) int name(chipd_orch *orch); \
    int name(chipd_orch *orch)

enum {
    FIRST = -7,
    SECOND = 1000000
};

static chipd_status add(chipd_orch *orch, int32_t child, chipd_orch_tensor x, double amount,
                        chipd_orch_tensor out) {
    return CHIPD_SUBMIT(orch, child, &(chipd_launch){CHIPD_GRID(out.count)}, chipd_in(&x),
                        chipd_float(amount), chipd_out(&out));
}

static int32_t int_named(chipd_orch *orch, const char *name) {
    int32_t value;
    chipd_orch_scalar_named(orch, name, CHIPD_I32, &value);
    return value;
}

CHIPD_SIGNATURE(chain, "in x: f32[N], out y: f32[N], count: i32");
ENTRY(chain) {
    chipd_orch_tensor y = chipd_orch_tensor_named(orch, "y");
    add(orch, FIRST, chipd_orch_tensor_named(orch, "x"), 0, y);
    for (int32_t i = int_named(orch, "count"); i > 0 && !orch->status; i--)
        add(orch, i % 2 ? FIRST : SECOND, y, 1, y);
    return 0;
}

/* y = an untouched intermediate + what the run says about itself, all found by position. */
ENTRY(undeclared) {
    chipd_orch_tensor y = chipd_orch_tensor_at(orch, 0);
    uint64_t word;
    chipd_orch_scalar_at(orch, 0, CHIPD_NO_DTYPE, &word);
    size_t sum =
        word + 10 * orch->tensor_count + 100 * orch->scalar_count + 1000UL * orch->block_dim;
    return add(orch, FIRST, chipd_orch_alloc_like(orch, &y, 0), (double)sum, y);
}

/* Waits until the test has opened and closed a pipe, and then adds 1. */
CHIPD_SIGNATURE(gated, "inout x: f32[N]");
ENTRY(gated) {
    if (!pass_gate())
        return chipd_orch_fail(orch, "the gate is broken");
    chipd_orch_tensor x = chipd_orch_tensor_at(orch, 0);
    return add(orch, FIRST, x, 1, x);
}

/* Writes its output, and then goes wrong in the way asked for. */
CHIPD_SIGNATURE(faulty, "in x: f32[N], out y: f32[N], how: i32");
ENTRY(faulty) {
    chipd_orch_tensor x = chipd_orch_tensor_at(orch, 0), y = chipd_orch_tensor_at(orch, 1);
    add(orch, FIRST, x, 1, y);
    switch (int_named(orch, "how")) {
    case 0:
        return add(orch, 5, x, 1, y);
    case 1:
        return add(orch, SECOND, y, 1, x);
    case 2:
        return add(orch, SECOND, chipd_orch_alloc(orch, CHIPD_I16, 1, x.shape, 0), 1, y);
    case 3:
        return CHIPD_SUBMIT(orch, FIRST, NULL, chipd_in(&x), chipd_out(&y));
    case 4:
        return chipd_orch_fail(orch, "%d is \x1b[31mnot good", 4);
    case 5:
        return 17;
    case 6:
        add(orch, FIRST, chipd_orch_tensor_named(orch, "z"), 1, y);
        return 0;
    case 7:
        chipd_orch_alloc(orch, CHIPD_F32, 1, (int64_t[]){INT64_C(1) << 50}, 0);
        return 0;
    default:
        return *(volatile int *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
}

/* Passes a struct on to child 0, from x to an intermediate like it and from there to y. */
ENTRY(relay_struct) {
    struct {
        int16_t id;
        float mass;
    } change;
    chipd_orch_struct_named(orch, "change", &change, sizeof change);
    chipd_orch_tensor x = chipd_orch_tensor_named(orch, "x");
    chipd_orch_tensor y = chipd_orch_tensor_named(orch, "y");
    chipd_orch_tensor between = chipd_orch_alloc_like(orch, &x, 0);
    chipd_launch each = {CHIPD_GRID(x.count)};
    CHIPD_SUBMIT(orch, 0, &each, chipd_in(&x), chipd_struct(&change, sizeof change),
                 chipd_out(&between));
    return CHIPD_SUBMIT(orch, 0, &each, chipd_in(&between),
                        chipd_struct(&change, x.count > 2 ? x.element_size : 4), chipd_out(&y));
}
