/* The files that an executor may reach: the system's programs and libraries, the driver's, its own
 * scratch folder, and what the operator has added. */
#include "core/base/error.h"
#include "daemon/executor/sandbox/confine.h"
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

/* These are newer than Debian 12's headers. Each comes with the version in its name. */
#define FS_TRUNCATE_3 (UINT64_C(1) << 14)
#define NET_TCP_4 UINT64_C(3)
#define FS_IOCTL_DEV_5 (UINT64_C(1) << 15)
#define SCOPE_SOCKETS_AND_SIGNALS_6 UINT64_C(3)
/* The first to let a file move between folders, which drivers' caches need. */
#define OLDEST_VERSION 2

#define READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define RUN (READ | LANDLOCK_ACCESS_FS_EXECUTE)
#define USE (READ | LANDLOCK_ACCESS_FS_WRITE_FILE | FS_TRUNCATE_3 | FS_IOCTL_DEV_5)
#define OWN                                                                           \
    (RUN | LANDLOCK_ACCESS_FS_WRITE_FILE | FS_TRUNCATE_3 | LANDLOCK_ACCESS_FS_REFER | \
     LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |                 \
     LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SYM)
#define OF_A_FILE ((RUN | USE) & ~LANDLOCK_ACCESS_FS_READ_DIR)

static const struct {
    uint64_t access;
    const char *patterns;
} usual[] = {
    {RUN, "/{usr,bin,lib*,nix/store,run/opengl-driver}"},
    {READ, "/etc/{ld.so.cache,localtime}"},
    {READ, "/sys"},
    {READ, "/proc/{cpuinfo,meminfo,devices,modules,filesystems,driver,sys/vm}"},
    {USE, "/dev/{null,zero,random,urandom,nvidia*,dri,kfd,dxg,accel}"},
};

struct ruleset {
    int fd;
    uint64_t handled;
};

static void allow_opened(const struct ruleset *rules, int fd, uint64_t access) {
    struct stat file;
    if (fd < 0 || fstat(fd, &file))
        return;
    access &= rules->handled & (S_ISDIR(file.st_mode) ? UINT64_MAX : OF_A_FILE);
    syscall(SYS_landlock_add_rule, rules->fd, LANDLOCK_RULE_PATH_BENEATH,
            &(struct landlock_path_beneath_attr){access, fd}, 0);
}

/* What is missing, or is not an absolute path, is passed over. */
static void allow(const struct ruleset *rules, const char *path, uint64_t access) {
    CLEANUP(close_fd) int fd = path && *path == '/' ? open(path, O_PATH | O_CLOEXEC) : -1;
    allow_opened(rules, fd, access);
}

typedef void allower(const struct ruleset *, const char *path, uint64_t access);

static void allow_matches(const struct ruleset *rules, const char *pattern, allower *each,
                          uint64_t access) {
    glob_t found = {0};
    glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        each(rules, found.gl_pathv[i], access);
    globfree(&found);
}

static void allow_list(const struct ruleset *rules, const char *list, allower *each,
                       uint64_t access) {
    for (char path[PATH_MAX]; list && *list; list += strspn(list, ":")) {
        size_t length = strcspn(list, ":");
        snprintf(path, sizeof path, "%.*s", (int)length, list);
        each(rules, path, access);
        list += length;
    }
}

/* Its folder; or all that it came with, if it is under /opt or in a conda environment. */
static void allow_library(const struct ruleset *rules, const char *library, uint64_t access) {
    char path[PATH_MAX], marker[PATH_MAX + 16];
    if (*library != '/' || !realpath(library, path))
        return;
    char *folder = dirname(path);
    allow(rules, folder[1] ? folder : library, access);
    if (strncmp(folder, "/opt/", 5) == 0)
        *strchrnul(folder + 5, '/') = '\0';
    else if (snprintf(marker, sizeof marker, "%s/conda-meta", folder = dirname(folder)) < 0 ||
             !folder[1] || faccessat(AT_FDCWD, marker, F_OK, 0))
        return;
    allow(rules, folder, access);
}

static void allow_icd(const struct ruleset *rules, const char *path, uint64_t access) {
    char library[PATH_MAX] = "";
    CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, library, sizeof library - 1) <= 0)
        return;
    allow_opened(rules, fd, READ);
    library[strcspn(library, "\r\n")] = '\0';
    allow_library(rules, library, access);
}

/* A folder of .icd files, one such file, or a library. */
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
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        allow_matches(rules, usual[i].patterns, allow, usual[i].access);
    allow_list(rules, "/etc/OpenCL/vendors", allow_vendors, RUN);
    allow_list(rules, getenv("OPENCL_VENDOR_PATH"), allow_vendors, RUN);
    allow_list(rules, getenv("OCL_ICD_VENDORS"), allow_vendors, RUN);
    allow_list(rules, getenv("OCL_ICD_FILENAMES"), allow_library, RUN);
    allow(rules, getenv("CUDA_HOME"), RUN);
    allow_list(rules, getenv("LD_LIBRARY_PATH"), allow, RUN);
    allow_list(rules, getenv(ALLOW_READ_VARIABLE), allow, RUN);
    allow_list(rules, getenv(ALLOW_WRITE_VARIABLE), allow, OWN);
    allow(rules, getenv("HOME"), OWN);
    /* It stays open: the rule is for this inode, and /proc makes a new one once it is let go. */
    allow_opened(rules, open("/proc/self", O_PATH | O_CLOEXEC), USE);
}

chipd_status confine_files(void) {
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < OLDEST_VERSION)
        return FAIL(CHIPD_ERR_UNSUPPORTED,
                    "the kernel has no Landlock, or one from before Linux 5.19");
    uint64_t attributes[] = {
        (2 * LANDLOCK_ACCESS_FS_REFER - 1) | (version >= 3 ? FS_TRUNCATE_3 : 0) |
            (version >= 5 ? FS_IOCTL_DEV_5 : 0),
        version >= 4 ? NET_TCP_4 : 0,
        version >= 6 ? SCOPE_SOCKETS_AND_SIGNALS_6 : 0,
    };
    CLEANUP(close_fd)
    int fd = (int)syscall(SYS_landlock_create_ruleset, attributes, sizeof attributes, 0);
    if (fd >= 0)
        allow_all(&(struct ruleset){fd, attributes[0]});
    if (fd < 0 || syscall(SYS_landlock_restrict_self, fd, 0))
        return FAIL_ERRNO(CHIPD_ERR_UNSUPPORTED, "Landlock does not work");
    return CHIPD_OK;
}
