/* The worker's log. Each event is one line on stderr or, where stderr is systemd's journal, one
 * entry with fields. Any thread may call these functions. */
#pragma once

#include "core/base/base.h"

#include <chipd/types.h>

#include <syslog.h>

/* Whom an event is about. */
struct log_tenant {
    char user[CHIPD_MAX_NAME + 1], label[CHIPD_MAX_NAME + 1];
};

/* log_about() logs one event, and blocks while it is written. `tenant` may be NULL. `priority` is
 * one of syslog's, and `event` is a word for programs. A line break or control character in the
 * values cannot start a line or a field of its own. */
PRINTF_LIKE(4)
void log_about(const struct log_tenant *tenant, int priority, const char *event, const char *format,
               ...);
/* log_line() is log_about() for an event that concerns no tenant. */
#define log_line(...) log_about(NULL, __VA_ARGS__)

/* log_has_room() is asked before logging an event that strangers can cause. It counts the event,
 * and returns false for those past the first few of a second. */
bool log_has_room(void);
/* log_set_device() names the device in all later entries of systemd's journal. */
void log_set_device(const char *selector);
/* log_silence() turns the log off, for a private worker, whose stderr is its client's. It is called
 * before other threads log. */
void log_silence(void);
