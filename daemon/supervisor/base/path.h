/* Joining the parts of a file's path, without allocating. */
#pragma once

#include "core/base/text.h"

#include <libgen.h>
#include <limits.h>

/* PATH() returns "FOLDER/NAME" in a buffer that lasts to the end of the enclosing block. */
#define PATH(folder, name) path_join(TEXT_ON_STACK(PATH_MAX), folder, name)

/* PATH_PARENT() returns the folder that holds a path, in such a buffer. */
#define PATH_PARENT(path) dirname(PATH(path, ""))

/* path_join() writes "FOLDER/NAME" into `text`, and returns its buffer. */
static inline char *path_join(struct text text, const char *folder, const char *name) {
    text_add(&text, "%s/%s", folder, name);
    return text.buffer;
}
