/* Counts the allocations that chipd, libchipd and their protobuf decoder ask for. */
#include "tests/support/shim.h"

#include <errno.h>
#include <link.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *old, size_t size) __asm__("__libc_realloc");

static struct { uintptr_t start, end; } ours[8];
static size_t our_count;
static struct shim *shim;

static int note_code(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    const char *name = *object->dlpi_name ? object->dlpi_name : program_invocation_short_name;
    if (strcmp(name, "chipd") != 0 && !strstr(name, "/libchipd.") &&
        !strstr(name, "/libprotobuf-c."))
        return 0;
    for (const ElfW(Phdr) *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++) {
        if (at->p_type == PT_LOAD && at->p_flags & PF_X) {
            ours[our_count].start = object->dlpi_addr + at->p_vaddr;
            ours[our_count++].end = object->dlpi_addr + at->p_vaddr + at->p_memsz;
        }
    }
    return 0;
}

__attribute__((constructor)) EXPORTED void allocation_shim_start(void);

void allocation_shim_start(void) {
    const char *path = getenv(SHIM_FILE_VARIABLE);
    if (!path || shim)
        return;
    shim = shim_map(path);
    dl_iterate_phdr(note_code, NULL);
}

static void count_from(const void *caller) {
    for (size_t i = 0; i < our_count; i++)
        shim->allocations += (uintptr_t)caller >= ours[i].start && (uintptr_t)caller < ours[i].end;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED void *malloc(size_t size) {
    count_from(__builtin_return_address(0));
    return real_malloc(size);
}

EXPORTED void *calloc(size_t count, size_t size) {
    count_from(__builtin_return_address(0));
    return real_calloc(count, size);
}

EXPORTED void *realloc(void *old, size_t size) {
    count_from(__builtin_return_address(0));
    return real_realloc(old, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
