/* The file of --timeline. */
#pragma once

#include "client/taskctl/base/text.h"
#include "client/taskctl/profile/profile.h"

#include <stdio.h>

/* profile_write_timeline() draws the spans as SVG, with a row for each queue. */
void profile_write_timeline(const struct profile *profile, FILE *file);
