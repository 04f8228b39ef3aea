/* The measures of task graphs. Their samples are the seconds of one task. */
#pragma once

#include "bench/runner/bench.h"

/* measure_task() times a task on a device that does nothing, beside StarPU. */
void measure_task(struct bench *bench);
/* measure_flat() times a task among a million, beside one among a thousand. */
void measure_flat(struct bench *bench);
/* measure_chain() times a long chain of tiny tasks, beside the driver's own launches. */
void measure_chain(struct bench *bench);
/* measure_replay() times a short chain that is repeated, beside the driver's own launches. */
void measure_replay(struct bench *bench);
/* measure_replay_graph() times that chain beside a CUDA graph that is built by hand. */
void measure_replay_graph(struct bench *bench);
/* measure_queues() times independent tasks on several queues, beside the same on one. */
void measure_queues(struct bench *bench);
/* measure_graph_memory() returns how many MiB more a million tasks take than a thousand. */
double measure_graph_memory(struct bench *bench);
