/* Building a list of assignments. */
#include "daemon/settings/assignment.h"

#include "core/base/error.h"

chipd_status assignments_add(struct assignments *list, struct arena *arena,
                             const struct setting *setting, const char *text, const char *origin,
                             const char *section) {
    struct assignment *added = arena_alloc(arena, sizeof *added);
    if (!added)
        return FAIL_NO_MEMORY();
    *added = (struct assignment){.setting = setting,
                                 .text = arena_string(arena, text),
                                 .origin = arena_string(arena, origin),
                                 .section = arena_string(arena, section)};
    if (!added->text || !added->origin || !added->section)
        return FAIL_NO_MEMORY();
    if (list->last)
        list->last->next = added;
    else
        list->first = added;
    list->last = added;
    return CHIPD_OK;
}
