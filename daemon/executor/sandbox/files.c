/* The list of what an executor may reach, and the finding of drivers' files. */
#include "daemon/executor/sandbox/files.h"

#include "core/base/error.h"
#include "daemon/settings/settings.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <linux/landlock.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* These rights are newer than Debian 12's headers. Each name ends with the version of Landlock that
 * brought it. */
#define FS_TRUNCATE_3 (UINT64_C(1) << 14)
#define NET_TCP_4 UINT64_C(3)
#define FS_IOCTL_DEV_5 (UINT64_C(1) << 15)
#define SCOPE_SOCKETS_AND_SIGNALS_6 UINT64_C(3)
/* This version is the first to let a file move between folders, which drivers' caches need. */
#define OLDEST_VERSION 2

/* These are the four levels of access. USE is for devices, and OWN for folders that the executor
 * may fill. */
#define READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define RUN (READ | LANDLOCK_ACCESS_FS_EXECUTE)
#define USE (READ | LANDLOCK_ACCESS_FS_WRITE_FILE | FS_TRUNCATE_3 | FS_IOCTL_DEV_5)
#define OWN                                                                           \
    (RUN | LANDLOCK_ACCESS_FS_WRITE_FILE | FS_TRUNCATE_3 | LANDLOCK_ACCESS_FS_REFER | \
     LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |                 \
     LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SYM)
/* Landlock refuses a rule that gives a plain file any right beyond these. */
#define FILE_RIGHTS ((RUN | USE) & ~LANDLOCK_ACCESS_FS_READ_DIR)

static const struct {
    uint64_t access;
    const char *patterns;
} system_paths[] = {
    {RUN, "/{usr,bin,lib*,nix/store,run/opengl-driver}"},
    {READ, "/etc/{ld.so.cache,localtime}"},
    {READ, "/sys"},
    {READ, "/proc/{cpuinfo,meminfo,devices,modules,filesystems,driver,sys/vm}"},
    {USE, "/dev/{null,zero,random,urandom,nvidia*,dri,kfd,dxg,accel}"},
};

struct ruleset {
    int fd;
    uint64_t handled; /* the rights over files that this kernel knows */
};

/* Allows the file or folder that `fd` is open on, if it is open. */
static void allow_opened(const struct ruleset *rules, int fd, uint64_t access) {
    struct stat file;
    if (fd < 0 || fstat(fd, &file))
        return;
    access &= rules->handled;
    if (!S_ISDIR(file.st_mode))
        access &= FILE_RIGHTS;
    syscall(SYS_landlock_add_rule, rules->fd, LANDLOCK_RULE_PATH_BENEATH,
            &(struct landlock_path_beneath_attr){.allowed_access = access, .parent_fd = fd}, 0);
}

/* Allows a file, or a folder with all that is under it. It passes over what is missing, or is not
 * an absolute path. */
static void allow(const struct ruleset *rules, const char *path, uint64_t access) {
    CLEANUP(close_fd) int fd = path && *path == '/' ? open(path, O_PATH | O_CLOEXEC) : -1;
    allow_opened(rules, fd, access);
}

typedef void allow_function(const struct ruleset *, const char *path, uint64_t access);

/* Calls `each` for every path that matches a glob pattern. */
static void allow_matches(const struct ruleset *rules, const char *pattern, allow_function *each,
                          uint64_t access) {
    glob_t found = {0};
    glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        each(rules, found.gl_pathv[i], access);
    globfree(&found);
}

/* Calls `each` for every path of a list with colons between them. The list may be NULL. */
static void allow_list(const struct ruleset *rules, const char *list, allow_function *each,
                       uint64_t access) {
    while (list && *list) {
        char path[PATH_MAX];
        size_t length = strcspn(list, ":");
        snprintf(path, sizeof path, "%.*s", (int)length, list);
        each(rules, path, access);
        list += length;
        list += strspn(list, ":");
    }
}

/* Its folder; or all that it came with, if it is under /opt or in a conda environment. */
static bool is_conda_environment(const char *folder) {
    char marker[PATH_MAX + 16];
    if (snprintf(marker, sizeof marker, "%s/conda-meta", folder) < 0)
        return false;
    return faccessat(AT_FDCWD, marker, F_OK, 0) == 0;
}

/* Allows a library's folder, but never the root folder. If the library is under /opt or in a conda
 * environment, it allows all that the library came with. */
