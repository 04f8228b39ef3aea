/* Choosing the variables that an executor may see, and pointing its caches at its own folder. */
#include "daemon/supervisor/process/environment.h"

#include "core/base/base.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* These patterns, which colons separate, match what loaders, drivers and sanitizers read. */
static const char always_passed[] =
    "PATH:TZ:LD_LIBRARY_PATH:LD_PRELOAD:OCL_ICD_*:OPENCL_VENDOR_PATH:POCL_*:CUDA_VISIBLE_DEVICES:"
    "CUDA_DEVICE_*:CUDA_HOME:CUDA_MODULE_LOADING:CUDA_CACHE_*:ROCR_VISIBLE_DEVICES:"
    "GPU_DEVICE_ORDINAL:HSA_*:RUSTICL_*:?SAN_OPTIONS:UBSAN_OPTIONS";

/* These variables name folders under the executor's home. */
static const struct {
    const char *name, *folder;
} home_folders[] = {{"TMPDIR", "/tmp"},
                    {"XDG_CACHE_HOME", "/cache"},
                    {"POCL_CACHE_DIR", "/cache/pocl"},
                    {"CUDA_CACHE_PATH", "/cache/nvidia"}};

struct variables {
    struct arena *arena;
    char **all;
    size_t count;
    bool is_out_of_memory;
};

/* Returns whether the name in NAME=VALUE matches one of the patterns, which may be NULL. */
static bool is_listed(const char *patterns, const char *variable) {
    char name[256], pattern[256];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(variable, "="), variable);
    while (patterns && *patterns) {
        size_t length = strcspn(patterns, ":");
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, patterns);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
        patterns += length;
        if (*patterns == ':')
            patterns++;
    }
    return false;
}

/* Adds a variable, unless `value` is NULL or the list has that name. `name` ends at any "=". */
static void add(struct variables *list, const char *name, const char *value, const char *suffix) {
    if (!value)
        return;
    size_t length = strcspn(name, "=");
    for (size_t i = 0; i < list->count; i++)
        if (strncmp(list->all[i], name, length) == 0 && list->all[i][length] == '=')
            return;
    size_t size = length + strlen(value) + strlen(suffix) + 2;
    char *text = arena_alloc(list->arena, size);
    if (!text) {
        list->is_out_of_memory = true;
        return;
    }
    snprintf(text, size, "%.*s=%s%s", (int)length, name, value, suffix);
    list->all[list->count++] = text;
}

/* Adds those of the worker's own variables that match the patterns. */
static void add_listed(struct variables *list, const char *patterns) {
    for (char **variable = environ; *variable; variable++) {
        const char *equals = strchr(*variable, '=');
        if (equals && is_listed(patterns, *variable))
            add(list, *variable, equals + 1, "");
    }
}

char **executor_environment(const struct settings *settings, const char *home,
                            struct arena *arena) {
    /* Five variables are added by name below, and NULL ends the array. */
    size_t capacity = COUNT_OF(home_folders) + 6;
    for (char **variable = environ; *variable; variable++)
        capacity++;
    struct variables list = {.arena = arena, .all = arena_array(arena, capacity, sizeof(char *))};
    if (!list.all)
        return NULL;
    /* The executor confines itself by these four. They come first, so nothing overrides them. */
    add(&list, "HOME", home, "");
    add(&list, ALLOW_READ_VARIABLE, settings->allow_read, "");
    add(&list, ALLOW_WRITE_VARIABLE, settings->allow_write, "");
    if (settings->credentials.key)
        add(&list, SECRET_VARIABLE, settings->tls_folder, "/" CREDENTIALS_KEY_FILE);
    add_listed(&list, settings->pass_env);
    for (size_t i = 0; i < COUNT_OF(home_folders); i++)
        add(&list, home_folders[i].name, home, home_folders[i].folder);
    add_listed(&list, always_passed);
    /* Without a PATH, PoCL aborts when it looks for the linker. */
    add(&list, "PATH", "/usr/local/bin:/usr/bin:/bin", "");
    return list.is_out_of_memory ? NULL : list.all;
}
