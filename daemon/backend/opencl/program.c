/* Making programs from source and from binaries, and reporting the compiler's log. */
#include "daemon/backend/opencl/program.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/tensor/parser.h"
#include "daemon/backend/opencl/error.h"
#include "daemon/backend/opencl/traits.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* Adds the file and line that #line directives give to a line of the text. */
static void add_place(struct text *text, const char *name, const char *source, long line) {
    const char *file = NULL;
    long shown = line;
    for (long at = 1; at < line && source; at++) {
        char *rest;
        long number = strncmp(source, "#line ", 6) == 0 ? strtol(source + 6, &rest, 10) : 0;
        if (number > 0 && number < INT32_MAX && strncmp(rest, " \"", 2) == 0) {
            file = rest + 2;
            shown = number + line - at - 1;
        }
        const char *line_end = strchr(source, '\n');
        source = line_end ? line_end + 1 : NULL;
    }
    for (; file && *file && !strchr("\"\n", *file); file++) {
        if (*file == '\\' && file[1])
            file++;
        text_add(text, "%c", *file);
    }
    text_add(text, "%s:%ld", file ? "" : name, shown);
}

/* Adds the compiler's log, with its places corrected. NVIDIA's compiler ignores #line, except to
 * count it as a line. */
static void add_log(struct text *text, const char *log, const char *name, const char *source) {
    static const char unnamed[] = "<kernel>:";
    while (text->length < text->capacity) {
        const char *at = strstr(log, unnamed);
        if (!at)
            break;
        char *rest;
        long line = strtol(at + strlen(unnamed), &rest, 10);
        text_add(text, "%.*s", (int)(at - log), log);
        add_place(text, name, source, line - 1);
        log = rest;
    }
    text_add(text, "%s", log);
}

/* Returns the extension that a line of the log names or implies, or NULL. No zero byte need follow
 * it. */
static const char *extension_in_line(const char *line) {
    static const struct {
        const char *type, *extension;
    } implied[] = {
        {"'half", "cl_khr_fp16"},
        {" half'", "cl_khr_fp16"},
        {"'double", "cl_khr_fp64"},
        {" double'", "cl_khr_fp64"},
    };
    size_t length = strcspn(line, "\n");
    const char *name = memmem(line, length, "cl_khr_", strlen("cl_khr_"));
    if (name)
        return name;
    for (size_t i = 0; i < COUNT_OF(implied); i++)
        if (memmem(line, length, implied[i].type, strlen(implied[i].type)))
            return implied[i].extension;
    return NULL;
}

/* Says whether an error in the log is about an extension that the device lacks, and adds its name
 * to `out`. */
static bool find_missing_feature(const struct opencl_device *device, const char *log,
                                 struct text *out) {
    for (const char *line = strstr(log, "error"); line; line = strstr(line + 1, "error")) {
        const char *name = extension_in_line(line);
        if (name && !opencl_has_extension(device, name, word_length(name))) {
            text_add(out, "%.*s", (int)word_length(name), name);
            return true;
        }
    }
    return false;
}

/* PoCL unpacks a binary into its cache without a lock, and files come and go there meanwhile. That
 * fails or crashes a thread which loads, builds or exports another kernel of the same source. So a
 * thread that unpacks holds this lock alone, and the others share it. */
static pthread_rwlock_t pocl_cache_lock = PTHREAD_RWLOCK_INITIALIZER;

static void lock_cache_shared(const struct opencl_device *device) {
    if (device->is_pocl)
        pthread_rwlock_rdlock(&pocl_cache_lock);
}

static void lock_cache_exclusive(const struct opencl_device *device) {
    if (device->is_pocl)
        pthread_rwlock_wrlock(&pocl_cache_lock);
}

static void unlock_cache(const struct opencl_device *device) {
    if (device->is_pocl)
        pthread_rwlock_unlock(&pocl_cache_lock);
}

/* Builds the program, and makes the error of a failure from the compiler's log. `source` is NULL
 * for a binary. */
