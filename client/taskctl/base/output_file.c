/* Writing a file under a temporary name, or under none, and renaming it at the end. */
#include "client/taskctl/base/output_file.h"

#include "client/taskctl/base/files.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/path.h"
#include "client/taskctl/base/signals.h"
#include "client/taskctl/base/text.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static void abandon_output(void *data) {
    struct output_file *output = data;
    if (output->file)
        fclose(output->file);
}

/* open_temporary() opens the file that will replace the target, with the mode that the target
 * has or would get. `replaced` is NULL if there is no target yet. It returns -1 on failure. */
static int open_temporary(struct output_file *output, const struct stat *replaced) {
    output->target = path_follow_links(output->path);
    const char *folder = path_folder(output->target);
    /* A file with no name goes even if the command is killed. Naming it later takes /proc. */
    int fd = -1;
    if (access("/proc/self/fd", X_OK) == 0)
        fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0) {
        char *name = format("%s/.taskctl-XXXXXX", folder);
        fd = mkostemp(name, O_CLOEXEC);
        if (fd < 0)
            return fd;
        output->temporary = name;
        signals_remove_at_end(name);
    }
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, replaced ? replaced->st_mode & 0777 : 0666 & ~mask);
    return fd;
}

struct output_file *output_file_open(const char *path) {
    struct output_file *output = allocate(sizeof *output);
    output->path = path;
    struct stat file_info;
    bool exists = stat(path, &file_info) == 0;
    int fd;
    /* If stdout is a file, replacing it would lose what the shell has put there before. */
    if (path_is_stdout(path))
        fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (exists && !S_ISREG(file_info.st_mode))
        fd = open(path, O_WRONLY | O_CLOEXEC);
    else
        fd = open_temporary(output, exists ? &file_info : NULL);
    if (fd >= 0)
        output->file = fdopen(fd, "w");
    if (!output->file)
        file_fail("write", path);
    at_end(abandon_output, output);
    return output;
}

void output_file_write(struct output_file *output, const void *bytes, size_t size) {
    assert(output->file);
    if (fwrite(bytes, 1, size, output->file) != size)
        file_fail("write", output->path);
}

void output_file_sink(void *output, const void *bytes, size_t size) {
    output_file_write(output, bytes, size);
}

/* give_name() links a file that has no name to a temporary one. A link cannot replace the
 * target, but a rename can. */
static void give_name(struct output_file *output) {
    char *name =
        format("%s/.taskctl-%lx%lx", path_folder(output->target), (long)getpid(), (long)time(NULL));
    if (fflush(output->file) || linkat(AT_FDCWD, format("/proc/self/fd/%d", fileno(output->file)),
                                       AT_FDCWD, name, AT_SYMLINK_FOLLOW))
        file_fail("write", output->path);
    output->temporary = name;
    signals_remove_at_end(name);
}

void output_file_commit(struct output_file *output) {
    assert(output->file);
    if (output->target && !output->temporary)
        give_name(output);
    FILE *file = output->file;
    output->file = NULL;
    bool is_whole = !ferror(file);
    if (fclose(file) || !is_whole ||
        (output->temporary && rename(output->temporary, output->target)))
        file_fail("write", output->path);
}
