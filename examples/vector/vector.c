/* f = (a+b+1) * (a+b+2) + (a+b), as five tasks over three kernels. */
#include <chipd/orchestration.h>

/* The children's ids: their places on the command line of taskctl pack. */
enum {
    ADD,
    ADD_SCALAR,
    MULTIPLY
};

CHIPD_SIGNATURE(run, "in a: f32[S...], in b: f32[S...], out f: f32[S...]");

int run(chipd_orch *orch) {
    chipd_orch_tensor a = chipd_orch_tensor_named(orch, "a");
    chipd_orch_tensor b = chipd_orch_tensor_named(orch, "b");
    chipd_orch_tensor f = chipd_orch_tensor_named(orch, "f");
    chipd_orch_tensor sum = chipd_orch_alloc_like(orch, &a, CHIPD_NO_ZERO);
    chipd_orch_tensor left = chipd_orch_alloc_like(orch, &a, CHIPD_NO_ZERO);
    chipd_orch_tensor right = chipd_orch_alloc_like(orch, &a, CHIPD_NO_ZERO);
    chipd_orch_tensor product = chipd_orch_alloc_like(orch, &a, CHIPD_NO_ZERO);
    const chipd_launch each = {CHIPD_GRID(a.count)};

    CHIPD_SUBMIT(orch, ADD, &each, chipd_in(&a), chipd_in(&b), chipd_out(&sum));
    CHIPD_SUBMIT(orch, ADD_SCALAR, &each, chipd_in(&sum), chipd_float(1), chipd_out(&left));
    CHIPD_SUBMIT(orch, ADD_SCALAR, &each, chipd_in(&sum), chipd_float(2), chipd_out(&right));
    CHIPD_SUBMIT(orch, MULTIPLY, &each, chipd_in(&left), chipd_in(&right), chipd_out(&product));
    return CHIPD_SUBMIT(orch, ADD, &each, chipd_in(&product), chipd_in(&sum), chipd_out(&f));
}
