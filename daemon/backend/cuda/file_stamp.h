/* Noticing that a compiler's files have changed, without reading them. */
#pragma once

#include "core/base/text.h"

/* text_add_file_stamp() adds a space and a digest of the names, sizes and modification times of a
 * file, or of all the files under a folder. It follows symbolic links. */
void text_add_file_stamp(struct text *text, const char *path);
