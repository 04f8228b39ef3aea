/* The worker's log: one line to stderr for each event, or, where stderr is systemd's journal, one
 * entry with fields. Any thread. */
#pragma once

#include "core/base/base.h"

#include <chipd/types.h>

#include <syslog.h>

/* Whom an event is about. */
struct log_tenant {
    char user[CHIPD_MAX_NAME + 1], label[CHIPD_MAX_NAME + 1];
};

/* `event` is a word for programs. A line break or control character in the values cannot start a
 * line or a field of its own. `tenant` may be NULL. */
PRINTF_LIKE(4)
void log_about(const struct log_tenant *tenant, int priority, const char *event, const char *format,
               ...);
#define log_line(...) log_about(NULL, __VA_ARGS__)

/* For events that strangers can cause: false for those past the first few of a second. */
bool log_has_room(void);
/* For all entries from now on. */
void log_set_device(const char *selector);
/* For a private worker, whose stderr is its client's. */
void log_silence(void);
