/* The orchestrations of graph_runs.h. Each has the tensor x: i32[R,C] and the scalar n. */
#include <chipd/orchestration.h>

#include <string.h>

#define ENTRY(name)                                                \
    CHIPD_SIGNATURE(name, "inout x: i32[R,C], n: i64");            \
    static void name##_body(chipd_orch *orch, chipd_orch_tensor x, \
                            __attribute__((unused)) int64_t n);    \
    int name(chipd_orch *orch) {                                   \
        int64_t n;                                                 \
        chipd_orch_scalar_named(orch, "n", CHIPD_I64, &n);         \
        name##_body(orch, chipd_orch_tensor_named(orch, "x"), n);  \
        return 0;                                                  \
    }                                                              \
    static void name##_body(chipd_orch *orch, chipd_orch_tensor x, \
                            __attribute__((unused)) int64_t n)

static const chipd_launch one = {CHIPD_GRID(1)};

static void add(chipd_orch *orch, chipd_orch_tensor from, int amount, chipd_orch_tensor to) {
    CHIPD_SUBMIT(orch, chipd_orch_child_named(orch, "add"), &(chipd_launch){CHIPD_GRID(to.count)},
                 chipd_in(&from), chipd_int(amount), chipd_out(&to));
}

static chipd_orch_tensor row(chipd_orch *orch, chipd_orch_tensor x, int64_t index) {
    return CHIPD_SLICE(orch, &x, chipd_at(index));
}

/* It names x[0,0] only, and waits until x[0,1] is set. */
static void wait_for_flag(chipd_orch *orch, chipd_orch_tensor x, int64_t turns) {
    chipd_orch_tensor own = chipd_orch_element(orch, &x, 0);
    CHIPD_SUBMIT(orch, chipd_orch_child_named(orch, "wait_for_flag"), &one, chipd_inout(&own),
                 chipd_int(turns));
}

ENTRY(overwrite_after_read) {
    add(orch, row(orch, x, 0), 100, row(orch, x, 1));
    add(orch, row(orch, x, 2), 0, row(orch, x, 0));
}

/* Row 0 feeds all rows but the last, which becomes their sum. */
ENTRY(fan) {
    int64_t last = x.shape[0] - 1;
    add(orch, row(orch, x, 0), 1, row(orch, x, 0));
    for (int i = 1; i < last; i++)
        add(orch, row(orch, x, 0), i, row(orch, x, i));
    chipd_orch_tensor terms = CHIPD_SLICE(orch, &x, chipd_range(1, last)), sum = row(orch, x, last);
    /* The child's signature supplies the count. */
    CHIPD_SUBMIT(orch, chipd_orch_child_named(orch, "sum"), &one, chipd_in(&terms),
                 chipd_out(&sum));
}

ENTRY(columns) {
    for (int i = 0; i < x.shape[1]; i += 3) {
        chipd_orch_tensor block = CHIPD_SLICE(orch, &x, chipd_all(), chipd_range(i, i + 3));
        add(orch, block, i, block);
    }
}

ENTRY(odd_offsets) {
    chipd_orch_tensor flat = chipd_orch_reshape(orch, &x, CHIPD_AXES(-1));
    chipd_orch_tensor part = CHIPD_SLICE(orch, &flat, chipd_range(1, 9));
    add(orch, part, 10, part);
    CHIPD_SUBMIT(orch, chipd_orch_child_named(orch, "negate_eight"), &one, chipd_inout(&part));
}

ENTRY(long_chain) {
    wait_for_flag(orch, x, x.shape[0] > 1 ? chipd_orch_read_int(orch, &x, x.shape[1]) * 1000 : 0);
    for (; n && !orch->status; n--) {
        chipd_orch_tensor view = chipd_orch_element(orch, &x, 0);
        add(orch, view, 1, view);
    }
}

ENTRY(read_beside_a_slow_task) {
    add(orch, row(orch, x, 1), 5, row(orch, x, 1));
    wait_for_flag(orch, x, n);
    add(orch, row(orch, x, 1), 5, row(orch, x, 1));
    chipd_orch_write_at(orch, &x, 1, chipd_int(chipd_orch_read_int(orch, &x, x.shape[1])));
}

