#include "daemon/cache_settings.h"

#include "core/error.h"
#include "daemon/executor/disk_cache.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define DEFAULT_MEBIBYTES "256"

static const char *const driver_caches[][2] = {{"POCL_CACHE_DIR", "pocl"},
                                               {"CUDA_CACHE_PATH", "nvidia"}};

chipd_status cache_use_folder(const char *folder) {
    if (mkdir(folder, 0700) && errno != EEXIST)
        return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot make the cache folder %s", folder);
    for (size_t i = 0; i < COUNT_OF(driver_caches); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, driver_caches[i][1]);
        if ((mkdir(path, 0700) && errno != EEXIST) || access(path, W_OK) ||
            setenv(driver_caches[i][0], path, true))
            return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot use the cache folder %s", folder);
    }
    return setenv(CACHE_FOLDER_VARIABLE, folder, true) ? FAIL_NO_MEMORY() : CHIPD_OK;
}

chipd_status cache_use_size(const char *mebibytes) {
    size_t digits = strspn(mebibytes, "0123456789");
    if (!digits || digits > 9 || mebibytes[digits])
        return FAIL(CHIPD_ERR_ARGUMENT, "the cache's size is a number of MiB, not '%s'", mebibytes);
    return setenv(CACHE_SIZE_VARIABLE, mebibytes, true) ? FAIL_NO_MEMORY() : CHIPD_OK;
}

static const char *setting(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static void choose_default_folder(void) {
    const char *caches = setting("XDG_CACHE_HOME"), *home = setting("HOME");
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s%s",
                          caches ? caches
                          : home ? home
                                 : "",
                          caches ? "" : "/.cache");
    if ((!caches && !home) || length + sizeof "/chipd" > sizeof path)
        return;
    mkdir(path, 0700);
    memcpy(path + length, "/chipd", sizeof "/chipd");
    setenv(CACHE_FOLDER_VARIABLE, path, true);
}

/* An executor works in another folder than ours. */
static void make_absolute(const char *variable) {
    char here[PATH_MAX], path[2 * PATH_MAX];
    const char *folder = setting(variable);
    if (folder && *folder != '/' && getcwd(here, sizeof here)) {
        snprintf(path, sizeof path, "%s/%s", here, folder);
        setenv(variable, path, true);
    }
}

chipd_status cache_settle(void) {
    const char *size = setting(CACHE_SIZE_VARIABLE);
    TRY(cache_use_size(size ? size : DEFAULT_MEBIBYTES));
    if (!setting(CACHE_FOLDER_VARIABLE))
        choose_default_folder();
    const char *folder = setting(CACHE_FOLDER_VARIABLE);
    if (folder)
        mkdir(folder, 0700);
    else
        unsetenv(CACHE_FOLDER_VARIABLE);
    make_absolute(CACHE_FOLDER_VARIABLE);
    for (size_t i = 0; i < COUNT_OF(driver_caches); i++)
        make_absolute(driver_caches[i][0]);
    return CHIPD_OK;
}
