#include "daemon/log.h"

#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool silent;

void log_line(const char *format, ...) {
    if (silent)
        return;
    char line[2 * KIB];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);
    text_sanitize(line);
    for (char *at = line; (at = strchr(at, '\n'));)
        *at = ' ';
    fprintf(stderr, "chipd: %s\n", line);
}

void log_silence(void) {
    silent = true;
}
