/* Formatting an event, and sending it to stderr or to systemd's journal. */
#include "daemon/shared/log.h"

#include "core/base/clock.h"
#include "core/base/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#define STRANGERS_LINES_PER_SECOND 20

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the variables below */
static bool is_silent;
static char device[64];
static uint64_t counted_second, counted_lines; /* for log_has_room() */

/* Says whether stderr is systemd's journal. The variable alone does not show that, since processes
 * whose stderr goes elsewhere inherit it. */
static bool writes_to_journal(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat file;
    if (!stream || fstat(STDERR_FILENO, &file))
        return false;
    struct text own = TEXT_ON_STACK(48);
    text_add(&own, "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    return strcmp(stream, own.buffer) == 0;
}

/* Sends the event to systemd's journal, without its empty fields, and says whether that worked. */
static bool send_entry(const struct log_tenant *tenant, int priority, const char *event,
                       const char *line) {
    const char *const fields[][2] = {
        {"MESSAGE", line},
        {"PRIORITY", (char[]){(char)('0' + priority), '\0'}},
        {"SYSLOG_IDENTIFIER", "chipd"},
        {"CHIPD_EVENT", event},
        {"CHIPD_DEVICE", device},
        {"CHIPD_USER", tenant ? tenant->user : ""},
        {"CHIPD_TENANT", tenant ? tenant->label : ""},
    };
    struct text all = TEXT_ON_STACK(4 * KIB);
    struct iovec parts[COUNT_OF(fields)];
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        size_t start = all.length;
        if (!*fields[i][1])
            continue;
        text_add(&all, "%s=%s", fields[i][0], fields[i][1]);
        parts[count++] = (struct iovec){all.buffer + start, all.length - start};
    }
    return all.length < all.capacity && sd_journal_sendv(parts, count) == 0;
}

void log_about(const struct log_tenant *tenant, int priority, const char *event, const char *format,
               ...) {
    char line[2 * KIB];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);
    text_sanitize(line);
    for (char *at = strchr(line, '\n'); at; at = strchr(at, '\n'))
        *at = ' ';
    pthread_mutex_lock(&lock);
    if (!is_silent) {
        bool is_sent = writes_to_journal() && send_entry(tenant, priority, event, line);
        if (!is_sent)
            fprintf(stderr, "chipd: %s\n", line);
    }
    pthread_mutex_unlock(&lock);
}

bool log_has_room(void) {
    uint64_t second = clock_now() / NS_PER_S;
    pthread_mutex_lock(&lock);
    if (second != counted_second) {
        counted_second = second;
        counted_lines = 0;
    }
    counted_lines++;
    bool has_room = counted_lines <= STRANGERS_LINES_PER_SECOND;
    pthread_mutex_unlock(&lock);
    return has_room;
}

void log_set_device(const char *selector) {
    pthread_mutex_lock(&lock);
    snprintf(device, sizeof device, "%s", selector);
    pthread_mutex_unlock(&lock);
}

void log_silence(void) {
    is_silent = true;
}
