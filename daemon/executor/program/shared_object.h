/* Loading an orchestration from a callable's bytes. Loading and unloading run the client's
 * constructors and destructors, so both may block or crash. */
#pragma once

#define CHIPD_ORCH_IMPLEMENTATION
#include <chipd/chipd.h>
#include <chipd/orchestration.h>

struct shared_object {
    int (*entry)(chipd_orch *);
    uint32_t api_version; /* of the header that it was built with */
    void *handle;         /* from dlopen(); NULL if nothing is loaded */
    int fd;               /* the memfd that it was loaded from */
};

/* shared_object_load() loads the callable's binary, and finds its entry. After a failure there is
 * nothing to unload. */
chipd_status shared_object_load(struct shared_object *object, const chipd_callable_info *source);
/* shared_object_unload() unloads the object, and zeroes the struct. It does nothing to a zeroed
 * one. */
void shared_object_unload(struct shared_object *object);
