/* Attention of one query for each sequence and head, over keys and values that lie in pages. Each
 * page gets a softmax of its own, in three tasks, and a fourth merges that into the sequence's. */
#include <chipd/orchestration.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

CHIPD_SIGNATURE(run, "in q: bf16[B,H,D], in k: bf16[P,S,D], in v: bf16[P,S,D], "
                     "in block_table: i32[B,N], in context_lens: i32[B], scale: f32, "
                     "out out: f32[B,H,D]");

/* The children, in the order in which they are packed. */
enum {
    SCORE,
    SOFTMAX,
    WEIGH,
    MERGE,
    DIVIDE
};

struct sequence {
    chipd_orch_tensor query;
    float scale;
    /* The softmax so far. The first two repeat along D, so that merging needs no barrier. */
    chipd_orch_tensor peak, total, weighed;
};

static chipd_orch_tensor floats(chipd_orch *orch, uint32_t rank, const int64_t *shape) {
    return chipd_orch_alloc(orch, CHIPD_F32, rank, shape, CHIPD_NO_ZERO);
}

static void attend_to_page(chipd_orch *orch, const struct sequence *sequence,
                           const chipd_orch_tensor *keys, const chipd_orch_tensor *values) {
    int64_t heads = sequence->query.shape[0], tokens = keys->shape[0], depth = keys->shape[1];
    chipd_orch_scope_begin(orch);
    chipd_orch_tensor scores = floats(orch, CHIPD_AXES(heads, tokens));
    chipd_orch_tensor peak_and_total = floats(orch, CHIPD_AXES(heads, 2));
    chipd_orch_tensor weighed = floats(orch, CHIPD_AXES(heads, depth));
    CHIPD_SUBMIT(orch, SCORE, &(chipd_launch){CHIPD_GRID(tokens, heads)},
                 chipd_in(&sequence->query), chipd_in(keys), chipd_int(depth),
                 chipd_float(sequence->scale), chipd_out(&scores));
    CHIPD_SUBMIT(orch, SOFTMAX, &(chipd_launch){CHIPD_GRID(heads)}, chipd_inout(&scores),
                 chipd_int(tokens), chipd_out(&peak_and_total));
    chipd_launch each = {CHIPD_GRID(depth, heads)};
    CHIPD_SUBMIT(orch, WEIGH, &each, chipd_in(&scores), chipd_in(values), chipd_int(tokens),
                 chipd_out(&weighed));
    CHIPD_SUBMIT(orch, MERGE, &each, chipd_in(&peak_and_total), chipd_in(&weighed),
                 chipd_inout(&sequence->peak), chipd_inout(&sequence->total),
                 chipd_inout(&sequence->weighed));
    chipd_orch_scope_end(orch);
}

static void attend(chipd_orch *orch, int64_t index, const int32_t *pages, int64_t length) {
    chipd_orch_tensor q = chipd_orch_tensor_named(orch, "q");
    chipd_orch_tensor k = chipd_orch_tensor_named(orch, "k");
    chipd_orch_tensor v = chipd_orch_tensor_named(orch, "v");
    chipd_orch_tensor out = chipd_orch_tensor_named(orch, "out");
    chipd_orch_tensor result = CHIPD_SLICE(orch, &out, chipd_at(index));
    struct sequence sequence = {CHIPD_SLICE(orch, &q, chipd_at(index))};
    chipd_orch_scalar_named(orch, "scale", CHIPD_F32, &sequence.scale);
    chipd_orch_scope_begin(orch);
    sequence.peak = chipd_orch_alloc_like(orch, &result, CHIPD_NO_ZERO);
    sequence.total = chipd_orch_alloc_like(orch, &result, 0);
    sequence.weighed = chipd_orch_alloc_like(orch, &result, 0);
    chipd_orch_fill(orch, &sequence.peak, chipd_float(-INFINITY));
    for (int64_t i = 0, left = length; left > 0 && !orch->status; i++, left -= k.shape[1]) {
        if (pages[i] < 0 || pages[i] >= k.shape[0])
            chipd_orch_fail(
                orch, "block_table[%" PRId64 ",%" PRId64 "] is %d, and there are %" PRId64 " pages",
                index, i, pages[i], k.shape[0]);
        chipd_orch_tensor keys = CHIPD_SLICE(orch, &k, chipd_at(pages[i]), chipd_range(0, left));
        chipd_orch_tensor values = CHIPD_SLICE(orch, &v, chipd_at(pages[i]), chipd_range(0, left));
        attend_to_page(orch, &sequence, &keys, &values);
    }
    CHIPD_SUBMIT(orch, DIVIDE, &(chipd_launch){CHIPD_GRID(result.count)},
                 chipd_in(&sequence.weighed), chipd_in(&sequence.total), chipd_out(&result));
    chipd_orch_scope_end(orch);
}

int run(chipd_orch *orch) {
    chipd_orch_tensor table = chipd_orch_tensor_named(orch, "block_table");
    chipd_orch_tensor lens = chipd_orch_tensor_named(orch, "context_lens");
    int64_t most = table.shape[1] * chipd_orch_tensor_named(orch, "k").shape[1];
    int32_t *lengths = calloc(lens.count + table.count + 1, sizeof *lengths);
    if (!lengths)
        return chipd_orch_fail(orch, "out of memory");
    int32_t *pages = lengths + lens.count;
    chipd_orch_read(orch, &lens, CHIPD_I32, lengths, lens.count);
    chipd_orch_read(orch, &table, CHIPD_I32, pages, table.count);
    for (int64_t i = 0; i < lens.shape[0] && !orch->status; i++) {
        if (lengths[i] < 0 || lengths[i] > most)
            chipd_orch_fail(orch,
                            "context_lens[%" PRId64
                            "] is %d, and a row of the table holds 0 to %" PRId64 " tokens",
                            i, lengths[i], most);
        else
            attend(orch, i, pages + i * table.shape[1], lengths[i]);
    }
    free(lengths);
    return 0;
}
