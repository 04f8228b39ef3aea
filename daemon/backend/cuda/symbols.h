/* The symbols of a module's kernels, and their names in C++. This module is pure. */
#pragma once

#include "core/base/arena.h"

#include <chipd/types.h>

struct symbols {
    const char **all;
    size_t count;
};

/* symbols_choose() finds the kernel that `entry` means. `entry` is a symbol, a kernel's name with
 * or without its namespaces, or "" for the only kernel. `*symbol` is one of the list. `*name` is as
 * C++ spells it, in the arena. */
chipd_status symbols_choose(const struct symbols *symbols, const char *entry, struct arena *arena,
                            const char **symbol, const char **name);
/* symbol_demangle() returns a symbol's name in the arena, or NULL if memory runs out. For
 * _ZN2ns4tileE that is "ns::tile" if `qualified` is set, and otherwise "tile". A symbol that is not
 * mangled is its own name. */
const char *symbol_demangle(const char *symbol, bool qualified, struct arena *arena);
