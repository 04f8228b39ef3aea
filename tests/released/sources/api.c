/* Calls each function of version 1 of the orchestration API, so that a moved one shows. */
#include <chipd/orchestration.h>

CHIPD_SIGNATURE(run, "in x: i32[2,3], by: i32, pair: {low: i32, high: i32}, out y: i32[3,2], "
                     "out notes: i32[4]");

int run(chipd_orch *orch) {
    chipd_orch_tensor x = chipd_orch_tensor_at(orch, 0), y = chipd_orch_tensor_named(orch, "y");
    chipd_orch_tensor notes = chipd_orch_tensor_named(orch, "notes");
    int32_t by, pair[2], child = chipd_orch_child_named(orch, "scale");
    chipd_orch_scalar_named(orch, "by", CHIPD_I32, &by);
    chipd_orch_struct_named(orch, "pair", pair, sizeof pair);
    if (!by)
        return chipd_orch_fail(orch, "by is %d", by);

    chipd_orch_scope_begin(orch);
    chipd_orch_tensor turned = chipd_orch_transpose(orch, &x, NULL);
    chipd_orch_tensor scaled = chipd_orch_alloc(orch, CHIPD_I32, CHIPD_AXES(6), 0);
    CHIPD_SUBMIT(orch, child, &(chipd_launch){CHIPD_GRID(6)}, chipd_in(&turned), chipd_int(by),
                 chipd_named("y", chipd_out(&scaled)));
    chipd_orch_after(orch, orch->last_task);
    chipd_orch_tensor rows = chipd_orch_reshape(orch, &scaled, CHIPD_AXES(3, -1));
    chipd_orch_copy(orch, &y, &rows);
    chipd_orch_scope_end(orch);

    chipd_orch_tensor ends = CHIPD_SLICE(orch, &notes, chipd_every(0, 4, 3));
    chipd_orch_fill(orch, &notes, chipd_int(child));
    chipd_orch_write(orch, &ends, CHIPD_I32, pair, 2);
    chipd_orch_write_at(orch, &notes, 1, chipd_int(chipd_orch_read_int(orch, &y, 5)));
    chipd_orch_log(orch, "%s with %zu tensors", chipd_orch_child_name(orch, child),
                   orch->tensor_count);
    return orch->status;
}