/* The first task changes x[0,1] without saying so. */
ENTRY(explicit_edge) {
    chipd_orch_tensor own = chipd_orch_element(orch, &x, 0);
    CHIPD_SUBMIT(orch, chipd_orch_child_named(orch, "set_next"), &one, chipd_inout(&own));
    chipd_orch_after(orch, orch->last_task);
    chipd_orch_alloc_like(orch, &x, 0);
    add(orch, chipd_orch_element(orch, &x, 1), 1, chipd_orch_element(orch, &x, 2));
}

/* Each of n large intermediates is zeros, with x[0] + 1 in its first row. */
ENTRY(large_scopes) {
    for (; n && !orch->status; n--) {
        chipd_orch_scope_begin(orch);
        chipd_orch_tensor large =
            chipd_orch_alloc(orch, CHIPD_I32, CHIPD_AXES(1 << 20, x.shape[1]), 0);
        chipd_orch_scope_begin(orch);
        add(orch, row(orch, x, 0), 1, row(orch, large, 0));
        chipd_orch_scope_end(orch);
        add(orch, row(orch, large, 0), 0, row(orch, x, 0));
        chipd_orch_scope_end(orch);
    }
}

/* Views with gaps that grow, so that each needs a stand-in of another size. */
ENTRY(growing_views) {
    for (int64_t i = 1; i <= n; i++) {
        chipd_orch_tensor part = CHIPD_SLICE(orch, &x, chipd_every(x.shape[0] * i / n - 1, -1, -1));
        CHIPD_SUBMIT(orch, chipd_orch_child_named(orch, "set_next"), &one, chipd_inout(&part));
    }
}

ENTRY(casts_and_logs) {
    chipd_orch_tensor halves = chipd_orch_alloc(orch, CHIPD_F16, x.rank, x.shape, CHIPD_NO_ZERO);
    chipd_orch_tensor turned = chipd_orch_transpose(orch, &halves, NULL),
                      repeated = row(orch, x, 0);
    chipd_orch_write(orch, &turned, CHIPD_F64, (double[]){1.5, -2.5, 2049, 4}, 4);
    chipd_orch_log(orch, "%g on %u queues", chipd_orch_read_float(orch, &halves, 2), orch->queues);
    chipd_orch_copy(orch, &x, &halves);
    CHIPD_SUBMIT(orch, chipd_orch_child_named(orch, "two"), &one, chipd_in(NULL), chipd_inout(&x));
    repeated.strides[0] = 0;
    add(orch, repeated, 10, row(orch, x, 1));
    chipd_orch_log(orch, "%s, %s\n", chipd_orch_child_name(orch, 0),
                   chipd_orch_child_name(orch, 77) ? "one" : "none");
    for (; n > 0; n--)
        chipd_orch_log(orch, "%999s", "");
}

/* n times, row 0 goes through an intermediate, and gains the first element of row 1. */
ENTRY(repeats) {
    int amount = (int)chipd_orch_read_int(orch, &x, x.shape[1]);
    chipd_orch_tensor first = row(orch, x, 0);
    for (int64_t i = 0; i < n && !orch->status; i++) {
        chipd_orch_scope_begin(orch);
        chipd_orch_tensor between = chipd_orch_alloc_like(orch, &first, 0);
        add(orch, first, amount, between);
        chipd_orch_copy(orch, &first, &between);
        chipd_orch_scope_end(orch);
    }
}

/* In each of 4 rounds, x[0] gains 1 a hundred times. If it is odd then, x[1] gains 1 fifty times.
 */
ENTRY(branches) {
    chipd_orch_tensor a = chipd_orch_element(orch, &x, 0), b = chipd_orch_element(orch, &x, 1);
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < 100; i++)
            add(orch, a, 1, a);
        for (int64_t i = 50 * (chipd_orch_read_int(orch, &x, 0) % 2); i > 0; i--)
            add(orch, b, 1, b);
    }
}

/* As explicit_edge, in each row, and by way of a task that does nothing. */
ENTRY(edges_through_nothing) {
    for (int64_t i = 0; i < x.shape[0]; i++) {
        chipd_orch_tensor own = CHIPD_SLICE(orch, &x, chipd_at(i), chipd_range(0, 1));
        chipd_orch_tensor none = CHIPD_SLICE(orch, &own, chipd_range(0, 0));
        CHIPD_SUBMIT(orch, chipd_orch_child_named(orch, "set_next"), &one, chipd_inout(&own));
        chipd_orch_after(orch, orch->last_task);
        add(orch, none, 0, none);
        chipd_orch_task nothing = orch->last_task;
        chipd_orch_after(orch, nothing);
        add(orch, own, 1, own);
        chipd_orch_after(orch, nothing);
        add(orch, chipd_orch_element(orch, &x, x.shape[1] * i + 1), 1,
            chipd_orch_element(orch, &x, x.shape[1] * i + 2));
    }
}

