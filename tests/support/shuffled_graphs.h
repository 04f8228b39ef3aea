/* The command buffers of chipd-shuffled's device. A command's only value is a hash of all that it
 * says, and the command itself is kept under that hash for good. */
#pragma once

#include "tests/support/shuffled_commands.h"

/* shuffled_record() is the device's record(). Any thread may call it. */
chipd_status shuffled_record(struct device *device, const struct device_command *typed,
                             struct command_buffer *buffer);
/* shuffled_graph_names() says whether one of the buffer's commands uses the memory. */
bool shuffled_graph_names(const struct command_buffer *buffer, const struct device_memory *memory);
/* shuffled_graph_run() runs the buffer's commands in an awkward order that their edges allow:
 * mostly the last one that can run. */
void shuffled_graph_run(struct runner *runner, const struct command_buffer *buffer);
