/* A config file, and the values in it. Nothing is opened but the file, which is in memory. */
#include "daemon/settings/file.h"
#include "daemon/settings/patterns.h"
#include "tests/fuzz/support/fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static int fd = -1;
    char path[32];
    if (fd < 0)
        fd = memfd_create("config", 0);
    REQUIRE(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct settings settings = {NULL};
    struct assignments all = {NULL};
    bool is_read = accepted(config_file_read(path, &settings.arena, &all));
    for (const struct assignment *at = all.first; is_read && at; at = at->next) {
        REQUIRE(!setting_is_read_early(at->setting) && *at->text);
        /* Looking a group up would ask the host's services. */
        if (!strstr(at->setting->name, "group"))
            accepted(setting_parse(at->setting, at->text, &settings));
    }
    patterns_match(settings.banned_names, "alice");
    arena_release(&settings.arena);
    return 0;
}
