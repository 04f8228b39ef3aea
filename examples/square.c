/* The smallest useful program: square four numbers on the host's worker, or on a private one. */
#include <chipd/chipd.h>
#include <stdio.h>

int main(void) {
    const char *source =
        "kernel void square(global float *x) { x[get_global_id(0)] *= x[get_global_id(0)]; }";
    float x[4] = {1, 2, 3, 4};
    chipd_worker *worker = NULL;
    chipd_callable *square = NULL;
    chipd_args *args = NULL;
    int failed =
        chipd_connect(CHIPD_CONNECT_OPTIONS(.start_private = CHIPD_PRIVATE_IF_NEEDED), &worker) ||
        chipd_kernel_create(CHIPD_KERNEL_SPEC(.binary = source), &square) ||
        chipd_args_create(&args) ||
        chipd_args_tensor(args, "x", CHIPD_INOUT, CHIPD_TENSOR(x, CHIPD_F32, 4)) ||
        chipd_run(worker, square, args, NULL);
    if (failed)
        fprintf(stderr, "%s\n", chipd_error());
    else
        printf("%g %g %g %g\n", x[0], x[1], x[2], x[3]);
    chipd_args_destroy(args);
    chipd_callable_destroy(square);
    chipd_disconnect(worker);
    return failed;
}
