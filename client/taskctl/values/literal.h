/* Lists of numbers, and shapes, as they are typed on a command line. */
#pragma once

#include "client/taskctl/values/array.h"

#include <chipd/chipd.h>

/* literal_parse() reads nested lists such as "[[1,2],[3,4]]" into a new array, or fails. */
struct array literal_parse(const char *text, chipd_dtype dtype, const char *what);
/* size_check_spelling() refuses a size that could be read in two ways, as 0x2 and 024 can. */
void size_check_spelling(const char *size, bool follows_x, const char *what);
/* layout_parse() reads "f32:4x8", "f32:4,8" or "4x8" into an array with no elements. It returns
 * false if the text has another form. */
bool layout_parse(const char *text, struct array *array, const char *what);
