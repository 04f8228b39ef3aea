/* Lists of patterns for certificates' names, as the settings allow-name, ban-name and operator-name
 * hold them. Commas separate the patterns, and each may begin with "CN=". */
#pragma once

#include <chipd/types.h>

/* patterns_check() refuses a list that holds an empty pattern, or one that no name could be. */
chipd_status patterns_check(const char *patterns);

/* patterns_match() returns whether a name equals one of the patterns, or matches it as the shell's
 * wildcards do. `patterns` may be NULL, which matches nothing. */
bool patterns_match(const char *patterns, const char *name);
