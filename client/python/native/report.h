/* Describing what a run leaves besides its outputs: what it printed, its times and its profile. */
#pragma once

#include "client/python/native/base.h"

/* report_describe() returns the report as a tuple, or None if it is NULL or has nothing to say. It
 * fetches the run's profile from the worker, and other threads run meanwhile. If that fails, the
 * tuple holds the exception in the profile's place. */
PyObject *report_describe(const chipd_run_report *report, chipd_worker *worker);
