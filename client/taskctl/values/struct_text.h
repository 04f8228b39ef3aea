/* A record as OpenCL C source. */
#pragma once

#include <chipd/chipd.h>

/* record_as_struct() returns the typedefs of a struct that has the record's layout. */
const char *record_as_struct(const chipd_record *record, const char *name);
