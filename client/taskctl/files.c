#include "files.h"

#include "leftovers.h"
#include "outcome.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MIN_MAPPED_BYTES (1 << 20)
#define MAX_LINKS 40 /* as in Linux */

static _Noreturn void fail_on(const char *verb, const char *path) {
    fail(CHIPD_ERR_FILE, "cannot %s %s: %s", verb, path, strerror(errno));
}

static struct bytes read_to_end(int fd, const char *name) {
    struct stat facts;
    size_t capacity = (fstat(fd, &facts) == 0 ? (size_t)facts.st_size : 0) + 4096;
    struct bytes bytes = {allocate(capacity), 0};
    for (;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, bytes.data + bytes.size, capacity - bytes.size));
        if (got < 0)
            fail_on("read", name);
        if (!got)
            break;
        bytes.size += (size_t)got;
        if (bytes.size == capacity) {
            capacity *= 2;
            bytes.data = memcpy(allocate(capacity), bytes.data, bytes.size);
        }
    }
    close(fd);
    return bytes;
}

struct bytes file_read(const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        fail_on("open", path);
    return read_to_end(fd, path);
}

const char *file_behind_links(const char *path) {
    char target[PATH_MAX];
    if (realpath(path, target))
        return format("%s", target);
    /* The last link leads to a file that is yet to be made. */
    for (int links = 0; links < MAX_LINKS; links++) {
        int length = (int)readlink(path, target, sizeof target);
        if (length <= 0)
            break;
        int folder_length = *target == '/' ? 0 : (int)(base_name(path) - path);
        path = format("%.*s%.*s", folder_length, path, length, target);
    }
    return path;
}

bool is_stdout(const char *path) {
    return strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/fd/1") == 0;
}

bool files_are_one(const char *a, const char *b) {
    a = access(a, F_OK) ? file_behind_links(a) : a;
    b = access(b, F_OK) ? file_behind_links(b) : b;
    struct stat first, second;
    if (stat(a, &first) && stat(b, &second) && strcmp(base_name(a), base_name(b)) == 0) {
        a = dirname(format("%s", a));
        b = dirname(format("%s", b));
    }
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino && !S_ISCHR(first.st_mode);
}

void file_check_writable(const char *path) {
    if (files_are_one(path, "/dev/stdout"))
        outcome_leave_stdout(path);
    if (is_stdout(path))
        return;
    struct stat facts;
    bool exists = stat(path, &facts) == 0;
    errno = EISDIR;
    if (exists && (S_ISDIR(facts.st_mode) || access(path, W_OK)))
        fail_on("write", path);
    if ((!exists || S_ISREG(facts.st_mode)) &&
        access(dirname(format("%s", file_behind_links(path))), W_OK | X_OK))
        fail_on("write", path);
}

static const struct mapping {
    struct bytes bytes;
    const struct mapping *earlier;
} * mappings;

struct bytes file_map(const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat facts;
    if (fd < 0 || fstat(fd, &facts))
        fail_on("open", path);
    void *start = S_ISREG(facts.st_mode) && facts.st_size >= MIN_MAPPED_BYTES
                      ? mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                      : MAP_FAILED;
    if (start == MAP_FAILED)
        return read_to_end(fd, path);
    close(fd);
    expect_bus_errors();
    struct mapping *mapping = allocate(sizeof *mapping);
    *mapping = (struct mapping){{start, (size_t)facts.st_size}, mappings};
    mappings = mapping;
    return mapping->bytes;
}

void file_let_go(const void *bytes, size_t size) {
    for (const struct mapping *at = mappings; at; at = at->earlier) {
        size_t offset = (uintptr_t)bytes - (uintptr_t)at->bytes.data, page = (size_t)getpagesize();
        if (offset < at->bytes.size && size >= page)
            madvise(at->bytes.data + offset / page * page, size / page * page, MADV_DONTNEED);
    }
}

