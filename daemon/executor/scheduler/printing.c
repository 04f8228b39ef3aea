#include "daemon/executor/scheduler/printing.h"

#include "core/base/error.h"

#include <fcntl.h>
#include <stdio.h>

/* One more byte shows that there was more, and vsnprintf() ends a text with a zero. */
#define TEXT_BUFFER_BYTES (CHIPD_MAX_PRINTED_BYTES + 2)

static bool has_room(struct printed_text *text, struct arena *arena) {
    if (!text->bytes)
        text->bytes = arena_alloc(arena, TEXT_BUFFER_BYTES);
    return text->bytes && text->size <= CHIPD_MAX_PRINTED_BYTES;
}

void printed_text_add_line(struct printed_text *text, struct arena *arena, const char *format,
                           va_list values) {
    if (!has_room(text, arena))
        return;
    char *line = text->bytes + text->size;
    size_t room = TEXT_BUFFER_BYTES - text->size;
    int length = vsnprintf(line, room, format, values);
    size_t size = length > 0 ? min_u64((uint64_t)length, room - 1) : 0;
    if (!size || line[size - 1] != '\n')
        line[size++] = '\n';
    text->size += size;
}

void printed_text_to_log(const struct printed_text *text) {
    if (text->size)
        fwrite(text->bytes, 1, text->size, stderr);
}

/* The pipe never blocks, so what does not fit in it is dropped. */
static chipd_status catch_stdout(struct printing *printing) {
    int ends[2];
    CLEANUP(close_fd) int usual = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (usual < 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot catch what the kernels print");
    fcntl(ends[1], F_SETPIPE_SZ, 4 * CHIPD_MAX_PRINTED_BYTES);
    fflush(stdout);
    dup2(ends[1], STDOUT_FILENO);
    close(ends[1]);
    *printing =
        (struct printing){.is_caught = true, .pipe = ends[0], .usual_stdout = take_fd(&usual)};
    return CHIPD_OK;
}

static void release_stdout(struct printing *printing, struct printed_text *text,
                           struct arena *arena) {
    fflush(stdout);
    clearerr(stdout);
    dup2(printing->usual_stdout, STDOUT_FILENO);
    close(printing->usual_stdout);
    if (has_room(text, arena)) {
        ssize_t got =
            read(printing->pipe, text->bytes + text->size, TEXT_BUFFER_BYTES - text->size);
        if (got > 0)
            text->size += (size_t)got;
    }
    close(printing->pipe);
}

chipd_status printing_begin(struct printing *printing, const struct printed_text *text,
                            bool catches) {
    assert(printing->owner != text);
    if (printing->owner)
        return CHIPD_PENDING;
    if (catches)
        TRY(catch_stdout(printing));
    printing->owner = text;
    return CHIPD_OK;
}

void printing_end(struct printing *printing, struct printed_text *text, struct arena *arena) {
    if (printing->owner != text)
        return;
    if (printing->is_caught)
        release_stdout(printing, text, arena);
    *printing = (struct printing){.owner = NULL};
}
