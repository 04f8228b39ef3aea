/* The file of --graph. */
#pragma once

#include "client/taskctl/base/text.h"
#include "client/taskctl/profile/profile.h"

#include <stdio.h>

/* profile_write_graph() writes the tasks and their edges for Graphviz, the critical path in red. */
void profile_write_graph(const struct profile *profile, FILE *file);
