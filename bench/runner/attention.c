/* The example paged_attention beside its launches from CuPy, which gets the same kernels, data and
 * wanted result in files. On both sides the queries, keys and values stay on the device. */
#include "bench/runner/attention.h"

#include "bench/runner/peer.h"
#include "client/taskctl/base/clock.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/program.h"
#include "client/taskctl/base/scratch.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/formats/tensor_file.h"
#include "client/taskctl/operands/callable.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/compare.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

enum {
    SEQUENCES = 64,
    HEADS = 8,
    DEPTH = 128,
    PAGE_TOKENS = 16,
    SEQUENCE_PAGES = 64,
    PAGES = SEQUENCES * SEQUENCE_PAGES,
    TOKENS = SEQUENCE_PAGES * PAGE_TOKENS,
    /* Four for each page, and three fills and a division for each sequence. */
    TASKS = 4 * PAGES + 4 * SEQUENCES
};
#define SCALE 0.125
#define TOLERANCE 1e-4
/* The last of these is the first that replays a graph. */
#define WARMING_RUNS 3

struct problem {
    struct array q, k, v, table, lens, wanted;
};

static uint32_t next_random(void) {
    static uint64_t state;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)(state >> 32);
}

static struct array array_of(chipd_dtype dtype, uint32_t rank, int64_t a, int64_t b, int64_t c) {
    struct array array = {{dtype}, rank, {a, b, c}};
    array_allocate(&array, "attention");
    return array;
}

static struct array random_bf16(int64_t count, int64_t rows) {
    struct array array = array_of(CHIPD_BF16, 3, count, rows, DEPTH);
    for (size_t i = 0; i < array.count; i++) {
        float value = (float)next_random() / 0x1p31F - 1;
        memcpy(array.data + 2 * i, (const char *)&value + 2, 2);
    }
    return array;
}

static const uint8_t *row_of(const struct array *array, size_t row) {
    return array->data + 2 * row * DEPTH;
}

/* element_of() returns one bf16 of a row as a float. */
static float element_of(const uint8_t *row, size_t i) {
    float value = 0;
    memcpy((char *)&value + 2, row + 2 * i, 2);
    return value;
}

/* attend() computes the wanted result for one query, on the host. */
static void attend(const struct problem *problem, size_t query, float *out) {
    const int32_t *pages = (int32_t *)problem->table.data + query / HEADS * SEQUENCE_PAGES;
    double total = 0, weighed[DEPTH] = {0};
    for (size_t token = 0; token < TOKENS; token++) {
        size_t row = (size_t)pages[token / PAGE_TOKENS] * PAGE_TOKENS + token % PAGE_TOKENS;
        double score = 0;
        for (size_t d = 0; d < DEPTH; d++)
            score +=
                element_of(row_of(&problem->q, query), d) * element_of(row_of(&problem->k, row), d);
        double weight = exp(SCALE * score);
        total += weight;
        for (size_t d = 0; d < DEPTH; d++)
            weighed[d] += weight * element_of(row_of(&problem->v, row), d);
    }
    for (size_t d = 0; d < DEPTH; d++)
        out[d] = (float)(weighed[d] / total);
}

static void shuffle(int32_t *pages, size_t count) {
    for (size_t i = 1; i < count; i++) {
        int32_t *other = &pages[next_random() % (i + 1)], kept = *other;
        *other = pages[i];
        pages[i] = kept;
    }
}

static struct problem make_problem(void) {
    struct problem problem;
    problem.q = random_bf16(SEQUENCES, HEADS);
    problem.k = random_bf16(PAGES, PAGE_TOKENS);
    problem.v = random_bf16(PAGES, PAGE_TOKENS);
    problem.table = array_of(CHIPD_I32, 2, SEQUENCES, SEQUENCE_PAGES, 0);
    problem.lens = array_of(CHIPD_I32, 1, SEQUENCES, 0, 0);
    problem.wanted = array_of(CHIPD_F32, 3, SEQUENCES, HEADS, DEPTH);
    for (int32_t i = 0; i < PAGES; i++) {
        ((int32_t *)problem.table.data)[i] = i;
        ((int32_t *)problem.lens.data)[i % SEQUENCES] = TOKENS;
    }
    shuffle((int32_t *)problem.table.data, PAGES);
    for (size_t query = 0; query < (size_t)SEQUENCES * HEADS; query++)
        attend(&problem, query, (float *)problem.wanted.data + query * DEPTH);
    return problem;
}