static void allow_library(const struct ruleset *rules, const char *library, uint64_t access) {
    char path[PATH_MAX];
    if (*library != '/' || !realpath(library, path))
        return;
    char *folder = dirname(path);
    allow(rules, strcmp(folder, "/") == 0 ? library : folder, access);
    if (strncmp(folder, "/opt/", strlen("/opt/")) == 0) {
        char *package_end = strchrnul(folder + strlen("/opt/"), '/');
        *package_end = '\0';
        allow(rules, folder, access);
        return;
    }
    const char *parent = dirname(folder);
    if (strcmp(parent, "/") != 0 && is_conda_environment(parent))
        allow(rules, parent, access);
}

/* Allows an OpenCL driver's .icd file, and the library that it names. */
static void allow_icd(const struct ruleset *rules, const char *path, uint64_t access) {
    char library[PATH_MAX] = "";
    CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, library, sizeof library - 1) <= 0)
        return;
    allow_opened(rules, fd, READ);
    library[strcspn(library, "\r\n")] = '\0';
    allow_library(rules, library, access);
}

/* Allows what the OpenCL loader takes as its vendors: a folder of .icd files, one such file, or a
 * library. */
static void allow_vendors(const struct ruleset *rules, const char *path, uint64_t access) {
    char pattern[PATH_MAX + 8];
    snprintf(pattern, sizeof pattern, "%s/*.icd", path);
    allow(rules, path, LANDLOCK_ACCESS_FS_READ_DIR);
    allow_matches(rules, pattern, allow_icd, access);
    const char *suffix = strrchr(path, '.');
    if (suffix && strcmp(suffix, ".icd") == 0)
        allow_icd(rules, path, access);
    else if (strstr(path, ".so"))
        allow_library(rules, path, access);
}

static void allow_all(const struct ruleset *rules) {
    for (size_t i = 0; i < COUNT_OF(system_paths); i++)
        allow_matches(rules, system_paths[i].patterns, allow, system_paths[i].access);
    allow_list(rules, "/etc/OpenCL/vendors", allow_vendors, RUN);
    allow_list(rules, getenv("OPENCL_VENDOR_PATH"), allow_vendors, RUN);
    allow_list(rules, getenv("OCL_ICD_VENDORS"), allow_vendors, RUN);
    allow_list(rules, getenv("OCL_ICD_FILENAMES"), allow_library, RUN);
    allow(rules, getenv("CUDA_HOME"), RUN);
    allow_list(rules, getenv("LD_LIBRARY_PATH"), allow, RUN);
    allow_list(rules, getenv(ALLOW_READ_VARIABLE), allow, RUN);
    allow_list(rules, getenv(ALLOW_WRITE_VARIABLE), allow, OWN);
    allow(rules, getenv("HOME"), OWN);
    /* This descriptor stays open. The rule is for one inode, and /proc makes a new one once nobody
     * holds the old. */
    allow_opened(rules, open("/proc/self", O_PATH | O_CLOEXEC), USE);
}

/* This is the kernel's struct landlock_ruleset_attr, with the fields that Debian 12's headers lack.
 * It says what a ruleset denies unless a rule allows it. */
struct ruleset_attributes {
    uint64_t files, network, scopes;
};

/* Returns all that this version of Landlock can deny. */
static struct ruleset_attributes attributes_of(long version) {
    /* LANDLOCK_ACCESS_FS_REFER is the highest bit of version 2. */
    struct ruleset_attributes attributes = {.files = 2 * LANDLOCK_ACCESS_FS_REFER - 1};
    if (version >= 3)
        attributes.files |= FS_TRUNCATE_3;
    if (version >= 4)
        attributes.network = NET_TCP_4;
    if (version >= 5)
        attributes.files |= FS_IOCTL_DEV_5;
    if (version >= 6)
        attributes.scopes = SCOPE_SOCKETS_AND_SIGNALS_6;
    return attributes;
}

chipd_status confine_files(void) {
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < OLDEST_VERSION)
        return FAIL(CHIPD_ERR_UNSUPPORTED,
                    "the kernel has no Landlock, or one from before Linux 5.19");
    struct ruleset_attributes attributes = attributes_of(version);
    CLEANUP(close_fd)
    int fd = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    if (fd >= 0)
        allow_all(&(struct ruleset){.fd = fd, .handled = attributes.files});
    if (fd < 0 || syscall(SYS_landlock_restrict_self, fd, 0))
        return FAIL_ERRNO(CHIPD_ERR_UNSUPPORTED, "Landlock does not work");
    return CHIPD_OK;
}
