/* Writing a file. A regular file appears whole when it is committed, or not at all. */
#pragma once

#include "client/taskctl/base/text.h"

#include <stddef.h>
#include <stdio.h>

struct output_file {
    FILE *file;            /* NULL once it is committed. */
    const char *path;      /* As the user wrote it. */
    const char *target;    /* The file to replace. It is NULL for a pipe, a device or stdout. */
    const char *temporary; /* The name that it has until the commit, or NULL while it has none. */
};

/* output_file_open() begins a file, which is discarded if the command ends before the commit. */
struct output_file *output_file_open(const char *path);
/* output_file_write() adds bytes to the file. */
void output_file_write(struct output_file *output, const void *bytes, size_t size);
/* output_file_sink() is output_file_write() as a callback for array_emit(). */
void output_file_sink(void *output, const void *bytes, size_t size);
/* output_file_commit() closes the file, and renames it to its target. */
void output_file_commit(struct output_file *output);