static chipd_status build(struct opencl_device *device, cl_program program, const char *options,
                          const char *name, const char *source) {
    lock_cache_shared(device);
    cl_int code = clBuildProgram(program, 1, &device->id, options, NULL, NULL);
    unlock_cache(device);
    if (!code)
        return CHIPD_OK;
    CLEANUP(arena_release) struct arena scratch = {0};
    size_t size = 0;
    clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = arena_array(&scratch, size + 1, 1);
    if (log)
        clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    size_t length = log ? strlen(log) : 0;
    while (length && strchr(" \r\n", log[length - 1]))
        log[--length] = '\0';
    if (!length)
        return opencl_failure(CHIPD_ERR_BUILD, code, "the build failed");
    struct text text = TEXT_ON_STACK(ERROR_MESSAGE_BYTES), feature = TEXT_ON_STACK(64);
    add_log(&text, log, name, source);
    if (find_missing_feature(device, log, &feature))
        return FAIL(CHIPD_ERR_UNSUPPORTED, "the kernel needs %s, which %s lacks:\n%s",
                    feature.buffer, device->base.info->name, text.buffer);
    return FAIL(CHIPD_ERR_BUILD, "the build failed:\n%s", text.buffer);
}

static chipd_status compile(struct opencl_device *device, const char *name, const char *text,
                            const char *options, bool with_markers, cl_program *out) {
    /* The directive makes the compiler's log speak of the user's file instead of its own temporary
     * one. */
    struct text directive = TEXT_ON_STACK(LINE_DIRECTIVE_BYTES);
    text_add_line_directive(&directive, 1, name);
    opencl_program_release(out);
    cl_int code;
    const char *parts[] = {opencl_traits_prologue, directive.buffer, text, opencl_traits_epilogue};
    if (with_markers)
        *out = clCreateProgramWithSource(device->context, 4, parts, NULL, &code);
    else
        *out = clCreateProgramWithSource(device->context, 2, parts + 1, NULL, &code);
    if (code)
        return opencl_failure(CHIPD_ERR_BUILD, code, "cannot make a program");
    return build(device, *out, options, name, text);
}

chipd_status opencl_compile(struct opencl_device *device, const char *name, const char *text,
                            const char *options, cl_program *out) {
    return compile(device, name, text, options, false, out);
}

chipd_status opencl_compile_marked(struct opencl_device *device, const char *name, const char *text,
                                   const char *options, cl_program *out) {
    chipd_status status = compile(device, name, text, options, !device->compiles_to_ptx, out);
    if (!status || !strstr(chipd_error(), OPENCL_MARKERS_FILE))
        return status;
    /* A mistake such as a missing brace spills into the markers, and the log should not speak of
     * them. */
    TRY(compile(device, name, text, options, false, out));
    return FAIL(CHIPD_ERR_BUILD,
                "the build failed because of chipd's own macros; CHIPD_ALIGNMENT must be "
                "a plain number, and names that start with chipd_ are reserved");
}

chipd_status opencl_load_binary(struct opencl_device *device, const chipd_callable_info *callable,
                                const char *options, cl_program *out) {
    const unsigned char *bytes = callable->binary;
    cl_int code;
    if (callable->format == CHIPD_SPIRV) {
        /* This call is newer than the version of api.h. */
        cl_program (*create)(cl_context, const void *, size_t, cl_int *);
        *(void **)&create = dlsym(RTLD_DEFAULT, "clCreateProgramWithIL");
        if (!create)
            return FAIL(CHIPD_ERR_UNSUPPORTED, "this host's OpenCL loader is too old for SPIR-V");
        *out = create(device->context, bytes, callable->binary_size, &code);
    } else {
        lock_cache_exclusive(device);
        *out = clCreateProgramWithBinary(device->context, 1, &device->id, &callable->binary_size,
                                         &bytes, NULL, &code);
        unlock_cache(device);
    }
    if (code)
        return opencl_failure(CHIPD_ERR_UNSUPPORTED, code, "the device cannot load the binary");
    return build(device, *out, options, callable->name, NULL);
}

static chipd_status read_binary(cl_program program, struct arena *arena, const void **bytes,
                                size_t *size) {
    *size = 0;
    cl_int code = clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof *size, size, NULL);
    if (!code) {
        if (!*size)
            return FAIL(CHIPD_ERR_UNSUPPORTED, "the driver gives no binaries");
        *bytes = arena_array(arena, *size, 1);
        if (!*bytes)
            return FAIL_NO_MEMORY();
        code = clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof *bytes, bytes, NULL);
    }
    return code ? opencl_failure(CHIPD_ERR_BUILD, code, "cannot get the binary") : CHIPD_OK;
}

chipd_status opencl_program_export(const struct opencl_device *device, cl_program program,
                                   struct arena *arena, const void **bytes, size_t *size) {
    lock_cache_shared(device);
    chipd_status status = read_binary(program, arena, bytes, size);
    unlock_cache(device);
    return status;
}
