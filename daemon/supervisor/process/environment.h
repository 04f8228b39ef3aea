/* The variables that an executor starts with. The worker's others may hold secrets. */
#pragma once

#include "core/base/arena.h"
#include "daemon/settings/settings.h"

/* executor_environment() returns an array of NAME=VALUE that ends with NULL and lives in the arena.
 * `home` is the executor's own folder. It returns NULL if memory runs out. */
char **executor_environment(const struct settings *settings, const char *home, struct arena *arena);
