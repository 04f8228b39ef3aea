/* Finding the tensor that an operand names. */
#include "client/taskctl/operands/tensor.h"

#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/path.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/formats/tensor_file.h"
#include "client/taskctl/operands/resident.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/bits.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/literal.h"
#include "client/taskctl/values/view.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define KEYS_IN_A_MESSAGE 8

bool operand_starts_with(const char *text, char first) {
    return *text == first && !path_exists(text);
}

static const char *list_keys(const struct tensor_file *file) {
    const char *list = "";
    for (size_t i = 0; i < file->count && i < KEYS_IN_A_MESSAGE; i++)
        list = format("%s%s%s", list, i ? ", " : "", file->keys[i]);
    return file->count > KEYS_IN_A_MESSAGE ? format("%s, ... (taskctl inspect lists all)", list)
                                           : list;
}

/* read_only_tensor() reads a file that is named without a key, and so must hold exactly one
 * tensor. */
static struct array read_only_tensor(const char *path, struct origin *origin) {
    struct tensor_file *file = tensor_file_open(path);
    if (!file->count)
        fail(CHIPD_ERR_FILE, "%s holds no tensors", path);
    if (file->count > 1)
        fail_usage("%s holds %zu tensors, so name one as in %s:KEY; it has: %s", path, file->count,
                   path, list_keys(file));
    *origin =
        (struct origin){file->path, file->format == FORMAT_NPY ? path_stem(path) : file->keys[0]};
    return tensor_file_read(file, 0, READ_ELEMENTS);
}

/* find_file_before_key() returns the longest path of an existing file that a colon follows, or
 * NULL. A key may hold colons, and so may a path. */
static char *find_file_before_key(const char *text) {
    char *path = format("%s", text);
    for (char *colon = strrchr(path, ':'); colon; colon = strrchr(path, ':')) {
        *colon = '\0';
        if (path_exists(path))
            return path;
    }
    return NULL;
}

/* read_by_key() reads FILE:KEY. It returns false if there is no such file. If only the key is
 * missing, it fails with `must_exist`, and otherwise returns false. */
static bool read_by_key(const char *text, bool must_exist, struct array *out,
                        struct origin *origin) {
    const char *path = find_file_before_key(text);
    if (!path)
        return false;
    const char *key = text + strlen(path) + 1;
    struct tensor_file *file = tensor_file_open(path);
    if (file->format == FORMAT_NPY)
        fail_usage("%s is a .npy file, whose one tensor has no key", path);
    for (size_t i = 0; i < file->count; i++) {
        if (strcmp(file->keys[i], key) == 0) {
            *origin = (struct origin){file->path, file->keys[i]};
            *out = tensor_file_read(file, i, READ_ELEMENTS);
            return true;
        }
    }
    if (must_exist)
        fail(CHIPD_ERR_NOT_FOUND, "%s has no tensor '%s'; it has: %s", path, key, list_keys(file));
    return false;
}

/* read_zeros() makes the tensor for a text such as f32:4x8. This is the last thing that an
 * operand can be, so the error also covers a missing file. */
static struct array read_zeros(const char *base, const char *what) {
    struct array array;
    if (!layout_parse(base, &array, what))
        fail(CHIPD_ERR_FILE, "cannot open %s: %s%s", base, strerror(ENOENT),
             strchr(base, ':')
                 ? "; nor is it FILE:KEY of a file that is there, or zeros such as f32:4x8"
                 : "");
    if (!array.type.dtype)
        fail_usage("%s: write f32:%s for zeros or [1,2,3] for a list; a scalar goes in --set", what,
                   base);
    array_allocate(&array, what);
    return array;
}

/* read_base() reads the tensor that the views apply to, and cuts them off `base`. A name may end
 * as a view does, so it cuts only until what is left exists. */
static struct array read_base(char *base, const char *what, struct origin *origin) {
    for (;;) {
        /* A path that fails for another reason than absence is opened, to report that reason. */
        if (path_exists(base) || (errno != ENOENT && errno != ENAMETOOLONG && errno != ENOTDIR))
            return read_only_tensor(base, origin);
        char *shorter = format("%s", base);
        bool is_last = !view_strip_last(shorter);
        struct array array;
        if (read_by_key(base, is_last, &array, origin))
            return array;
        if (is_last)
            return read_zeros(base, what);
        base[strlen(shorter)] = '\0';
    }
}

struct array tensor_operand_open(const struct command *command, const char *text, const char *what,
                                 struct origin *origin) {
    struct array array;
    *origin = (struct origin){NULL};
    if (operand_starts_with(text, '@')) {
        if (!resident_find(connection_get(command), text, &array))
            resident_fail_missing(text);
        origin->key = chipd_resident_inspect(array.resident)->name;
        return array;
    }
    char *base = format("%s", text);
    array = read_base(base, what, origin);
    if (array.stored_as && !array.needs_type)
        note("%s has the element type %s, which chipd lacks, so its bits are read as u8", base,
             array.stored_as);
    const char *suffixes = text + strlen(base);
    return *suffixes ? array_view(array_load(array, what), suffixes, what) : array;
}

struct array tensor_operand_read(const struct command *command, const char *text,
                                 const char *what) {
    struct origin origin;
    struct array array = tensor_operand_open(command, text, what, &origin);
    array_require_type(&array, what);
    return array_load(array, what);
}
