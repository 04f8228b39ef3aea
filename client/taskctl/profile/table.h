/* The table of --profile. */
#pragma once

#include "client/taskctl/profile/profile.h"

/* profile_show_table() prints where the time went, by name, and adds the same to the JSON. */
void profile_show_table(const struct profile *profile);
