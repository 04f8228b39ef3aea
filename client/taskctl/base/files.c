/* Reading and mapping files, and the checks that come before writing one. */
#include "client/taskctl/base/files.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/path.h"
#include "client/taskctl/base/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A smaller file is read instead of mapped. */
#define MIN_MAPPED_BYTES (1 << 20)

void file_fail(const char *verb, const char *path) {
    fail(CHIPD_ERR_FILE, "cannot %s %s: %s", verb, path, strerror(errno));
}

struct bytes file_read_to_end(int fd, const char *name) {
    struct stat file_info;
    /* The capacity always exceeds the size, which leaves a zero byte after the content. */
    size_t capacity = 4096;
    if (fstat(fd, &file_info) == 0)
        capacity += (size_t)file_info.st_size;
    struct bytes bytes = {allocate(capacity), 0};
    for (;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, bytes.data + bytes.size, capacity - bytes.size));
        if (got < 0)
            file_fail("read", name);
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
        file_fail("open", path);
    return file_read_to_end(fd, path);
}

bool files_are_same(const char *a, const char *b) {
    if (!path_exists(a))
        a = path_follow_links(a);
    if (!path_exists(b))
        b = path_follow_links(b);
    struct stat first, second;
    /* Two files that are yet to be made are the same if their names and their folders are. */
    if (stat(a, &first) && stat(b, &second) && strcmp(path_base_name(a), path_base_name(b)) == 0) {
        a = path_folder(a);
        b = path_folder(b);
    }
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino && !S_ISCHR(first.st_mode);
}

void file_check_writable(const char *path) {
    if (files_are_same(path, "/dev/stdout")) {
        if (output_is_json())
            fail_usage("%s is stdout, which --json needs", path);
        output_reserve_stdout();
    }
    if (path_is_stdout(path))
        return;
    struct stat file_info;
    bool exists = stat(path, &file_info) == 0;
    errno = EISDIR; /* access() replaces this if it is the one that refuses. */
    if (exists && (S_ISDIR(file_info.st_mode) || access(path, W_OK)))
        file_fail("write", path);
    /* A regular file is written by making a new one in its folder. */
    if ((!exists || S_ISREG(file_info.st_mode)) &&
        access(path_folder(path_follow_links(path)), W_OK | X_OK))
        file_fail("write", path);
}

/* A file that file_map() has mapped. It stays mapped until the process ends. */
struct mapping {
    struct bytes bytes;
    const struct mapping *earlier;
};

static const struct mapping *mappings;

struct bytes file_map(const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat file_info;
    if (fd < 0 || fstat(fd, &file_info))
        file_fail("open", path);
    void *start = MAP_FAILED;
    if (S_ISREG(file_info.st_mode) && file_info.st_size >= MIN_MAPPED_BYTES)
        start = mmap(NULL, (size_t)file_info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (start == MAP_FAILED)
        return file_read_to_end(fd, path);
    close(fd);
    signals_catch_bus_errors();
    struct mapping *mapping = allocate(sizeof *mapping);
    *mapping = (struct mapping){{start, (size_t)file_info.st_size}, mappings};
    mappings = mapping;
    return mapping->bytes;
}

void file_drop_pages(const void *bytes, size_t size) {
    size_t page = (size_t)getpagesize();
    for (const struct mapping *at = mappings; at; at = at->earlier) {
        size_t offset = (uintptr_t)bytes - (uintptr_t)at->bytes.data;
        if (offset < at->bytes.size && size >= page)
            madvise(at->bytes.data + offset / page * page, size / page * page, MADV_DONTNEED);
    }
}

/* file_lock_for_update() locks the folder, because an update replaces the file itself. On a file
 * system that cannot lock folders, there is no lock. */
void file_lock_for_update(const char *path) {
    static int held = -1;
    if (held >= 0)
        close(held);
    held = open(path_folder(path_follow_links(path)), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (held >= 0)
        flock(held, LOCK_EX);
}

bool bytes_start_with(struct bytes content, const char *start) {
    return content.size >= strlen(start) && memcmp(content.data, start, strlen(start)) == 0;
}
