/* Keeping a command from overwriting its own files.
 *
 * Each file is noted as soon as its name is known, in any order. If an output would replace another
 * of the files, the command fails before it has written anything. Files are compared by identity,
 * so a link or another spelling changes nothing.
 *
 * Only tensors may replace tensors, as in --inout x=x.npy --save x=x.npy. */
#pragma once

#include "client/taskctl/base/file_type.h"

/* overwrite_note_input() notes a file that the command reads. */
void overwrite_note_input(const char *path, enum content content);
/* overwrite_note_header() notes a header of a kernel. A callable keeps only the name that an
 * #include gave, so every existing file of that name counts as the header. */
void overwrite_note_header(const char *name);
/* overwrite_check_output() notes a file that the command will write. It also refuses an extension
 * that stands for other content. `label` names the output in messages, as "--trace" does. */
void overwrite_check_output(const char *label, const char *path, enum content content);
