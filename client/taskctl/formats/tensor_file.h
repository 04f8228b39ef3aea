/* Files of tensors, in any format. An open file lasts as long as the command, and a failure ends
 * the command. */
#pragma once

#include "client/taskctl/base/file_type.h"
#include "client/taskctl/base/files.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

#include <stddef.h>

/* format_from_content() returns the format that a file's first bytes show, or FORMAT_UNKNOWN. */
enum file_format format_from_content(struct bytes content);
/* format_from_extension() returns the format that a path is named for, or FORMAT_UNKNOWN. */
enum file_format format_from_extension(const char *path);
/* format_content() returns the format as the checks against overwriting know it. */
enum content format_content(enum file_format format);
/* format_refuse_foreign() fails if the first bytes are those of a format that taskctl does not
 * read, such as HDF5 or a Git LFS pointer. The message says which. */
void format_refuse_foreign(const char *path, struct bytes content);
/* format_check_type() refuses an element type that a file of this format cannot hold. */
void format_check_type(enum file_format format, struct element_type type, const char *path);
/* format_check_key() refuses a key that a file of this format cannot hold. */
void format_check_key(enum file_format format, const char *key, const char *path);

/* tensor_file_open() opens an input. A second call for the same path returns the same file. */
struct tensor_file *tensor_file_open(const char *path);
/* tensor_file_from() opens a file whose content has been read already. */
struct tensor_file *tensor_file_from(const char *path, struct bytes content);
/* tensor_file_find_open() returns the file if the command has opened it, by any path, or NULL. */
const struct tensor_file *tensor_file_find_open(const char *path);
/* tensor_file_open_existing() opens afresh a file that is about to change. It returns NULL if the
 * file is missing or empty, and fails if it has another format. */
struct tensor_file *tensor_file_open_existing(const char *path, enum file_format wanted);
/* tensor_file_to_update() waits until no other command is updating the file, and then does as
 * tensor_file_open_existing(). */
struct tensor_file *tensor_file_to_update(const char *path, enum file_format wanted);

/* tensor_file_read() returns a tensor that lies in the file's content, or that is a stream. One
 * stream of a file must be read to its end before another is begun. */
struct array tensor_file_read(struct tensor_file *file, size_t index, enum read_depth depth);
/* tensor_file_write() writes a file, which appears whole or not at all. If `kept` is not NULL, all
 * that it holds under other keys goes into the new file too. */
void tensor_file_write(const char *path, enum file_format format, const struct keyed_array *arrays,
                       size_t count, struct tensor_file *kept);
