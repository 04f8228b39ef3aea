#include "client/lib/base/wait.h"

#include "core/base/clock.h"

#include <chipd/chipd.h>

#define LOOK_EVERY_NS (50 * NS_PER_MS)

static _Thread_local struct watch {
    bool (*is_interrupted)(void *data);
    void *data;
} watch;

void chipd_watch_interrupts(bool (*is_interrupted)(void *data), void *data) {
    watch = (struct watch){is_interrupted, data};
}

uint64_t interrupt_next_look(void) {
    return watch.is_interrupted ? clock_now() + LOOK_EVERY_NS : NEVER;
}

bool interrupt_has_come(void) {
    /* It may call the library itself. */
    struct watch own = watch;
    watch.is_interrupted = NULL;
    bool has_come = own.is_interrupted && own.is_interrupted(own.data);
    watch = own;
    return has_come;
}
