/* Temporary files in a private folder. They are removed when the command ends. */
#pragma once

/* scratch_path() returns the path for a file of this name, and does not make the file. */
const char *scratch_path(const char *name);
/* scratch_text() writes a file with this text, and returns its path. */
const char *scratch_text(const char *name, const char *text);
