/* c = a @ b for a batch of matrices, tile by tile. The products do not depend on each other, and
 * the sums of one tile form a chain. */
#include <chipd/orchestration.h>

#define TILE 64

CHIPD_SIGNATURE(run, "in a: f32[B,M,K], in b: f32[B,K,N], out c: f32[B,M,N]");

/* A slice stops at the edge, so the last tiles are simply smaller. */
static chipd_orch_range tile_at(int64_t start) {
    return chipd_range(start, start + TILE);
}

static void make_tile(chipd_orch *orch, const chipd_orch_tensor *rows,
                      const chipd_orch_tensor *columns, const chipd_orch_tensor *tile) {
    int32_t product = chipd_orch_child_named(orch, "product");
    int32_t accumulate = chipd_orch_child_named(orch, "accumulate");
    chipd_launch each = {CHIPD_GRID(tile->shape[1], tile->shape[0])};
    chipd_orch_scope_begin(orch);
    chipd_orch_tensor sum = chipd_orch_alloc_like(orch, tile, 0);
    for (int64_t k = 0; k < rows->shape[1]; k += TILE) {
        chipd_orch_scope_begin(orch);
        chipd_orch_tensor left = CHIPD_SLICE(orch, rows, chipd_all(), tile_at(k));
        chipd_orch_tensor right = CHIPD_SLICE(orch, columns, tile_at(k));
        chipd_orch_tensor part = chipd_orch_alloc_like(orch, tile, CHIPD_NO_ZERO);
        CHIPD_SUBMIT(orch, product, &each, chipd_in(&left), chipd_in(&right),
                     chipd_int(left.shape[1]), chipd_out(&part));
        CHIPD_SUBMIT(orch, accumulate, &each, chipd_in(&part), chipd_inout(&sum));
        chipd_orch_scope_end(orch);
    }
    chipd_orch_copy(orch, tile, &sum);
    chipd_orch_scope_end(orch);
}

int run(chipd_orch *orch) {
    chipd_orch_tensor a = chipd_orch_tensor_named(orch, "a");
    chipd_orch_tensor b = chipd_orch_tensor_named(orch, "b");
    chipd_orch_tensor c = chipd_orch_tensor_named(orch, "c");
    for (int64_t batch = 0; batch < c.shape[0] && c.count; batch++) {
        for (int64_t m = 0; m < c.shape[1]; m += TILE) {
            for (int64_t n = 0; n < c.shape[2] && !orch->status; n += TILE) {
                chipd_orch_tensor rows = CHIPD_SLICE(orch, &a, chipd_at(batch), tile_at(m));
                chipd_orch_tensor columns =
                    CHIPD_SLICE(orch, &b, chipd_at(batch), chipd_all(), tile_at(n));
                chipd_orch_tensor tile =
                    CHIPD_SLICE(orch, &c, chipd_at(batch), tile_at(m), tile_at(n));
                make_tile(orch, &rows, &columns, &tile);
            }
        }
    }
    return 0;
}
