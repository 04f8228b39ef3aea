#include "core/base/embed.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "daemon/backend/cuda/compile.h"
#include "daemon/backend/cuda/file_stamp.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <nvrtc.h>
#include <pthread.h>
#include <string.h>

EMBED(standard_header, "kernels/builtin/cuda_standard.cuh");

// clang-format off
#define EACH_CALL(X) \
    X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcAddNameExpression) \
    X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) \
    X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX) X(nvrtcGetLoweredName) X(nvrtcVersion)
// clang-format on

static struct {
#define DECLARE(name) __typeof__(&(name)) name; // NOLINT(bugprone-macro-parentheses): a name
    EACH_CALL(DECLARE)
#undef DECLARE
    bool is_loaded;
    char path[PATH_MAX];             /* of the library */
    char includes[2][PATH_MAX + 32]; /* options for the toolkit's headers */
} rtc;

/* NVRTC has no host's headers. What device code takes from these is built in, or in our one. */
static const char *const standard_names[] = {"assert.h",
                                             "cassert",
                                             "float.h",
                                             "cfloat",
                                             "limits.h",
                                             "climits",
                                             "math.h",
                                             "cmath",
                                             "stddef.h",
                                             "cstddef",
                                             "stdint.h",
                                             "cstdint",
                                             "stdio.h",
                                             "cstdio",
                                             "stdlib.h",
                                             "cstdlib",
                                             "string.h",
                                             "cstring",
                                             "cuda.h",
                                             "cuda_runtime.h",
                                             "cuda_runtime_api.h",
                                             "device_launch_parameters.h"};

static void *open_library(void) {
    const char *home = getenv("CUDA_HOME");
    const char *const folders[][2] = {{home, "/lib64/"}, {"", ""}, {"/usr/local/cuda", "/lib64/"}};
    void *library = NULL;
    for (size_t i = 0; i < COUNT_OF(folders) && !library; i++) {
        for (int version = 13; folders[i][0] && version >= 12 && !library; version--) {
            struct text path = TEXT_ON_STACK(PATH_MAX);
            text_add(&path, "%s%slibnvrtc.so.%d", folders[i][0], folders[i][1], version);
            library = dlopen(path.buffer, RTLD_NOW);
        }
    }
    return library;
}

static void load(void) {
    void *library = open_library();
    rtc.is_loaded = library;
#define LOAD(name) rtc.is_loaded = rtc.is_loaded && (*(void **)&rtc.name = dlsym(library, #name));
    EACH_CALL(LOAD)
#undef LOAD
    Dl_info found;
    if (rtc.is_loaded && dladdr(*(void **)&rtc.nvrtcCreateProgram, &found))
        (void)!realpath(found.dli_fname, rtc.path);
    char path[PATH_MAX];
    const char *folder = dirname(memcpy(path, rtc.path, sizeof path));
    for (size_t i = 0; i < COUNT_OF(rtc.includes); i++)
        text_add(&(struct text){rtc.includes[i], sizeof *rtc.includes}, "-I%s/../include%s", folder,
                 i ? "/cccl" : "");
}

chipd_status nvrtc_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return rtc.is_loaded ? CHIPD_OK
                         : FAIL(CHIPD_ERR_UNSUPPORTED,
                                "the worker finds no libnvrtc.so.12 or .13, in $CUDA_HOME, on the "
                                "library path or in /usr/local/cuda; install it, or give PTX");
}

void nvrtc_describe(struct text *text) {
    int major = 0, minor = 0;
    if (nvrtc_load() || rtc.nvrtcVersion(&major, &minor))
        return;
    text_add(text, "NVRTC %d.%d", major, minor);
    text_add_file_stamp(text, rtc.path);
    text_add_file_stamp(text, rtc.includes[0] + strlen("-I"));
}

static void destroy_program(nvrtcProgram *program) {
    if (*program)
        rtc.nvrtcDestroyProgram(program);
}

