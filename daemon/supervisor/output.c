#include "daemon/supervisor/output.h"

#include "core/base/clock.h"
#include "daemon/shared/log.h"

#include <errno.h>
#include <stdio.h>

#define MAX_LINES_PER_SECOND 1000

static void end_line(struct output *output) {
    uint64_t second = clock_now() / NS_PER_S;
    output->lines = second == output->second ? output->lines + 1 : 1;
    output->second = second;
    if (output->lines <= MAX_LINES_PER_SECOND)
        log_about(&output->about, LOG_INFO, "printed", "%s: %.*s", output->name,
                  (int)output->length, output->line);
    else if (output->lines == MAX_LINES_PER_SECOND + 1)
        log_about(&output->about, LOG_NOTICE, "printed",
                  "%s over %d lines a second; the rest are dropped", output->name,
                  MAX_LINES_PER_SECOND);
    output->length = 0;
}

bool output_relay(struct output *output) {
    static char bytes[64 * KIB];
    ssize_t size = read(output->fd, bytes, sizeof bytes);
    if (size > 0 && output->is_raw)
        fwrite(bytes, 1, (size_t)size, stderr);
    for (ssize_t i = 0; i < size && !output->is_raw; i++) {
        if (bytes[i] != '\n')
            output->line[output->length++] = bytes[i];
        if (bytes[i] == '\n' || output->length == sizeof output->line)
            end_line(output);
    }
    bool is_open = size > 0 || (size < 0 && errno == EAGAIN);
    if (!is_open && output->length)
        end_line(output);
    return is_open;
}
