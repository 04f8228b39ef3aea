/* Finding and loading NVRTC, giving it its options and headers, and taking its results. */
#include "daemon/backend/cuda/nvrtc.h"

#include "core/base/embed.h"
#include "core/base/error.h"
#include "core/base/text.h"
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

/* NVRTC has none of the host's headers. What device code takes from these is built in, or in
 * cuda_standard.cuh, which each of these names stands for. */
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

/* Opens the newest NVRTC in one folder. Two empty strings stand for the library path. */
static void *open_library_in(const char *home, const char *folder) {
    for (int version = 13; version >= 12; version--) {
        struct text path = TEXT_ON_STACK(PATH_MAX);
        text_add(&path, "%s%slibnvrtc.so.%d", home, folder, version);
        void *library = dlopen(path.buffer, RTLD_NOW);
        if (library)
            return library;
    }
    return NULL;
}

static void *open_library(void) {
    const char *home = getenv("CUDA_HOME");
    void *library = home ? open_library_in(home, "/lib64/") : NULL;
    if (!library)
        library = open_library_in("", "");
    if (!library)
        library = open_library_in("/usr/local/cuda", "/lib64/");
    return library;
}

/* Fills in the table of calls, and says whether the library has them all. */
static bool find_calls(void *library) {
#define LOAD(name)                               \
    *(void **)&rtc.name = dlsym(library, #name); \
    if (!rtc.name)                               \
        return false;
    EACH_CALL(LOAD)
#undef LOAD
    return true;
}

static void load(void) {
    void *library = open_library();
    rtc.is_loaded = library && find_calls(library);
    Dl_info found;
    if (rtc.is_loaded && dladdr(*(void **)&rtc.nvrtcCreateProgram, &found))
        (void)!realpath(found.dli_fname, rtc.path);
    /* The toolkit's headers lie beside the library's folder. */
    char path[PATH_MAX];
    memcpy(path, rtc.path, sizeof path);
    const char *folder = dirname(path);
    for (size_t i = 0; i < COUNT_OF(rtc.includes); i++)
        text_add(&(struct text){rtc.includes[i], sizeof *rtc.includes}, "-I%s/../include%s", folder,
                 i ? "/cccl" : "");
}

chipd_status nvrtc_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!rtc.is_loaded)
        return FAIL(CHIPD_ERR_UNSUPPORTED,
                    "the worker finds no libnvrtc.so.12 or .13, in $CUDA_HOME, on the "
                    "library path or in /usr/local/cuda; install it, or give PTX");
    return CHIPD_OK;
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
    while (words) {
        const char *word = strsep(&words, " ");
        /* OpenCL's options are for the other kernel of the same child. */
        if (*word && strncmp(word, "-cl-", 4) != 0)
            options[count++] = word;
    }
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

/* Returns the compiler's log without the line breaks at its end, or "" if there is none. */
static const char *read_log(nvrtcProgram program, struct arena *arena) {
    size_t size = 0;
    if (!program || rtc.nvrtcGetProgramLogSize(program, &size))
        return "";
    char *log = arena_array(arena, size + 1, 1);
    if (!log || rtc.nvrtcGetProgramLog(program, log))
        return "";
    size_t length = strlen(log);
    while (length && log[length - 1] == '\n')
        length--;
    log[length] = '\0';
    return log;
}

static chipd_status report(nvrtcProgram program, nvrtcResult code, struct arena *arena) {
    const char *log = read_log(program, arena);
    return FAIL(code == NVRTC_ERROR_OUT_OF_MEMORY ? CHIPD_ERR_NO_MEMORY : CHIPD_ERR_BUILD,
                "the build failed:\n%s", *log ? log : rtc.nvrtcGetErrorString(code));
}

/* Copies the PTX and the cubin into the arena. */
static nvrtcResult take_code(nvrtcProgram program, struct arena *arena, struct cuda_program *out) {
    size_t ptx_size = 0;
    nvrtcResult code = rtc.nvrtcGetCUBINSize(program, &out->cubin_size);
    if (!code)
        code = rtc.nvrtcGetPTXSize(program, &ptx_size);
    if (code)
        return code;
    char *cubin = arena_alloc(arena, out->cubin_size + 1);
    char *ptx = arena_array(arena, ptx_size + 1, 1);
    if (!cubin || !ptx)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    code = rtc.nvrtcGetPTX(program, ptx);
    if (code)
        return code;
    out->ptx = ptx;
    if (out->cubin_size) {
        out->cubin = cubin;
        return rtc.nvrtcGetCUBIN(program, cubin);
    }
    /* With -arch=compute_XX there is only PTX, which the driver takes as well. */
    out->cubin = ptx;
    out->cubin_size = strlen(ptx);
    return NVRTC_SUCCESS;
}

static nvrtcResult take_results(nvrtcProgram program, const struct cuda_source *source,
                                struct arena *arena, struct cuda_program *out) {
    *out = (struct cuda_program){NULL};
    nvrtcResult code = take_code(program, arena, out);
    if (code)
        return code;
    for (size_t i = 0; i < MAX_EXPRESSIONS && source->expressions[i]; i++) {
        const char *symbol = "";
        code = rtc.nvrtcGetLoweredName(program, source->expressions[i], &symbol);
        if (code)
            return code;
        out->symbols[i] = arena_string(arena, symbol);
        if (!out->symbols[i])
            return NVRTC_ERROR_OUT_OF_MEMORY;
    }
    return NVRTC_SUCCESS;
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
