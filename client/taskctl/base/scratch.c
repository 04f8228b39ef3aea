/* Temporary files, in a folder that is made when the first one is needed. */
#include "client/taskctl/base/scratch.h"

#include "client/taskctl/base/files.h"
#include "client/taskctl/base/output_file.h"
#include "client/taskctl/base/signals.h"
#include "client/taskctl/base/text.h"

#include <stdlib.h>
#include <string.h>

const char *scratch_path(const char *name) {
    static char *folder;
    if (!folder) {
        const char *parent = getenv("TMPDIR");
        folder = format("%s/taskctl-XXXXXX", parent && *parent ? parent : "/tmp");
        if (!mkdtemp(folder))
            file_fail("make", folder);
        signals_remove_at_end(folder);
    }
    char *path = format("%s/%s", folder, name);
    signals_remove_at_end(path);
    return path;
}

const char *scratch_text(const char *name, const char *text) {
    const char *path = scratch_path(name);
    struct output_file *output = output_file_open(path);
    output_file_write(output, text, strlen(text));
    output_file_commit(output);
    return path;
}