/* write_for_peer() puts the kernels and the data where peers.py looks for them. */
static void write_for_peer(const struct problem *problem, const chipd_callable *example) {
    const chipd_callable *score = chipd_callable_inspect(example)->children[0].kernel;
    const chipd_callable_info *cuda =
        chipd_callable_inspect(chipd_callable_inspect(score)->alternative);
    if (!cuda)
        fail(CHIPD_ERR_CALLABLE, "the example has no kernels for CUDA");
    scratch_text("attention.cu",
                 format("%.*s", (int)cuda->binary_size, (const char *)cuda->binary));
    struct keyed_array arrays[] = {{"q", problem->q},
                                   {"k", problem->k},
                                   {"v", problem->v},
                                   {"table", problem->table},
                                   {"wanted", problem->wanted}};
    for (struct keyed_array *at = arrays; at < arrays + COUNT_OF(arrays); at++) {
        if (at->array.type.dtype == CHIPD_BF16)
            at->array.type.dtype = CHIPD_U16;
        at->type = at->array.type;
    }
    tensor_file_write(scratch_path("attention.npz"), FORMAT_NPZ, arrays, COUNT_OF(arrays), NULL);
}

static void bind(chipd_args *args, const char *name, chipd_direction tag,
                 const struct array *array) {
    chipd_tensor tensor = array_as_tensor(array);
    check(chipd_args_tensor(args, name, tag, &tensor));
}

static chipd_resident *bind_resident(struct bench *bench, chipd_args *args, const char *name,
                                     const struct array *array) {
    chipd_tensor host = array_as_tensor(array);
    chipd_resident *resident;
    check(chipd_resident_create(bench->over_channel, &host, &resident));
    check(chipd_copy(chipd_resident_inspect(resident)->tensor, &host));
    check(chipd_args_tensor(args, name, CHIPD_IN, chipd_resident_inspect(resident)->tensor));
    return resident;
}

/* measure() times the example. With `moves_pages`, each run gets another block table. */
static void measure(struct bench *bench, bool moves_pages) {
    const char *path = program_beside("../examples/paged_attention.call");
    if (access(path, R_OK)) {
        bench->skipped = "it needs the examples of a build folder";
        return;
    }
    struct peer *peer = gpu_peer(bench, "cupy");
    if (!peer)
        return;
    chipd_callable *example;
    check(chipd_callable_load(path, &example));
    callable_keep(example);
    static struct problem problem;
    if (!problem.q.data) {
        problem = make_problem();
        write_for_peer(&problem, example);
    }
    struct array out = array_of(CHIPD_F32, 3, SEQUENCES, HEADS, DEPTH);
    chipd_args *args = args_create_for_command();
    chipd_resident *residents[] = {bind_resident(bench, args, "q", &problem.q),
                                   bind_resident(bench, args, "k", &problem.k),
                                   bind_resident(bench, args, "v", &problem.v)};
    bind(args, "block_table", CHIPD_IN, &problem.table);
    bind(args, "context_lens", CHIPD_IN, &problem.lens);
    bind(args, "out", CHIPD_OUT, &out);
    check(chipd_args_float(args, "scale", SCALE));
    for (size_t round = 0; round < WARMING_RUNS + bench->rounds; round++) {
        double theirs = *peer_measure(peer, "attention", 1);
        /* The order of a sequence's pages does not change its result. */
        for (size_t i = 0; moves_pages && i < SEQUENCES; i++)
            shuffle((int32_t *)problem.table.data + i * SEQUENCE_PAGES, SEQUENCE_PAGES);
        memset(out.data, 0, out.count * sizeof(float));
        double started = seconds_now();
        check(chipd_run(bench->over_channel, example, args, NULL));
        double seconds = seconds_now() - started;
        if (round >= WARMING_RUNS)
            bench_add_samples(bench, seconds / TASKS, theirs / TASKS);
        const char *difference = array_compare(&out, &problem.wanted, 0, TOLERANCE);
        if (difference)
            fail(CHIPD_ERR_RUN, "attention gave a wrong result: %s", difference);
    }
    for (size_t i = 0; i < COUNT_OF(residents); i++)
        chipd_resident_close(residents[i]);
}

void measure_attention(struct bench *bench) {
    measure(bench, false);
}

void measure_attention_moved(struct bench *bench) {
    measure(bench, true);
}
