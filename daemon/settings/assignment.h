/* What each source of settings yields: a list of values that have not been parsed yet. */
#pragma once

#include "daemon/settings/table.h"

struct assignment {
    const struct setting *setting;
    const char *text;
    const char *origin;  /* Errors begin with it, as in "chipd.conf:12: spares" or "--spares". */
    const char *section; /* It is the file's section that holds the value, or "". */
    struct assignment *next;
};

/* The assignments of one source, in the source's order. A zeroed list is empty. */
struct assignments {
    struct assignment *first, *last;
};

/* assignments_add() appends an assignment, and copies it and its texts into the arena. */
chipd_status assignments_add(struct assignments *list, struct arena *arena,
                             const struct setting *setting, const char *text, const char *origin,
                             const char *section);
