/* Loading an orchestration from a callable's bytes. Both calls run the client's code. */
#pragma once

#define CHIPD_ORCH_IMPLEMENTATION
#include <chipd/chipd.h>
#include <chipd/orchestration.h>

struct shared_object {
    int (*entry)(chipd_orch *);
    void *handle;
    int fd;
};

/* After a failure there is nothing to unload. */
chipd_status shared_object_load(struct shared_object *object, const chipd_callable_info *source);
/* Harmless on a zeroed one. */
void shared_object_unload(struct shared_object *object);
