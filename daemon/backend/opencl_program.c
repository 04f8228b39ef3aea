/* Compiling OpenCL C, and reporting the compiler's log. */
#include "core/error.h"
#include "core/text.h"
#include "daemon/backend/opencl.h"

#include <string.h>

/* Makes the compiler's log speak of the user's file instead of its own temporary one. */
static void add_line_directive(struct text *text, const char *name) {
    text_add(text, "#line 1 \"");
    for (const char *at = name; *at; at++)
        text_add(text, "%s%c", strchr("\"\\?", *at) ? "\\" : "", *at);
    text_add(text, "\"\n");
}

/* NVIDIA's compiler ignores the directive, except to count it as a line. */
static void add_log(struct text *text, const char *log, const char *name) {
    static const char unnamed[] = "<kernel>:";
    for (const char *at; (at = strstr(log, unnamed));) {
        char *rest;
        long line = strtol(at + strlen(unnamed), &rest, 10);
        text_add(text, "%.*s%s:%ld", (int)(at - log), log, name, line - 1);
        log = rest;
    }
    text_add(text, "%s", log);
}

static chipd_status report_build_log(struct opencl_device *device, cl_program program, cl_int code,
                                     const char *name) {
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
    struct text text = TEXT_ON_STACK(ERROR_MESSAGE_BYTES);
    add_log(&text, log, name);
    return FAIL(CHIPD_ERR_BUILD, "the build failed:\n%s", text.buffer);
}

chipd_status opencl_compile(struct opencl_device *device, const char *name, const char *text,
                            const char *options, cl_program *out) {
    struct text directive = TEXT_ON_STACK(2 * CHIPD_MAX_NAME + 16);
    add_line_directive(&directive, name);
    release_program(out);
    cl_int code;
    *out = clCreateProgramWithSource(device->context, 2, (const char *[]){directive.buffer, text},
                                     NULL, &code);
    if (code)
        return opencl_failure(CHIPD_ERR_BUILD, code, "cannot make a program");
    code = clBuildProgram(*out, 1, &device->id, options, NULL, NULL);
    return code ? report_build_log(device, *out, code, name) : CHIPD_OK;
}
