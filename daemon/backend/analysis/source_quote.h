/* Turning C source into an expression whose value is that source after preprocessing. OpenCL has no
 * call that only preprocesses, so a compiler is given this instead. This module is pure. */
#pragma once

#include "core/base/text.h"

/* source_quote() adds the source's directives as they are, and between them string literals that a
 * macro makes of the code. Together these form one string. Only the code of the statements that
 * start at offsets from `from` up to `to` is in it, so that a long source can be taken in parts.
 * It returns false if too many parentheses are open at a directive. */
bool source_quote(struct text *out, const char *source, size_t from, size_t to);
/* source_unquote() removes, in place, what source_quote() has put around each piece of code. */
void source_unquote(char *string);
