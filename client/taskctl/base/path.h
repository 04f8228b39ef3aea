/* The parts of a path, and the file that it leads to. */
#pragma once

#include <stdbool.h>

/* path_base_name() returns the part of the path after its last slash. */
const char *path_base_name(const char *path);
/* path_stem() returns the base name without its extension. */
char *path_stem(const char *path);
/* path_folder() returns the folder that the path lies in, as dirname() does. */
const char *path_folder(const char *path);
/* path_exists() says whether a file is there. If not, errno says why. */
bool path_exists(const char *path);
/* path_follow_links() returns the file that writing to the path changes. It need not exist yet. */
const char *path_follow_links(const char *path);
/* path_is_stdout() says whether the path is a name for the command's own standard output. */
bool path_is_stdout(const char *path);
