/* Reading files, and the checks that come before writing one. A failure ends the command. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct bytes {
    char *data;
    size_t size;
};

/* file_read() returns all of a file or a pipe. A zero byte follows the content. */
struct bytes file_read(const char *path);
/* file_read_to_end() is file_read() for an open descriptor, which it closes. */
struct bytes file_read_to_end(int fd, const char *name);
/* file_map() returns all of a file, and maps a large one instead of reading it. The content must
 * not be changed, and no zero byte need follow it. */
struct bytes file_map(const char *path);
/* file_drop_pages() is for bytes that have been read. If they lie in a mapped file, their pages
 * stop counting as the command's memory. They can still be read again. */
void file_drop_pages(const void *bytes, size_t size);
/* bytes_start_with() says whether the content begins with this string. */
bool bytes_start_with(struct bytes content, const char *start);

/* file_lock_for_update() waits for other commands that update files in the path's folder. It keeps
 * them out until this command ends or locks again. */
void file_lock_for_update(const char *path);
/* files_are_same() says whether writing to one path would replace the other. They need not exist.
 */
bool files_are_same(const char *a, const char *b);
/* file_check_writable() fails if the path cannot be written, so that no work is done whose result
 * would be lost. If the path is stdout, it moves the command's text to stderr. */
void file_check_writable(const char *path);
/* file_fail() fails with "cannot VERB PATH" and the text of errno. */
_Noreturn void file_fail(const char *verb, const char *path);
