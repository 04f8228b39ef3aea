#include "daemon/supervisor/environment.h"

#include "core/base/base.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* What loaders, drivers and sanitizers read. */
static const char passed[] =
    "PATH:TZ:LD_LIBRARY_PATH:LD_PRELOAD:OCL_ICD_*:OPENCL_VENDOR_PATH:POCL_*:CUDA_VISIBLE_DEVICES:"
    "CUDA_DEVICE_*:CUDA_HOME:CUDA_MODULE_LOADING:CUDA_CACHE_*:ROCR_VISIBLE_DEVICES:GPU_DEVICE_"
    "ORDINAL:HSA_*:"
    "RUSTICL_*:?SAN_OPTIONS:UBSAN_OPTIONS";

static const char *const in_home[][2] = {{"TMPDIR", "/tmp"},
                                         {"XDG_CACHE_HOME", "/cache"},
                                         {"POCL_CACHE_DIR", "/cache/pocl"},
                                         {"CUDA_CACHE_PATH", "/cache/nvidia"}};

static bool is_listed(const char *list, const char *variable) {
    char name[256], pattern[256];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(variable, "="), variable);
    for (; list && *list; list += strcspn(list, ":"), list += *list == ':') {
        snprintf(pattern, sizeof pattern, "%.*s", (int)strcspn(list, ":"), list);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

struct variables {
    struct arena *arena;
    char **all;
    size_t count;
    bool is_short;
};

/* The first of a name counts. */
static void add(struct variables *list, const char *name, const char *value, const char *suffix) {
    size_t length = strcspn(name, "=");
    for (size_t i = 0; value && i < list->count; i++)
        if (strncmp(list->all[i], name, length) == 0 && list->all[i][length] == '=')
            return;
    size_t size = value ? length + strlen(value) + strlen(suffix) + 2 : 0;
    char *text = value ? arena_alloc(list->arena, size) : NULL;
    list->is_short |= value && !text;
    if (text)
        snprintf(list->all[list->count++] = text, size, "%.*s=%s%s", (int)length, name, value,
                 suffix);
}

static void add_listed(struct variables *list, const char *patterns) {
    for (char **at = environ; *at; at++)
        if (strchr(*at, '=') && is_listed(patterns, *at))
            add(list, *at, strchr(*at, '=') + 1, "");
}

char **executor_environment(const struct settings *settings, const char *home,
                            struct arena *arena) {
    size_t room = COUNT_OF(in_home) + 6;
    for (char **at = environ; *at; at++)
        room++;
    struct variables list = {arena, arena_array(arena, room, sizeof(char *))};
    if (!list.all)
        return NULL;
    /* The executor confines itself by these four. */
    add(&list, "HOME", home, "");
    add(&list, ALLOW_READ_VARIABLE, settings->allow_read, "");
    add(&list, ALLOW_WRITE_VARIABLE, settings->allow_write, "");
    add(&list, SECRET_VARIABLE, settings->credentials.key ? settings->tls_folder : NULL,
        "/" CREDENTIALS_KEY_FILE);
    add_listed(&list, settings->pass_env);
    for (size_t i = 0; i < COUNT_OF(in_home); i++)
        add(&list, in_home[i][0], home, in_home[i][1]);
    add_listed(&list, passed);
    /* Without one, PoCL aborts when it looks for the linker. */
    add(&list, "PATH", "/usr/local/bin:/usr/bin:/bin", "");
    return list.is_short ? NULL : list.all;
}
