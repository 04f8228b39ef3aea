/* What a file's extension promises about its content. */
#pragma once

/* What taskctl reads and writes, as bits. */
enum content {
    CONTENT_NPY = 1 << 0,
    CONTENT_NPZ = 1 << 1,
    CONTENT_SAFETENSORS = 1 << 2,
    CONTENT_SOURCE = 1 << 3, /* a kernel, a header or an orchestration, compiled or not */
    CONTENT_CALLABLE = 1 << 4,
    CONTENT_RECORDING = 1 << 5,
    CONTENT_TRACE = 1 << 6,
    CONTENT_TIMELINE = 1 << 7,
    CONTENT_GRAPH = 1 << 8,
    CONTENT_TENSORS = CONTENT_NPY | CONTENT_NPZ | CONTENT_SAFETENSORS,
};

struct promise {
    const char *extensions;  /* each between spaces */
    const char *description; /* such as "a CSV table" */
    unsigned contents;       /* those of taskctl's own that keep the promise */
};

/* promise_of() looks a path's extension up, in any case. It gives NULL if that promises nothing. */
const struct promise *promise_of(const char *path);
