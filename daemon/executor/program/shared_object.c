/* The bytes go into a memfd, which dlopen() reaches through /proc/self/fd. */
#include "daemon/executor/program/shared_object.h"

#include "core/base/error.h"
#include "proto/channel/memfd.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

struct fd_path {
    char text[32];
};

static struct fd_path path_of(int fd) {
    struct fd_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

/* Refuses what the loader would handle badly. It faults on a file that is cut short, and it reports
 * one for another processor as missing. */
static chipd_status check_elf(const uint8_t *bytes, size_t size) {
    ElfW(Ehdr) header;
    if (size < sizeof header || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return FAIL(CHIPD_ERR_BUILD, "the orchestration is not a shared object");
    memcpy(&header, bytes, sizeof header);
    /* Any address in this program, such as a string's, leads to the program's own header. */
    Dl_info own;
    const ElfW(Ehdr) *ours = dladdr("", &own) ? own.dli_fbase : &header;
    if (header.e_machine != ours->e_machine || header.e_ident[EI_CLASS] != ours->e_ident[EI_CLASS])
        return FAIL(CHIPD_ERR_BUILD,
                    "the orchestration was built for another processor than the worker's");
    ElfW(Phdr) segment;
    bool is_whole = range_inside(header.e_phoff, header.e_phnum * sizeof segment, size);
    for (size_t i = 0; is_whole && i < header.e_phnum; i++) {
        memcpy(&segment, bytes + header.e_phoff + i * sizeof segment, sizeof segment);
        is_whole = range_inside(segment.p_offset, segment.p_filesz, size);
    }
    if (!is_whole)
        return FAIL(CHIPD_ERR_BUILD, "the orchestration's shared object is cut short");
    return CHIPD_OK;
}

/* Reports dlerror() without the memfd's path, which means nothing to a user. */
static chipd_status report_loader_error(int fd) {
    const char *reason = dlerror();
    struct fd_path path = path_of(fd);
    size_t length = strlen(path.text);
    if (strncmp(reason, path.text, length) == 0)
        reason += length + strspn(reason + length, ": ");
    return FAIL(CHIPD_ERR_BUILD, "cannot load the orchestration: %s", reason);
}

static chipd_status find_entry(struct shared_object *object, const char *name) {
    const uint32_t *version = dlsym(object->handle, "chipd_orch_api_version");
    if (!version)
        return FAIL(CHIPD_ERR_BUILD,
                    "the shared object was not built with <chipd/orchestration.h>");
    if (*version > CHIPD_ORCH_API_VERSION)
        return FAIL(CHIPD_ERR_BUILD,
                    "the orchestration needs version %u of the API, and chipd " CHIPD_VERSION
                    " has version %d",
                    *version, CHIPD_ORCH_API_VERSION);
    /* dlsym also looks in the libraries that the object needs, and would find libc's names. */
    void *entry = dlsym(object->handle, name);
    Dl_info found, own;
    if (!entry || !dladdr(entry, &found) || !dladdr(version, &own) ||
        found.dli_fbase != own.dli_fbase)
        return FAIL(CHIPD_ERR_BUILD,
                    "the orchestration exports no function '%s'; it must not be static or hidden, "
                    "and in C++ must be extern \"C\"",
                    name);
    object->entry = (int (*)(chipd_orch *))entry;
    object->api_version = *version;
    return CHIPD_OK;
}

chipd_status shared_object_load(struct shared_object *object, const chipd_callable_info *source) {
    TRY(check_elf(source->binary, source->binary_size));
    CLEANUP(close_fd) int fd = -1;
    TRY(memfd_make("chipd-orchestration", source->binary_size, &fd));
    TRY(memfd_write(fd, 0, source->binary, source->binary_size));
    void *handle = dlopen(path_of(fd).text, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return report_loader_error(fd);
    *object = (struct shared_object){.handle = handle, .fd = take_fd(&fd)};
    chipd_status status = find_entry(object, source->entry);
    if (status)
        shared_object_unload(object);
    return status;
}

void shared_object_unload(struct shared_object *object) {
    if (!object->handle)
        return;
    dlclose(object->handle);
    /* The loader knows objects by their path. While this one lingers, as C++ ones can, its number
     * must stay taken, or the next callable would get this one's code. */
    void *lingering = dlopen(path_of(object->fd).text, RTLD_NOW | RTLD_NOLOAD);
    if (!lingering)
        close(object->fd);
    *object = (struct shared_object){0};
}
