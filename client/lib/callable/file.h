/* What file.c offers besides its public calls. */
#pragma once

#include "core/base/arena.h"

#include <chipd/chipd.h>

/* file_read_whole() reads a file into the arena, and puts a zero byte after it. It refuses a file
 * that is larger than a callable may be. */
chipd_status file_read_whole(struct arena *arena, const char *path, char **bytes, size_t *size);
