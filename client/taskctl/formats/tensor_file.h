/* Files of tensors. A failure ends the command. */
#pragma once

#include "../array.h"
#include "../files.h"

enum file_format {
    FORMAT_UNKNOWN,
    FORMAT_NPY,
    FORMAT_NPZ,
    FORMAT_SAFETENSORS
};

/* Each format extends this. */
struct tensor_file {
    enum file_format format;
    const char *path;
    struct bytes content;
    const char **keys;
    size_t count;
    const char *extras; /* says what it holds besides tensors; NULL if it holds nothing else */
    struct tensor_file *opened_before;
};

enum reading_depth {
    READ_HEADER, /* the type and the shape only */
    READ_ELEMENTS
};

/* To be written in this type. */
struct keyed_array {
    const char *key;
    struct array array;
    struct element_type type;
};

/* By the first bytes. */
enum file_format format_of(struct bytes content);
/* refuse_foreign_format() names a file, and ends the command, if its first bytes are those of
 * something else that holds tensors or stands for them. */
void refuse_foreign_format(const char *path, struct bytes content);
void format_check_type(enum file_format format, struct element_type type, const char *path);
/* format_check_key() refuses a key that a file of this format cannot hold. */
void format_check_key(enum file_format format, const char *key, const char *path);

/* A path is opened once, however often this is called. */
struct tensor_file *tensor_file_open(const char *path);
/* tensor_file_being_read() gives the file if the command has opened it, by any path; else NULL. */
const struct tensor_file *tensor_file_being_read(const char *path);
/* As tensor_file_open(), for content that has been read. */
struct tensor_file *tensor_file_from(const char *path, struct bytes content);
/* NULL if there is no such file. It must have that format. */
struct tensor_file *tensor_file_there(const char *path, enum file_format wanted);
/* The same, once no other command is updating it. */
struct tensor_file *tensor_file_to_update(const char *path, enum file_format wanted);
/* The array lies in the file's content, or is a stream. Streams of one file are read one by one. */
struct array tensor_file_read(struct tensor_file *file, size_t index, enum reading_depth depth);
/* The file appears whole or not at all. All that `kept` has under other keys goes into it too. */
void tensor_file_write(const char *path, enum file_format format, const struct keyed_array *arrays,
                       size_t count, struct tensor_file *kept);
