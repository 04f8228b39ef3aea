/* What a file's extension says about its content. */
#pragma once

/* The kinds of content that taskctl reads and writes, as bits. */
enum content {
    CONTENT_NPY = 1 << 0,
    CONTENT_NPZ = 1 << 1,
    CONTENT_SAFETENSORS = 1 << 2,
    CONTENT_SOURCE = 1 << 3, /* A kernel, a header or an orchestration, compiled or not. */
    CONTENT_CALLABLE = 1 << 4,
    CONTENT_RECORDING = 1 << 5,
    CONTENT_TRACE = 1 << 6,
    CONTENT_TIMELINE = 1 << 7,
    CONTENT_GRAPH = 1 << 8,
    CONTENT_TENSORS = CONTENT_NPY | CONTENT_NPZ | CONTENT_SAFETENSORS,
};

struct file_type {
    const char *extensions;  /* Each stands between spaces. */
    const char *description; /* Such as "a CSV table". */
    unsigned contents;       /* The kinds of content that may have such a name. */
};

/* file_type_of() looks a path's extension up, ignoring case. It returns NULL for an unknown one. */
const struct file_type *file_type_of(const char *path);
