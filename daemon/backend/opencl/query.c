/* Building and running queries, and the query that gets a source's preprocessed text. */
#include "daemon/backend/opencl/query.h"

#include "core/base/text.h"
#include "daemon/backend/analysis/source_quote.h"
#include "daemon/backend/opencl/program.h"

#include <assert.h>

/* A part of a source that fails at this size does not fail because of its size. */
#define MIN_PART_BYTES (2 * KIB)

bool opencl_query_build(const struct opencl_source *source, const char *text, struct arena *arena,
                        cl_program *out) {
    size_t room = strlen(source->options) + sizeof " -w";
    struct text options = {arena_alloc(arena, room), room, 0};
    if (!options.buffer)
        return false;
    text_add(&options, "%s -w", source->options);
    return !opencl_compile(source->device, "probe", text, options.buffer, out);
}

/* A query gets a queue of its own, since the device's queues belong to other threads. */
bool opencl_query_run(struct opencl_device *device, cl_program program, void *answers,
                      size_t size) {
    cl_int codes[3];
    cl_kernel kernel = clCreateKernel(program, "chipd_probe", &codes[0]);
    cl_command_queue queue = clCreateCommandQueue(device->context, device->id, 0, &codes[1]);
    cl_mem buffer = clCreateBuffer(device->context, CL_MEM_COPY_HOST_PTR, size, answers, &codes[2]);
    cl_int code = codes[0] | codes[1] | codes[2];
    if (!code)
        code = clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer);
    if (!code)
        code = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, &(size_t){1}, 0, NULL,
                                      NULL);
    if (!code)
        code = clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, answers, 0, NULL, NULL);
    if (buffer)
        clReleaseMemObject(buffer);
    if (queue)
        clReleaseCommandQueue(queue);
    if (kernel)
        clReleaseKernel(kernel);
    return !code;
}

/* ---- The preprocessor's output ---- */

/* This kernel copies the text out. The buffer's first word holds the room after that word, and the
 * kernel replaces it with the size of the text. */
static const char copying_kernel[] =
    "__kernel void chipd_probe(__global ulong *chipd_out) {\n"
    "    for (ulong chipd_i = 0; chipd_i < *chipd_out; chipd_i++)\n"
    "        ((__global char *)(chipd_out + 1))[chipd_i] = chipd_text[chipd_i];\n"
    "    *chipd_out = sizeof chipd_text;\n"
    "}\n";

/* Adds the query for the statements from `from` to `to`. It returns false if they cannot be quoted.
 */
static bool add_program(struct text *text, const char *source, size_t from, size_t to) {
    text_add(text, "__constant char chipd_text[] =");
    bool is_quoted = source_quote(text, source, from, to);
    text_add(text, ";\n%s", copying_kernel);
    return is_quoted;
}

/* Runs the query twice: for the size of the text, and then for the text. It returns NULL on a
 * failure. */
static const char *preprocess_part(const struct opencl_source *source, size_t from, size_t to,
                                   struct arena *arena) {
    CLEANUP(arena_release) struct arena scratch = {0};
    CLEANUP(opencl_program_release) cl_program program = NULL;
    struct text text = {0};
    if (!add_program(&text, source->text, from, to))
        return NULL;
    text = (struct text){arena_alloc(&scratch, text.length + 1), text.length + 1, 0};
    uint64_t size = 0;
    if (!text.buffer || !add_program(&text, source->text, from, to) ||
        !opencl_query_build(source, text.buffer, &scratch, &program) ||
        !opencl_query_run(source->device, program, &size, sizeof size))
        return NULL;
    char *answer = arena_array(arena, sizeof size + size + 1, 1);
    if (!answer)
        return NULL;
    memcpy(answer, &size, sizeof size);
    if (!opencl_query_run(source->device, program, answer, sizeof size + size))
        return NULL;
    source_unquote(answer + sizeof size);
    return answer + sizeof size;
}

/* A GPU has only 64 KiB for a program's constants, so a part that fails is tried in halves. */
// NOLINTNEXTLINE(misc-no-recursion): each level halves the source
static const char *preprocess(const struct opencl_source *source, size_t from, size_t to,
                              struct arena *arena) {
    const char *whole = preprocess_part(source, from, to, arena);
    if (whole || to - from <= MIN_PART_BYTES)
        return whole;
    size_t middle = from + (to - from) / 2;
    const char *first = preprocess(source, from, middle, arena);
    if (!first)
        return NULL;
    const char *second = preprocess(source, middle, to, arena);
    if (!second)
        return NULL;
    char *both = arena_alloc(arena, strlen(first) + strlen(second) + 1);
    if (both)
        stpcpy(stpcpy(both, first), second);
    return both;
}

const char *opencl_preprocessed(struct opencl_source *source, struct arena *arena) {
    assert(source->text);
    if (source->preprocessed)
        return source->preprocessed;
    /* Without directives, spliced lines and definitions, there is nothing to preprocess. */
    bool is_plain = !strpbrk(source->text, "#\\") && !strstr(source->options, "-D");
    source->preprocessed =
        is_plain ? source->text : preprocess(source, 0, strlen(source->text), arena);
    return source->preprocessed;
}
