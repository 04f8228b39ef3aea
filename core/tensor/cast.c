/* A cast is a short chain of loops, called steps. This file chooses the chain, and cast_steps.h has
 * the loops. */
#include "core/tensor/cast.h"

#include "core/base/error.h"
#include "core/tensor/cast_element.h"
#include "core/tensor/dtype.h"

/* This many elements pass through all steps at a time, so that they stay in the first-level
 * cache. */
#define BATCH 512

/* Every cast goes by way of a 64-bit word, an f32 or an f64. */
struct step_table {
    struct {
        cast_step *to_word, *from_word, *to_f32, *from_f32, *to_f64, *from_f64;
    } of[CHIPD_F8E5M2 + 1];
    cast_step *f64_to_odd, *i64_to_odd, *u64_to_odd;
};

#define NAMED(name) name##_portable
#define TARGET
#include "core/tensor/cast_steps.h"

#ifdef __x86_64__
#define NAMED(name) name##_avx2
#define TARGET __attribute__((target("avx2")))
#include "core/tensor/cast_steps.h"

#define NAMED(name) name##_avx512
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))
#include "core/tensor/cast_steps.h"

static const struct step_table *const tables[] = {&table_portable, &table_avx2, &table_avx512};

enum isa isa_of_host(void) {
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        return ISA_AVX512;
    return __builtin_cpu_supports("avx2") ? ISA_AVX2 : ISA_PORTABLE;
}
#else
static const struct step_table *const tables[] = {&table_portable};

enum isa isa_of_host(void) {
    return ISA_PORTABLE;
}
#endif

/* add_step() skips a NULL step. The tables have those where a step would lead from a type to
 * itself. */
static void add_step(struct cast *cast, cast_step *step) {
    if (!step)
        return;
    assert(cast->step_count < COUNT_OF(cast->steps));
    cast->steps[cast->step_count++] = step;
}

/* add_real_steps() adds the steps between two different real types. At most one of them rounds to
 * nearest. */
static void add_real_steps(struct cast *cast, const struct step_table *table, chipd_dtype to,
                           chipd_dtype from) {
    const struct dtype *source = dtype_of(from);
    bool from_integer = source->kind != DTYPE_FLOAT;
    if (from_integer && dtype_of(to)->kind != DTYPE_FLOAT) {
        add_step(cast, table->of[from].to_word);
        add_step(cast, table->of[to].from_word);
    } else if (from_integer && (to == CHIPD_F32 || to == CHIPD_F64)) {
        add_step(cast, to == CHIPD_F32 ? table->of[from].to_f32 : table->of[from].to_f64);
    } else if (source->size <= 2 || from == CHIPD_F32) {
        add_step(cast, table->of[from].to_f32);
        add_step(cast, table->of[to].from_f32);
    } else if (table->of[to].from_f64) {
        add_step(cast, table->of[to].from_f64);
    } else {
        /* From a wide type to a small float, rounding to odd on the way avoids rounding twice. */
        cast_step *to_odd = from == CHIPD_I64 ? table->i64_to_odd : table->u64_to_odd;
        add_step(cast, from_integer && source->size == 8 ? to_odd : table->of[from].to_f64);
        add_step(cast, table->f64_to_odd);
        add_step(cast, table->of[to].from_f32);
    }
}

chipd_status cast_choose(struct cast *cast, chipd_dtype to, chipd_dtype from, enum isa isa) {
    const struct dtype *target = dtype_of(to), *source = dtype_of(from);
    if (!target || !source)
        return FAIL(CHIPD_ERR_ARGUMENT, "%d is not an element type", (int)(target ? from : to));
    if (source->part && !target->part)
        return FAIL(CHIPD_ERR_ARGUMENT, "%s cannot be cast to the real type %s", source->name,
                    target->name);
    *cast = (struct cast){
        .to_size = target->size, .from_size = source->size, .parts = source->part ? 2 : 1};
    chipd_dtype real_to = target->part ? target->part : to;
    chipd_dtype real_from = source->part ? source->part : from;
    if (real_to != real_from)
        add_real_steps(cast, tables[isa], real_to, real_from);
    if (target->part && !source->part)
        add_step(cast,
                 to == CHIPD_C64 ? tables[isa]->of[to].from_f32 : tables[isa]->of[to].from_f64);
    return CHIPD_OK;
}

void cast_row(const struct cast *cast, void *to, const void *from, size_t count) {
    if (!cast->step_count) {
        memcpy(to, from, count * cast->to_size);
        return;
    }
    _Alignas(64) uint64_t between[2][BATCH];
    size_t batch = cast->step_count > 1 ? BATCH : count;
    for (size_t done = 0; done < count; done += batch) {
        const void *input = (const char *)from + done * cast->from_size;
        for (size_t step = 0; step < cast->step_count; step++) {
            bool last = step + 1 == cast->step_count;
            void *output = last ? (char *)to + done * cast->to_size : (void *)between[step % 2];
            cast->steps[step](output, input, min_u64(batch, count - done) * cast->parts);
            input = output;
        }
    }
}
