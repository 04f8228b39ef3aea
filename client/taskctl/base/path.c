/* The parts of a path, and the file that it leads to. */
#include "client/taskctl/base/path.h"

#include "client/taskctl/base/text.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_LINKS 40 /* as in Linux */

const char *path_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_stem(const char *path) {
    char *name = format("%s", path_base_name(path));
    char *dot = strrchr(name, '.');
    if (dot && dot != name)
        *dot = '\0';
    return name;
}

const char *path_folder(const char *path) {
    return dirname(format("%s", path));
}

bool path_exists(const char *path) {
    return access(path, F_OK) == 0;
}

const char *path_follow_links(const char *path) {
    char target[PATH_MAX];
    if (realpath(path, target))
        return format("%s", target);
    /* The last link leads to a file that is yet to be made. */
    for (int links = 0; links < MAX_LINKS; links++) {
        int length = (int)readlink(path, target, sizeof target);
        if (length <= 0)
            break;
        int folder_length = *target == '/' ? 0 : (int)(path_base_name(path) - path);
        path = format("%.*s%.*s", folder_length, path, length, target);
    }
    return path;
}

bool path_is_stdout(const char *path) {
    return strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/fd/1") == 0;
}
