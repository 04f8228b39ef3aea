/* The variables that an executor starts with. The worker's others may hold secrets. */
#pragma once

#include "core/base/arena.h"
#include "daemon/settings/settings.h"

/* NULL if memory runs out. */
char **executor_environment(const struct settings *settings, const char *home, struct arena *arena);
