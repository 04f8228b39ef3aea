/* Making programs from source and from binaries, and reporting the compiler's log. */
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/tensor/parser.h"
#include "daemon/backend/opencl/opencl.h"

#include <dlfcn.h>
#include <string.h>

/* Adds the file and line that #line directives give to a line of the text. */
static void add_place(struct text *text, const char *name, const char *source, long line) {
    const char *file = NULL;
    long shown = line;
    for (long at = 1; at < line && source;
         at++, source = strchr(source, '\n'), source += source != NULL) {
        char *rest;
        long number = strncmp(source, "#line ", 6) == 0 ? strtol(source + 6, &rest, 10) : 0;
        if (number > 0 && number < INT32_MAX && strncmp(rest, " \"", 2) == 0) {
            file = rest + 2;
            shown = number + line - at - 1;
        }
    }
    for (; file && *file && !strchr("\"\n", *file); file++) {
        file += *file == '\\' && file[1];
        text_add(text, "%c", *file);
    }
    text_add(text, "%s:%ld", file ? "" : name, shown);
}

/* NVIDIA's compiler ignores #line, except to count it as a line. */
static void add_log(struct text *text, const char *log, const char *name, const char *source) {
    static const char unnamed[] = "<kernel>:";
    for (const char *at; text->length < text->capacity && (at = strstr(log, unnamed));) {
        char *rest;
        long line = strtol(at + strlen(unnamed), &rest, 10);
        text_add(text, "%.*s", (int)(at - log), log);
        add_place(text, name, source, line - 1);
        log = rest;
    }
    text_add(text, "%s", log);
}

bool opencl_has_extension(const struct opencl_device *device, const char *name, size_t length) {
    for (const char *at = device->extensions; (at = memmem(at, strlen(at), name, length)); at++)
        if (!at[length] || at[length] == ' ')
            return true;
    return false;
}

/* The extension that an error is about, if the device lacks it. */
static bool find_missing_feature(const struct opencl_device *device, const char *log,
                                 struct text *out) {
    static const char *const types[][2] = {{"'half", "cl_khr_fp16"},
                                           {" half'", "cl_khr_fp16"},
                                           {"'double", "cl_khr_fp64"},
                                           {" double'", "cl_khr_fp64"}};
    for (const char *line = log; (line = strstr(line, "error")); line++) {
        size_t length = strcspn(line, "\n");
        const char *name = memmem(line, length, "cl_khr_", strlen("cl_khr_"));
        for (size_t i = 0; !name && i < COUNT_OF(types); i++)
            name = memmem(line, length, types[i][0], strlen(types[i][0])) ? types[i][1] : NULL;
        if (name && !opencl_has_extension(device, name, word_length(name))) {
            text_add(out, "%.*s", (int)word_length(name), name);
            return true;
        }
    }
    return false;
}

/* PoCL unpacks a binary into its cache without a lock, and files come and go there meanwhile. That
 * fails or crashes a thread which loads, builds or exports another kernel of the same source. */
static void lock_cache(struct opencl_device *device, bool to_unpack) {
    if (device->is_pocl)
        (to_unpack ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&device->cache_lock);
}

static void unlock_cache(struct opencl_device *device) {
    if (device->is_pocl)
        pthread_rwlock_unlock(&device->cache_lock);
}

static chipd_status build(struct opencl_device *device, cl_program program, const char *options,
                          const char *name, const char *source) {
    lock_cache(device, false);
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
                            const char *options, bool with_marks, cl_program *out) {
    /* Makes the compiler's log speak of the user's file instead of its own temporary one. */
    struct text directive = TEXT_ON_STACK(LINE_DIRECTIVE_BYTES);
    text_add_line_directive(&directive, 1, name);
    release_program(out);
    cl_int code;
    const char *parts[] = {opencl_traits_prologue, directive.buffer, text, opencl_traits_epilogue};
    *out = clCreateProgramWithSource(device->context, with_marks ? 4 : 2,
                                     with_marks ? parts : parts + 1, NULL, &code);
    return code ? opencl_failure(CHIPD_ERR_BUILD, code, "cannot make a program")
                : build(device, *out, options, name, text);
}

chipd_status opencl_compile(struct opencl_device *device, const char *name, const char *text,
                            const char *options, cl_program *out) {
    return compile(device, name, text, options, false, out);
}

chipd_status opencl_compile_marked(struct opencl_device *device, const char *name, const char *text,
                                   const char *options, cl_program *out) {
    chipd_status status = compile(device, name, text, options, !device->compiles_to_ptx, out);
    if (!status || !strstr(chipd_error(), MARKS_FILE))
        return status;
    /* A mistake such as a missing brace spills into the marks, and the log should not speak of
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
        /* It is newer than the headers' version that the rest needs. */
        cl_program (*create)(cl_context, const void *, size_t, cl_int *);
        *(void **)&create = dlsym(RTLD_DEFAULT, "clCreateProgramWithIL");
        if (!create)
            return FAIL(CHIPD_ERR_UNSUPPORTED, "this host's OpenCL loader is too old for SPIR-V");
        *out = create(device->context, bytes, callable->binary_size, &code);
    } else {
        lock_cache(device, true);
        *out = clCreateProgramWithBinary(device->context, 1, &device->id, &callable->binary_size,
                                         &bytes, NULL, &code);
        unlock_cache(device);
    }
    return code ? opencl_failure(CHIPD_ERR_UNSUPPORTED, code, "the device cannot load the binary")
                : build(device, *out, options, callable->name, NULL);
}

static chipd_status read_binary(cl_program program, struct arena *arena, const void **bytes,
                                size_t *size) {
    *size = 0;
    cl_int code = clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof *size, size, NULL);
    if (!code && !*size)
        return FAIL(CHIPD_ERR_UNSUPPORTED, "the driver gives no binaries");
    if (!code && !(*bytes = arena_array(arena, *size, 1)))
        return FAIL_NO_MEMORY();
    if (!code)
        code = clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof *bytes, bytes, NULL);
    return code ? opencl_failure(CHIPD_ERR_BUILD, code, "cannot get the binary") : CHIPD_OK;
}

chipd_status opencl_kernel_export(struct device *device, struct device_kernel *kernel,
                                  struct arena *arena, const void **bytes, size_t *size) {
    lock_cache(opencl_device_of(device), false);
    chipd_status status =
        read_binary(((struct opencl_kernel *)kernel)->program, arena, bytes, size);
    unlock_cache(opencl_device_of(device));
    return status;
}
