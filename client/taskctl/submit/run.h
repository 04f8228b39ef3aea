/* Running and timing a variant. Every function that uses the worker blocks, and fails if the worker
 * refuses or a run fails. */
#pragma once

#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/variant.h"

#include <json-c/json_object.h>
#include <stddef.h>

/* variant_prepare() registers the callable, and makes its arguments from the bindings. */
void variant_prepare(struct submission *submission, struct variant *variant);
/* variant_run() runs a prepared variant once. With --check, it runs between guard zones. */
void variant_run(struct submission *submission, struct variant *variant);
/* variant_time() times so many more runs of a prepared variant, after one that warms up. */
void variant_time(struct submission *submission, struct variant *variant, size_t repeats);
/* variant_put_timings() adds what variant_time() has measured to a JSON object. */
void variant_put_timings(json_object *json, const struct variant *variant);

/* submission_run() makes the run whose results count, and reports it. It then does what --repeat
 * and the options for profiles ask. The variant must be prepared. */
void submission_run(struct submission *submission, struct variant *variant);
