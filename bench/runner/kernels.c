/* The benchmark's kernels, and the small run that many measures use. */
#include "bench/runner/kernels.h"

#include "client/taskctl/base/outcome.h"
#include "client/taskctl/operands/callable.h"
#include "core/base/embed.h"

EMBED(bench_kernels, "bench/kernels.cl");
EMBED(cuda_kernels, "bench/kernels.cu");

static chipd_callable *kernel_of(const char *source, const char *name, const char *entry) {
    chipd_callable *kernel;
    check(chipd_kernel_create(CHIPD_KERNEL_SPEC(.binary = source, .name = name, .entry = entry),
                              &kernel));
    return callable_keep(kernel);
}

chipd_callable *bench_pair(const char *source, const char *name, const char *entry) {
    chipd_callable *pair;
    check(chipd_kernel_combine(kernel_of(source, name, entry), kernel_of(cuda_kernels, name, entry),
                               &pair));
    return callable_keep(pair);
}

chipd_callable *bench_kernel(const char *entry) {
    return bench_pair(bench_kernels, "bench", entry);
}

void fill_small(struct small *small) {
    static uint32_t next;
    for (size_t i = 0; i < SMALL_WORDS; i++)
        small->in[i] = next++;
}

void bind_small(chipd_args *args, struct small *small) {
    chipd_args_tensor(args, "in", CHIPD_IN, CHIPD_TENSOR(small->in, CHIPD_U32, SMALL_WORDS));
    chipd_args_tensor(args, "out", CHIPD_OUT, CHIPD_TENSOR(small->out, CHIPD_U32, SMALL_WORDS));
}

void check_small(const struct small *small) {
    for (size_t i = 0; i < SMALL_WORDS; i++)
        check_word(small->out[i], 2 * small->in[i] + 1);
}

void run_small(chipd_worker *worker, const chipd_callable *kernel, chipd_args *args) {
    struct small small;
    fill_small(&small);
    chipd_args_clear(args);
    bind_small(args, &small);
    check(chipd_run(worker, kernel, args, NULL));
    check_small(&small);
}
