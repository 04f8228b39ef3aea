/* Where a tensor is to be written: @NAME, FILE or FILE:KEY. */
#pragma once

#include "client/taskctl/command/command.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

#include <chipd/chipd.h>

struct destination {
    const char *text; /* As the user wrote it. */

    /* For a resident tensor. `worker` is NULL for a file. */
    chipd_worker *worker;
    bool is_durable;

    /* For a file. `key` is NULL unless the user gave one. */
    const char *path, *key;
    enum file_format format;
    bool keeps_rest; /* What the archive holds under other keys stays in it. */
};

/* destination_parse() reads a destination. For a resident one, it calls `worker` to connect. For a
 * file, it checks that no other file of the command would be overwritten. */
struct destination destination_parse(const char *text, const char *label,
                                     const struct command *command,
                                     chipd_worker *(*worker)(const struct command *));
/* destination_protect_source() is for a command that writes these keys. It fails if that would
 * replace an archive which the command also reads, and so drop other tensors. */
void destination_protect_source(struct destination *destination, const char *const *keys,
                                size_t count);
/* destination_check() fails if a tensor of this type could not be written there, so that no work is
 * done whose result would be lost. */
void destination_check(const struct destination *destination, struct element_type type);
/* destination_store_resident() writes an array to a resident tensor as this type, and returns that
 * tensor. With `may_cast`, a tensor that is there already keeps its own type. */
struct array destination_store_resident(const struct destination *destination,
                                        const struct array *from, struct element_type type,
                                        bool may_cast);
