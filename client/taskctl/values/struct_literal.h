/* A struct as it is typed on a command line: C's initializer, whose outer braces may be left out.
 * "0.5,4", "{0.5,{1,2}}" and "dt=0.5,n=4" are examples. */
#pragma once

#include "client/taskctl/values/array.h"

#include <chipd/chipd.h>

/* struct_literal_recognize() says whether the text begins as such a struct does. */
bool struct_literal_recognize(const char *text);
/* struct_literal_parse() returns an array of one record. It fails unless every member is given. */
struct array struct_literal_parse(const char *text, const chipd_record *record, const char *what);