/* The file itself is replaced, so it cannot hold the lock. Where folders cannot, there is none. */
void file_lock_for_update(const char *path) {
    static int held = -1;
    if (held >= 0)
        close(held);
    held = open(dirname(format("%s", file_behind_links(path))), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (held >= 0)
        flock(held, LOCK_EX);
}

static void abandon_draft(void *data) {
    struct draft *draft = data;
    if (draft->file)
        fclose(draft->file);
}

static int open_temporary(struct draft *draft, const struct stat *replaced) {
    draft->target = file_behind_links(draft->path);
    const char *folder = dirname(format("%s", draft->target));
    /* With no name, it goes even if the command is killed. Giving it one takes /proc. */
    int fd =
        access("/proc/self/fd", X_OK) ? -1 : open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0) {
        char *name = format("%s/.taskctl-XXXXXX", folder);
        if ((fd = mkostemp(name, O_CLOEXEC)) < 0)
            return fd;
        remove_at_end(draft->temporary = name);
    }
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, replaced ? replaced->st_mode & 0777 : 0666 & ~mask);
    return fd;
}

struct draft *draft_open(const char *path) {
    struct draft *draft = allocate(sizeof *draft);
    draft->path = path;
    struct stat facts;
    bool exists = stat(path, &facts) == 0;
    int fd;
    /* If stdout is a file, replacing it would lose what the shell has put there before. */
    if (is_stdout(path))
        fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (exists && !S_ISREG(facts.st_mode))
        fd = open(path, O_WRONLY | O_CLOEXEC);
    else
        fd = open_temporary(draft, exists ? &facts : NULL);
    if (fd < 0 || !(draft->file = fdopen(fd, "w")))
        fail_on("write", path);
    at_end(abandon_draft, draft);
    return draft;
}

void draft_write(struct draft *draft, const void *bytes, size_t size) {
    if (fwrite(bytes, 1, size, draft->file) != size)
        fail_on("write", draft->path);
}

static void give_name(struct draft *draft) {
    char *name = format("%s/.taskctl-%lx%lx", dirname(format("%s", draft->target)), (long)getpid(),
                        (long)time(NULL));
    if (fflush(draft->file) || linkat(AT_FDCWD, format("/proc/self/fd/%d", fileno(draft->file)),
                                      AT_FDCWD, name, AT_SYMLINK_FOLLOW))
        fail_on("write", draft->path);
    remove_at_end(draft->temporary = name);
}

void draft_finish(struct draft *draft) {
    if (draft->target && !draft->temporary)
        give_name(draft);
    FILE *file = draft->file;
    draft->file = NULL;
    bool is_whole = !ferror(file);
    if (fclose(file) || !is_whole || (draft->temporary && rename(draft->temporary, draft->target)))
        fail_on("write", draft->path);
}

bool ends_with(const char *text, const char *ending) {
    size_t length = strlen(text), wanted = strlen(ending);
    return length >= wanted && strcasecmp(text + length - wanted, ending) == 0;
}

const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *stem(const char *path) {
    char *name = format("%s", base_name(path));
    char *dot = strrchr(name, '.');
    if (dot && dot != name)
        *dot = '\0';
    return name;
}

const char *scratch_path(const char *name) {
    static char *folder;
    if (!folder) {
        const char *parent = getenv("TMPDIR");
        folder = format("%s/taskctl-XXXXXX", parent && *parent ? parent : "/tmp");
        if (!mkdtemp(folder))
            fail_on("make", folder);
        remove_at_end(folder);
    }
    char *path = format("%s/%s", folder, name);
    remove_at_end(path);
    return path;
}

const char *scratch_text(const char *name, const char *text) {
    const char *path = scratch_path(name);
    struct draft *draft = draft_open(path);
    draft_write(draft, text, strlen(text));
    draft_finish(draft);
    return path;
}

bool program_run(const char *const *argv, const char **output) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        fail_on("run", argv[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t pid;
    int code = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    struct bytes printed = read_to_end(ends[0], argv[0]);
    while (printed.size && printed.data[printed.size - 1] == '\n')
        printed.data[--printed.size] = '\0';
    *output = code ? format("cannot run %s: %s", argv[0], strerror(code)) : printed.data;
    int status;
    return !code && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0;
}
