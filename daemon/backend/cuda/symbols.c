/* Just enough of the Itanium C++ ABI's mangling to read a kernel's name. */
#include "daemon/backend/cuda/symbols.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/callable/callable.h"

#include <ctype.h>

/* The name comes first in a symbol. After "_Z" there is one part, or "N" and several. Each part has
 * its length before it, and an "L" before that if it has internal linkage. */
const char *symbol_demangle(const char *symbol, bool qualified, struct arena *arena) {
    struct text name = TEXT_ON_STACK(CHIPD_MAX_NAME + 1);
    const char *at = strncmp(symbol, "_Z", 2) == 0 ? symbol + 2 : "";
    bool is_nested = *at == 'N';
    if (is_nested)
        at++;
    do {
        if (*at == 'L')
            at++;
        if (!isdigit((unsigned char)*at))
            break;
        char *part;
        size_t length = strtoul(at, &part, 10);
        if (strnlen(part, length) < length)
            break;
        if (!qualified)
            name.length = 0;
        bool is_unnamed =
            strncmp(part, "_GLOBAL__N", 10) == 0 || strncmp(part, "_INTERNAL_", 10) == 0;
        if (!is_unnamed)
            text_add(&name, "%s%.*s", name.length ? "::" : "", (int)length, part);
        at = part + length;
    } while (is_nested);
    return arena_string(arena, name.length ? name.buffer : symbol);
}

/* Gives each symbol a name of its own. Overloads and a template's instances share a name, so they
 * go by their symbols. */
static chipd_status name_all(const struct symbols *symbols, struct arena *arena,
                             const char **names) {
    bool *is_shared = arena_array(arena, symbols->count, sizeof *is_shared);
    if (!is_shared)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < symbols->count; i++) {
        names[i] = symbol_demangle(symbols->all[i], true, arena);
        if (!names[i])
            return FAIL_NO_MEMORY();
        for (size_t j = 0; j < i; j++) {
            if (strcmp(names[i], names[j]) == 0) {
                is_shared[i] = true;
                is_shared[j] = true;
            }
        }
    }
    for (size_t i = 0; i < symbols->count; i++)
        if (is_shared[i])
            names[i] = symbols->all[i];
    return CHIPD_OK;
}

chipd_status symbols_choose(const struct symbols *symbols, const char *entry, struct arena *arena,
                            const char **symbol, const char **name) {
    CLEANUP(arena_release) struct arena scratch = {0};
    const char **names = arena_array(&scratch, symbols->count, sizeof(void *));
    if (!names)
        return FAIL_NO_MEMORY();
    TRY(name_all(symbols, &scratch, names));
    size_t index = 0, matches = 0;
    for (size_t i = 0; i < symbols->count; i++) {
        const char *colon = strrchr(names[i], ':');
        const char *unqualified = colon ? colon + 1 : names[i];
        if (strcmp(symbols->all[i], entry) == 0 || strcmp(unqualified, entry) == 0) {
            index = i;
            matches++;
        }
    }
    if (matches != 1)
        TRY(callable_choose_entry(names, symbols->count, entry, &index));
    *symbol = symbols->all[index];
    *name = arena_string(arena, names[index]);
    return *name ? text_check_name(*name) : FAIL_NO_MEMORY();
}
