/* A list of ended jobs, and its eventfd. */
#include "client/lib/base/completions.h"

#include "core/base/error.h"
#include "proto/channel/channel.h"

#include <sys/eventfd.h>

void completions_init(struct completions *completions) {
    list_init(&completions->jobs);
    completions->event_fd = -1;
}

void completions_release(struct completions *completions) {
    close_fd(&completions->event_fd);
}

void completions_add(struct completions *completions, struct list *link) {
    assert(list_empty(link));
    if (list_empty(&completions->jobs) && completions->event_fd >= 0)
        bell_ring(completions->event_fd);
    list_append(&completions->jobs, link);
}

void completions_remove(struct completions *completions, struct list *link) {
    if (list_empty(link))
        return;
    list_remove(link);
    if (list_empty(&completions->jobs) && completions->event_fd >= 0)
        bell_clear(completions->event_fd);
}

chipd_status completions_event_fd(struct completions *completions, int *fd) {
    if (completions->event_fd < 0) {
        unsigned count = list_empty(&completions->jobs) ? 0 : 1;
        completions->event_fd = eventfd(count, EFD_CLOEXEC | EFD_NONBLOCK);
    }
    *fd = completions->event_fd;
    return *fd < 0 ? FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make a descriptor") : CHIPD_OK;
}
