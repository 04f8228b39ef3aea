/* What PTX, a cubin or a fatbin says of its kernels, without a driver. Pure. */
#pragma once

#include "core/base/arena.h"
#include "core/callable/kernel_traits.h"

#include <chipd/chipd.h>

struct symbols {
    const char **all;
    size_t count;
};

/* symbols.c. `entry` is a symbol, a kernel's name with or without its namespaces, or "" for the
 * only one. `*name` is as C++ spells it, in the arena. */
chipd_status symbols_choose(const struct symbols *symbols, const char *entry, struct arena *arena,
                            const char **symbol, const char **name);

/* ptx.c */
chipd_status ptx_list_kernels(const char *ptx, struct arena *arena, struct symbols *out);
/* The name of the dynamic shared memory that the kernel uses, or NULL. */
const char *ptx_shared_array(const char *ptx, const char *symbol, struct arena *arena);
/* Fills in what is known of a parameter of that size: whether it is a pointer, or else its type. */
void ptx_describe_parameter(const char *ptx, const char *symbol, size_t index, size_t bytes,
                            chipd_parameter *parameter);
/* Such as "tile" for _ZN2ns4tileE, with `whole` "ns::tile". NULL without memory. */
const char *symbol_demangle(const char *symbol, bool whole, struct arena *arena);

/* binary.c. The driver takes no size, so the first holds a binary's own against it. */
chipd_status cuda_binary_check(const void *bytes, size_t size);
/* cuda_binary_traits() reads what the binary shows of a kernel's code, and assumes the worst of the
 * rest. PTX must have a zero byte after it. */
struct kernel_traits cuda_binary_traits(const void *bytes, size_t size, const char *symbol);
/* The declared one, held against the parameters' sizes; else what the binary shows. */
chipd_status cuda_binary_signature(const chipd_callable_info *callable, const char *symbol,
                                   const size_t *sizes, size_t count, struct arena *arena,
                                   const chipd_signature **out);
