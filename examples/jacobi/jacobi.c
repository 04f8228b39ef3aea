/* Jacobi's method for Laplace's equation, with the border fixed. It sweeps until the largest change
 * is under `tol`, or `max_steps` times, and decides that inside the worker. */
#include <chipd/orchestration.h>

CHIPD_SIGNATURE(run, "inout u: f32[H,W], tol: f32, max_steps: i32, out steps: i32[1]");

int run(chipd_orch *orch) {
    float tol, largest = 0;
    int32_t max_steps, step = 0;
    chipd_orch_scalar_named(orch, "tol", CHIPD_F32, &tol);
    chipd_orch_scalar_named(orch, "max_steps", CHIPD_I32, &max_steps);
    chipd_orch_tensor u = chipd_orch_tensor_named(orch, "u");
    chipd_orch_tensor steps = chipd_orch_tensor_named(orch, "steps");
    chipd_orch_tensor grids[] = {u, chipd_orch_alloc_like(orch, &u, CHIPD_NO_ZERO)};
    /* The kernel compares the bits of floats, for which there are atomics. */
    chipd_orch_tensor change = chipd_orch_alloc(orch, CHIPD_F32, CHIPD_AXES(1), CHIPD_NO_ZERO);
    chipd_orch_tensor bits = change;
    bits.dtype = CHIPD_U32;

    int32_t sweep = chipd_orch_child_named(orch, "sweep");
    chipd_launch each = {CHIPD_GRID(u.shape[1], u.shape[0])};
    for (bool settled = false; step < max_steps && !settled && !orch->status; step++) {
        chipd_orch_fill(orch, &change, chipd_float(0));
        CHIPD_SUBMIT(orch, sweep, &each, chipd_in(&grids[step % 2]),
                     chipd_out(&grids[1 - step % 2]), chipd_inout(&bits));
        largest = (float)chipd_orch_read_float(orch, &change, 0);
        settled = largest < tol;
    }
    if (step % 2)
        chipd_orch_copy(orch, &u, &grids[1]);
    if (step && !(largest < tol))
        chipd_orch_log(orch, "after %d steps, the largest change is still %g", step, largest);
    return chipd_orch_write_at(orch, &steps, 0, chipd_int(step));
}
