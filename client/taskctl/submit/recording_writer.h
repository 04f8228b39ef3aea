/* Writing the recording of --record. */
#pragma once

#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/variant.h"

/* recording_begin() writes the callable and the arguments of a prepared variant. It comes before
 * the run, so that there is a file whatever the run does. */
void recording_begin(const struct submission *submission, const struct variant *variant,
                     const char *path);
/* recording_add_results() writes the file again, with the results of the run. */
void recording_add_results(const struct submission *submission, const char *path);
