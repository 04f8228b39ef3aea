/* The file of --trace. */
#pragma once

#include "client/taskctl/base/text.h"
#include "client/taskctl/profile/profile.h"

#include <stdio.h>

/* profile_write_trace() writes the spans and the edges as Chrome's trace events. */
void profile_write_trace(const struct profile *profile, FILE *file);