static nvrtcResult compile(nvrtcProgram program, const struct cuda_source *source,
                           struct arena *arena) {
    char *words = arena_string(arena, source->options);
    const char **options = arena_array(arena, strlen(source->options) + 8, sizeof(void *));
    if (!words || !options)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    struct text architecture = TEXT_ON_STACK(32);
    text_add(&architecture, "-arch=%s_%d", source->is_for_debug_info ? "compute" : "sm",
             source->architecture);
    int count = 0;
    /* OpenCL's options are for the other kernel of the same child. */
    for (const char *word; (word = strsep(&words, " "));)
        if (*word && strncmp(word, "-cl-", 4) != 0)
            options[count++] = word;
    if (!strstr(source->options, "-arch") && !strstr(source->options, "--gpu-architecture"))
        options[count++] = architecture.buffer;
    if (source->is_for_debug_info)
        options[count++] = "-G";
    options[count++] = "-default-device";
    /* The toolkit's headers spell some limits otherwise than cuda_standard.cuh. */
    options[count++] = "-diag-suppress=47";
    for (size_t i = 0; i < COUNT_OF(rtc.includes); i++)
        options[count++] = rtc.includes[i];
    nvrtcResult code = NVRTC_SUCCESS;
    for (size_t i = 0; i < MAX_EXPRESSIONS && source->expressions[i] && !code; i++)
        code = rtc.nvrtcAddNameExpression(program, source->expressions[i]);
    return code ? code : rtc.nvrtcCompileProgram(program, count, options);
}

static chipd_status report(nvrtcProgram program, nvrtcResult code, struct arena *arena) {
    size_t size = 0;
    char *log = program && !rtc.nvrtcGetProgramLogSize(program, &size)
                    ? arena_array(arena, size + 1, 1)
                    : NULL;
    if (log && !rtc.nvrtcGetProgramLog(program, log))
        for (size = strlen(log); size && log[size - 1] == '\n';)
            log[--size] = '\0';
    return FAIL(code == NVRTC_ERROR_OUT_OF_MEMORY ? CHIPD_ERR_NO_MEMORY : CHIPD_ERR_BUILD,
                "the build failed:\n%s", log && *log ? log : rtc.nvrtcGetErrorString(code));
}

static nvrtcResult take_results(nvrtcProgram program, const struct cuda_source *source,
                                struct arena *arena, struct cuda_program *out) {
    size_t size = 0;
    *out = (struct cuda_program){NULL};
    nvrtcResult code = rtc.nvrtcGetCUBINSize(program, &out->cubin_size);
    if (code || (code = rtc.nvrtcGetPTXSize(program, &size)))
        return code;
    char *cubin = arena_alloc(arena, out->cubin_size + 1), *ptx = arena_array(arena, size + 1, 1);
    if (!cubin || !ptx)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    out->ptx = ptx;
    code = rtc.nvrtcGetPTX(program, ptx);
    /* With -arch=compute_XX there is only PTX, which the driver takes as well. */
    out->cubin = out->cubin_size ? cubin : ptx;
    if (!code && out->cubin_size)
        code = rtc.nvrtcGetCUBIN(program, cubin);
    out->cubin_size = out->cubin_size ? out->cubin_size : strlen(ptx);
    for (size_t i = 0; i < MAX_EXPRESSIONS && source->expressions[i] && !code; i++) {
        const char *symbol = "";
        code = rtc.nvrtcGetLoweredName(program, source->expressions[i], &symbol);
        if (!code && !(out->symbols[i] = arena_string(arena, symbol)))
            code = NVRTC_ERROR_OUT_OF_MEMORY;
    }
    return code;
}

chipd_status nvrtc_compile(const struct cuda_source *source, struct arena *arena,
                           struct cuda_program *out) {
    TRY(nvrtc_load());
    const char *texts[COUNT_OF(standard_names)];
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        texts[i] = standard_header;
    CLEANUP(destroy_program) nvrtcProgram program = NULL;
    nvrtcResult code = rtc.nvrtcCreateProgram(&program, source->text, source->name, COUNT_OF(texts),
                                              texts, standard_names);
    if (!code)
        code = compile(program, source, arena);
    if (!code)
        code = take_results(program, source, arena, out);
    return code ? report(program, code, arena) : CHIPD_OK;
}
