/* Files and other programs. A failure ends the command. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

struct bytes {
    char *data;
    size_t size;
};

/* Pipes work too. A zero byte follows the content. */
struct bytes file_read(const char *path);
/* The same without that byte, and a large file is mapped rather than read. It is not to be changed.
 */
struct bytes file_map(const char *path);
/* These bytes have been read. If they are a mapped file's, they need not count as our memory. */
void file_let_go(const void *bytes, size_t size);
/* Waits for other commands that update files in its folder, and keeps them out until this one ends.
 */
void file_lock_for_update(const char *path);
/* file_behind_links() gives the file that writing to a path changes, which need not exist yet. */
const char *file_behind_links(const char *path);
/* is_stdout() says whether the path is a name for the command's own standard output. */
bool is_stdout(const char *path);
/* Whether writing to one would replace the other. They need not exist. */
bool files_are_one(const char *a, const char *b);
/* So that no work is done whose result could not be saved. */
void file_check_writable(const char *path);

/* A file that is being written. A regular one appears whole, when it is finished, or not at all. */
struct draft {
    FILE *file;
    const char *path;
    const char *target;    /* NULL unless it is regular */
    const char *temporary; /* NULL while it has no name */
};
struct draft *draft_open(const char *path);
void draft_write(struct draft *draft, const void *bytes, size_t size);
void draft_finish(struct draft *draft);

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