/* n tasks that do nothing, with edges that x[0] seeds. */
ENTRY(tangle) {
    uint64_t random = (uint64_t)chipd_orch_read_int(orch, &x, 0);
    chipd_orch_task recent[16] = {0};
    chipd_orch_tensor none = CHIPD_SLICE(orch, &x, chipd_range(0, 0));
    for (int64_t i = 0; i < n && !orch->status; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        chipd_orch_after(orch, recent[random >> 60]);
        add(orch, none, 0, none);
        recent[i % 16] = orch->last_task;
    }
}

/* Task 70 of 100 writes x[n], or fails if n is negative. */
ENTRY(crash_among_many) {
    for (int i = 0; i < 100; i++)
        if (i != 70)
            add(orch, x, 1, x);
        else if (n < 0)
            chipd_orch_fail(orch, "it has had enough");
        else
            CHIPD_SUBMIT(orch, chipd_orch_child_named(orch, "stray"), &one, chipd_inout(&x),
                         chipd_int(n));
}

static void misuse_view(chipd_orch *orch, chipd_orch_tensor x, int64_t how) {
    chipd_orch_tensor view = x;
    switch (how) {
    case 0:
        CHIPD_SLICE(orch, &x, chipd_all(), chipd_at(4));
        break;
    case 1:
        CHIPD_SLICE(orch, &x, chipd_range(0, -1));
        break;
    case 2:
        chipd_orch_reshape(orch, &x, CHIPD_AXES(3, -1));
        break;
    case 3:
        chipd_orch_transpose(orch, &x, (uint32_t[]){1, 1});
        break;
    case 4:
        chipd_orch_read_int(orch, &x, 16);
        break;
    case 5:
        view.offset = 4;
        add(orch, view, 1, x);
        break;
    case 6:
        view.strides[0] = 0;
        add(orch, x, 1, view);
        break;
    default:
        memset(&view, 0, sizeof view);
        add(orch, view, 1, x);
    }
}

ENTRY(misuse) {
    chipd_orch_tensor other = row(orch, x, 0);
    add(orch, x, 1, x);
    switch (n) {
    case 8:
        chipd_orch_scope_begin(orch);
        other = chipd_orch_alloc_like(orch, &x, CHIPD_NO_ZERO);
        chipd_orch_scope_end(orch);
        chipd_orch_alloc_like(orch, &x, CHIPD_NO_ZERO);
        add(orch, x, 1, other);
        break;
    case 9:
        chipd_orch_scope_end(orch);
        break;
    case 10:
        chipd_orch_copy(orch, &x, &other);
        break;
    case 11:
        chipd_orch_fill(orch, &x, chipd_float(0.5));
        break;
    case 12:
        chipd_orch_read(orch, &x, CHIPD_I32, &n, 1);
        break;
    case 13:
        chipd_orch_after(orch, 1 << 20);
        break;
    case 14:
        chipd_orch_child_named(orch, "absent");
        break;
    case 15:
        CHIPD_SUBMIT(orch, chipd_orch_child_named(orch, "two"), &one, chipd_out(&x),
                     chipd_out(&other));
        break;
    case 16:
        x = chipd_orch_transpose(orch, &x, NULL);
        x = chipd_orch_reshape(orch, &x, CHIPD_AXES(-1));
        x = CHIPD_SLICE(orch, &x, chipd_at(15));
        CHIPD_SUBMIT(orch, chipd_orch_child_named(orch, "two"), &one, chipd_out(&x),
                     chipd_out(&other));
        break;
    case 17:
        CHIPD_SUBMIT(orch, 0, (&(chipd_launch){CHIPD_GRID(4), .block = {3}}), chipd_in(&x),
                     chipd_int(1), chipd_out(&x));
        break;
    default:
        misuse_view(orch, x, n);
    }
}

ENTRY(crash) {
    add(orch, x, 1, x);
    chipd_orch_read_int(orch, &x, 0);
    CHIPD_SUBMIT(orch, chipd_orch_child_named(orch, "stray"), &one, chipd_inout(&x), chipd_int(n));
}
