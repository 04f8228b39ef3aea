/* Reading a recording. It may come from anyone, so all of it is checked, and a fault ends the
 * command. */
#pragma once

#include "client/taskctl/base/files.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/variant.h"

#include <chipd/chipd.h>

struct recording;

/* recording_open() returns a recording that lasts as long as the command, or NULL if the content is
 * something else. */
const struct recording *recording_open(const char *path, struct bytes content);
/* recording_variant() returns the recorded callable and launch, not yet prepared. */
struct variant recording_variant(const struct recording *recording);
/* recording_submission() returns the recorded settings and bindings, with those of the command line
 * on top. */
struct submission recording_submission(const struct recording *recording,
                                       const struct command *command);
/* recording_device() returns the device and the driver on which the run was recorded. */
const char *recording_device(const struct recording *recording);
/* recording_has_results() says whether the recorded run succeeded. */
bool recording_has_results(const struct recording *recording);
/* recording_compare() reports whether each result of a replay is as it was recorded. */
void recording_compare(const struct recording *recording, const struct submission *submission);
/* recording_describe() reports what the run was given, and returns its callable. */
const chipd_callable *recording_describe(const struct recording *recording);
