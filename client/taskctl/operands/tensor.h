/* A tensor as the command line names it: a.npy, a.npz:w[::-1].T, @x or f32:4x8. */
#pragma once

#include "client/taskctl/command/command.h"
#include "client/taskctl/values/array.h"

#include <stdbool.h>

/* Where a tensor came from. */
struct origin {
    const char *path; /* NULL unless the tensor is in a file. */
    const char *key;  /* Its key in the file, or else its name. It is NULL if it has neither. */
};

/* tensor_operand_open() returns the tensor that the text names, and sets `*origin`. The tensor may
 * be a stream, and its type may have yet to be stated. @NAME connects to the worker. */
struct array tensor_operand_open(const struct command *command, const char *text, const char *what,
                                 struct origin *origin);
/* tensor_operand_read() returns the tensor that the text names, loaded and with a known type. */
struct array tensor_operand_read(const struct command *command, const char *text, const char *what);
/* operand_starts_with() says whether the text begins with this byte, and is not a file's name. */
bool operand_starts_with(const char *text, char first);
