/* The orchestrations of taskctl bench. Each submits `tasks` tasks of its only child, and has the
 * output words: u32[N,2]. */
#include <chipd/orchestration.h>

#define ENTRY(name)                                                    \
    __attribute__((visibility("default"))) int name(chipd_orch *orch); \
    int name(chipd_orch *orch)

#define MESH_ROWS 61

static const chipd_launch one = {CHIPD_GRID(1)};

/* int_named() returns the scalar argument of that name. */
static int64_t int_named(chipd_orch *orch, const char *name) {
    int64_t value;
    chipd_orch_scalar_named(orch, name, CHIPD_I64, &value);
    return value;
}

/* Each task follows the one before it. */
ENTRY(chain) {
    chipd_orch_tensor words = chipd_orch_tensor_at(orch, 0);
    for (int64_t left = int_named(orch, "tasks"); left && !orch->status; left--)
        CHIPD_SUBMIT(orch, 0, &one, chipd_inout(&words));
    return 0;
}

/* Each task reads two rows and changes a third, so it has edges of all three kinds. */
ENTRY(mesh) {
    chipd_orch_tensor words = chipd_orch_tensor_at(orch, 0), rows[MESH_ROWS];
    for (int64_t i = 0; i < MESH_ROWS; i++)
        rows[i] = CHIPD_SLICE(orch, &words, chipd_at(i));
    for (int64_t i = int_named(orch, "tasks"); i && !orch->status; i--)
        CHIPD_SUBMIT(orch, 0, &one, chipd_in(&rows[(i + 5) % MESH_ROWS]),
                     chipd_in(&rows[(i + 23) % MESH_ROWS]), chipd_inout(&rows[i % MESH_ROWS]));
    return 0;
}

/* No task depends on another. */
ENTRY(spread) {
    chipd_orch_tensor words = chipd_orch_tensor_at(orch, 0);
    int64_t turns = int_named(orch, "turns");
    for (int64_t i = int_named(orch, "tasks"); i-- && !orch->status;) {
        chipd_orch_tensor row = CHIPD_SLICE(orch, &words, chipd_at(i));
        CHIPD_SUBMIT(orch, 0, &one, chipd_int(turns), chipd_inout(&row));
    }
    return 0;
}

/* Every two tasks make a view, a scope and an intermediate, and so use memory. */
ENTRY(churn) {
    chipd_orch_tensor words = chipd_orch_tensor_at(orch, 0);
    for (int64_t left = int_named(orch, "tasks") / 2; left && !orch->status; left--) {
        chipd_orch_scope_begin(orch);
        chipd_orch_tensor row = CHIPD_SLICE(orch, &words, chipd_at(0));
        chipd_orch_tensor between = chipd_orch_alloc_like(orch, &row, CHIPD_NO_ZERO);
        CHIPD_SUBMIT(orch, 0, &one, chipd_in(&row), chipd_int(0), chipd_out(&between));
        CHIPD_SUBMIT(orch, 0, &one, chipd_in(&between), chipd_int(1), chipd_out(&row));
        chipd_orch_scope_end(orch);
    }
    return 0;
}
