/* Settings in the config file. It has "key = value" lines, first for all instances, and then for
 * each instance under its [NAME]. */
#pragma once

#include "daemon/settings/assignment.h"

/* config_file_read() adds the settings of all sections of a file to `out`, which starts empty. It
 * checks the keys, but not the values. An error names the file and the line. */
chipd_status config_file_read(const char *path, struct arena *arena, struct assignments *out);
