/* What each format gives to tensor_file.c, and to the others. */
#pragma once

#include "../outcome.h"
#include "tensor_file.h"

/* What is to be written, and where. */
struct writing {
    struct draft *draft;
    const struct keyed_array *arrays;
    size_t count;
    struct tensor_file *kept; /* or NULL */
    json_object *keys;        /* of the arrays, as a set */
};

bool writing_has_key(const struct writing *writing, const char *key);
/* For array_emit(), with a draft as the sink. */
void write_to_draft(void *draft, const void *bytes, size_t size);

/* npy.c */
#define NPY_MAGIC "\x93NUMPY"
/* Enough to tell the size of the header. */
#define NPY_PREFIX_BYTES 12
/* With what comes before it. The file has `size` bytes, of which `start` has at least the prefix.
 */
size_t npy_header_size(const char *start, size_t size, const char *path);
/* The array has no elements yet. The file has `size` bytes. */
struct array npy_parse_header(const char *start, size_t size, const char *path);
struct bytes npy_header_for(const struct keyed_array *keyed, const char *path);
struct tensor_file *npy_open(const char *path, struct bytes content);
struct array npy_read(struct tensor_file *file, size_t index, enum reading_depth depth);
void npy_write(const struct writing *writing);

/* npy_type.c. `descr` is NumPy's description of a type. */
struct element_type npy_type_from(json_object *descr, bool *big_endian, const char *path);
/* npy_type_is_lost() says whether the type is one that ml_dtypes writes for bf16 or fp8. If so, it
 * makes the array one of bits. */
bool npy_type_is_lost(json_object *descr, struct array *array);
/* As Python source. Fails for a type that NumPy lacks. */
const char *npy_type_text(struct element_type type, const char *path);

/* python_literal.c: a tuple becomes a list. NULL if it is no literal. It lasts as long as the
 * command. */
json_object *python_literal_parse(const char *text, bool is_latin1);

/* npz.c */
struct tensor_file *npz_open(const char *path, struct bytes content);
struct array npz_read(struct tensor_file *file, size_t index, enum reading_depth depth);
void npz_write(const struct writing *writing);

/* safetensors.c */
bool safetensors_recognize(struct bytes content);
void safetensors_check_type(struct element_type type, const char *path);
struct tensor_file *safetensors_open(const char *path, struct bytes content);
struct array safetensors_read(struct tensor_file *file, size_t index, enum reading_depth depth);
void safetensors_write(const struct writing *writing);
