/* Command buffers on CUDA: recording commands, and making, patching and launching CUDA graphs. */
#pragma once

#include "daemon/backend/backend.h"

/* cuda_record() is the backend's record(). */
chipd_status cuda_record(struct device *base, const struct device_command *command,
                         struct command_buffer *buffer);
/* cuda_play() is the backend's play(). */
chipd_status cuda_play(struct device_queue *base, const struct command_buffer *buffer);
/* cuda_graph_create() is the backend's graph_create(). */
chipd_status cuda_graph_create(struct device *base, const struct command_buffer *buffer,
                               struct device_graph **out);
/* cuda_graph_patch() is the backend's graph_patch(). */
chipd_status cuda_graph_patch(struct device *base, struct device_graph *graph,
                              const struct command_buffer *buffer, uint32_t index);
/* cuda_graph_launch() is the backend's graph_launch(). */
chipd_status cuda_graph_launch(struct device_queue *base, struct device_graph *graph);
/* cuda_graph_destroy() is the backend's graph_destroy(). */
void cuda_graph_destroy(struct device *base, struct device_graph *graph);
