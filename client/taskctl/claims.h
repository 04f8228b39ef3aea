/* The files that a command reads and writes. Each is claimed as soon as its name is known, in any
 * order, and the command ends before it has written anything if an output would replace another of
 * its files. Files are compared by what they are, so a link or another spelling changes nothing.
 *
 * Only tensors may replace tensors, as in --inout x=x.npy --save x=x.npy. */
#pragma once

#include "extensions.h"

/* claim_input() notes a file that the command reads. */
void claim_input(const char *path, enum content content);
/* claim_header() notes a header of a kernel. A callable keeps only the name that an #include gave,
 * so every existing file of that name counts as the header. */
void claim_header(const char *name);
/* claim_output() notes a file that the command will write. It also refuses an extension that
 * promises other content. `label` names the output in messages, as "--trace" does. */
void claim_output(const char *label, const char *path, enum content content);
