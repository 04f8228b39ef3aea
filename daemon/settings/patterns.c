/* Splitting a list of patterns, and matching names against it. */
#include "daemon/settings/patterns.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* This holds one byte more than any name, so that a pattern which is too long still shows as
 * such. */
#define PATTERN_BYTES (CHIPD_MAX_NAME + 2)

/* Copies the first pattern of a list. Returns the rest of the list, or NULL after the last one. */
static const char *take_pattern(const char *list, char pattern[PATTERN_BYTES]) {
    list += strspn(list, " ");
    if (strncmp(list, "CN=", 3) == 0)
        list += 3;
    size_t end = strcspn(list, ","), length = end;
    while (length && list[length - 1] == ' ')
        length--;
    snprintf(pattern, PATTERN_BYTES, "%.*s", (int)length, list);
    return list[end] ? list + end + 1 : NULL;
}

chipd_status patterns_check(const char *patterns) {
    char pattern[PATTERN_BYTES];
    const char *rest = patterns;
    do {
        rest = take_pattern(rest, pattern);
        if (!*pattern)
            return FAIL(CHIPD_ERR_ARGUMENT, "'%s' holds an empty name", patterns);
        TRY(text_check_name(pattern));
    } while (rest);
    return CHIPD_OK;
}

bool patterns_match(const char *patterns, const char *name) {
    char pattern[PATTERN_BYTES];
    while (patterns) {
        patterns = take_pattern(patterns, pattern);
        if (strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}
