/* Cutting an executor's output into lines for the log. */
#include "daemon/supervisor/process/output.h"

#include "core/base/clock.h"

#include <errno.h>
#include <stdio.h>

#define MAX_LINES_PER_SECOND 1000

void output_init(struct output *output, bool is_raw) {
    *output = (struct output){.fd = -1, .is_raw = is_raw, .prefix = "a spare executor prints"};
}

void output_set_tenant(struct output *output, const char *name, const struct log_tenant *about) {
    snprintf(output->prefix, sizeof output->prefix, "%s prints", name);
    output->about = *about;
}

static void end_line(struct output *output) {
    uint64_t second = clock_now() / NS_PER_S;
    if (second != output->second) {
        output->second = second;
        output->lines_in_second = 0;
    }
    output->lines_in_second++;
    if (output->lines_in_second <= MAX_LINES_PER_SECOND)
        log_about(&output->about, LOG_INFO, "printed", "%s: %.*s", output->prefix,
                  (int)output->length, output->line);
    else if (output->lines_in_second == MAX_LINES_PER_SECOND + 1)
        log_about(&output->about, LOG_NOTICE, "printed",
                  "%s over %d lines a second; the rest are dropped", output->prefix,
                  MAX_LINES_PER_SECOND);
    output->length = 0;
}

static void add_bytes(struct output *output, const char *bytes, size_t size) {
    if (output->is_raw) {
        fwrite(bytes, 1, size, stderr);
        return;
    }
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] != '\n')
            output->line[output->length++] = bytes[i];
        if (bytes[i] == '\n' || output->length == sizeof output->line)
            end_line(output);
    }
}

bool output_forward(struct output *output) {
    static char bytes[64 * KIB];
    ssize_t size = read(output->fd, bytes, sizeof bytes);
    if (size > 0) {
        add_bytes(output, bytes, (size_t)size);
        return true;
    }
    if (size < 0 && errno == EAGAIN)
        return true;
    if (output->length)
        end_line(output);
    return false;
}
