#include "daemon/executor/base/events.h"

#include "daemon/shared/journal.h"
#include "proto/channel/packet.h"
#include "proto/codec.h"

static void deliver(const Chipd__Event *event, int fd) {
    struct packet_fds fds = {.count = fd >= 0 ? 1 : 0, .fd = {fd}};
    /* Someone would wait for ever for an event that is lost, whereas a death gets noticed. */
    if (packet_send(EXECUTOR_CONTROL_FD, &event->base, &fds))
        _exit(EXIT_FAILURE);
}

void event_send(Chipd__Event *event, chipd_status status) {
    Chipd__Error error = codec_error(status);
    event->error = status ? &error : NULL;
    deliver(event, -1);
    event->error = NULL;
}

void event_answer(uint64_t command_id, chipd_status status) {
    if (!command_id)
        return;
    Chipd__Event event = CHIPD__EVENT__INIT;
    event.command_id = command_id;
    event_send(&event, status);
}

void event_announce(Chipd__Event__Kind kind) {
    Chipd__Event event = CHIPD__EVENT__INIT;
    event.kind = kind;
    deliver(&event, -1);
}

void event_send_change(Chipd__Change change, int fd) {
    Chipd__Event event = CHIPD__EVENT__INIT;
    event.change = &change;
    deliver(&event, fd);
}

void event_send_broken_channel(uint64_t channel, chipd_status status) {
    Chipd__Event event = CHIPD__EVENT__INIT;
    event.broken_channel = channel;
    event_send(&event, status);
}

void event_fault_and_exit(chipd_status status) {
    Chipd__Event event = CHIPD__EVENT__INIT;
    event.kind = CHIPD__EVENT__KIND__FAULTED;
    event_send(&event, status);
    _exit(EXIT_FAILURE);
}
