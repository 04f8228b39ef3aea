/* Tensors as the command line names them, to be read or to be written. */
#pragma once

#include "array.h"
#include "formats/tensor_file.h"

/* named.c. What a tensor such as a.npz:w[::-1].T, @x or f32:4x8 stands for. It may be a stream,
 * and its type may have yet to be stated. */
struct array array_named_lazily(const struct command *command, const char *text, const char *what);
static inline struct array array_named(const struct command *command, const char *text,
                                       const char *what) {
    struct array array = array_named_lazily(command, text, what);
    array_require_type(&array, what);
    return array_load(array, what);
}
/* Whether it begins with this byte, and is not a file's name. */
bool is_spelled_with(const char *text, char first);
struct origin {
    const char *path; /* NULL unless the tensor is in a file */
    const char *key;  /* its key in the file, or else its name; NULL if it has neither */
};
/* latest_origin() says where the tensor that was read last came from. */
struct origin latest_origin(void);

/* residents.c. Of "@NAME" and any view after it. False if there is none and the text is a name
 * alone. */
bool resident_find(chipd_worker *worker, const char *text, struct array *out);
_Noreturn void fail_no_resident(const char *text);
/* Refuses a name that is not allowed, or that would go with a private worker. */
void resident_check_new(chipd_worker *worker, const char *text);
/* Of zeros, with that type and shape, and no name yet. */
struct array resident_like(chipd_worker *worker, const struct array *model, bool is_durable);

/* store.c. Where a tensor is to go: @NAME, FILE or FILE:KEY. */
struct destination {
    const char *text;
    chipd_worker *worker; /* if it is resident; else the rest */
    const char *path, *key;
    enum file_format format;
    bool keeps_rest; /* what the archive holds under other keys stays in it */
    bool is_durable; /* it is to be, if it is resident */
};
/* destination_parse() calls `worker` if the destination is resident, and else claims its file. */
struct destination destination_parse(const char *text, const char *label,
                                     const struct command *command,
                                     chipd_worker *(*worker)(const struct command *));
/* destination_protect_source() is for a command that writes these keys. If it would replace an
 * archive that it also reads, and so drop other tensors, it is refused. */
void destination_protect_source(struct destination *destination, const char *const *keys,
                                size_t count);
/* So that no work is done whose result could not be kept. */
void destination_check(const struct destination *destination, struct element_type type);
/* With `may_cast`, a resident tensor that is there keeps its own type. Returns what was written. */
struct array store_resident(const struct destination *destination, const struct array *from,
                            struct element_type type, bool may_cast);
