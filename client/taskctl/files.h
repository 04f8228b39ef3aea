/* Files and other programs. A failure ends the command. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct bytes {
    char *data; /* followed by a zero byte */
    size_t size;
};

/* Pipes work too. */
struct bytes file_read(const char *path);
/* Whether writing to one would replace the other. They need not exist. */
bool files_are_one(const char *a, const char *b);
/* So that no work is done whose result could not be saved. */
void file_check_writable(const char *path);
/* A regular file appears whole or not at all. */
void file_write(const char *path, const struct bytes *parts, size_t count);

bool ends_with(const char *text, const char *ending);
const char *base_name(const char *path);
/* The base name without its extension. */
char *stem(const char *path);

/* A path in a private folder, removed when the command ends. */
const char *scratch_path(const char *name);
/* The same, for a file with this text. */
const char *scratch_text(const char *name, const char *text);
/* Runs a program from the PATH, and gives all that it printed. False if it failed or is missing. */
bool program_run(const char *const *argv, const char **output);
