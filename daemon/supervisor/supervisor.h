/* The supervisor: the process that clients connect to. It holds all that must outlive an executor,
 * and loads no driver. docs/internals/supervisor.md describes its parts. Everything under this
 * folder runs on one libuv loop and does not block it, unless its comment says otherwise. */
#pragma once

#include "daemon/settings/settings.h"

/* supervisor_run() serves until a signal stops the worker. If the worker cannot start, it logs why
 * and returns the error. It borrows the settings, and may be called once in a process. */
chipd_status supervisor_run(const struct settings *settings);
