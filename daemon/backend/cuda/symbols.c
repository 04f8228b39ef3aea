#include "daemon/backend/cuda/symbols.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/callable/callable.h"

#include <ctype.h>

/* Only the name, which comes first: _Z, and then one part, or N and several, each after its length.
 */
const char *symbol_demangle(const char *symbol, bool whole, struct arena *arena) {
    struct text name = TEXT_ON_STACK(CHIPD_MAX_NAME + 1);
    const char *at = strncmp(symbol, "_Z", 2) == 0 ? symbol + 2 : "";
    bool is_nested = *at == 'N';
    for (at += is_nested; isdigit((unsigned char)*(at += *at == 'L'));) {
        char *part;
        size_t length = strtoul(at, &part, 10);
        if (strnlen(part, length) < length)
            break;
        name.length = whole ? name.length : 0;
        bool is_unnamed =
            strncmp(part, "_GLOBAL__N", 10) == 0 || strncmp(part, "_INTERNAL_", 10) == 0;
        if (!is_unnamed)
            text_add(&name, "%s%.*s", name.length ? "::" : "", (int)length, part);
        at = is_nested ? part + length : "";
    }
    return arena_string(arena, name.length ? name.buffer : symbol);
}

/* Overloads and a template's instances share a name, and then go by their symbols. */
static chipd_status name_all(const struct symbols *symbols, struct arena *arena,
                             const char **names) {
    bool *is_shared = arena_array(arena, symbols->count, sizeof *is_shared);
    for (size_t i = 0; i < symbols->count; i++) {
        if (!is_shared || !(names[i] = symbol_demangle(symbols->all[i], true, arena)))
            return FAIL_NO_MEMORY();
        for (size_t j = 0; j < i; j++)
            if (strcmp(names[i], names[j]) == 0)
                is_shared[i] = is_shared[j] = true;
    }
    for (size_t i = 0; i < symbols->count; i++)
        names[i] = is_shared[i] ? symbols->all[i] : names[i];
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
        if (strcmp(symbols->all[i], entry) == 0 || strcmp(colon ? colon + 1 : names[i], entry) == 0)
            index = i, matches++;
    }
    if (matches != 1)
        TRY(callable_choose_entry(names, symbols->count, entry, &index));
    *symbol = symbols->all[index];
    *name = arena_string(arena, names[index]);
    return *name ? text_check_name(*name) : FAIL_NO_MEMORY();
}
