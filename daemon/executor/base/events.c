#include "daemon/executor/base/events.h"

#include "daemon/shared/journal.h"
#include "proto/codec.h"
#include "proto/packet.h"

static void deliver(const Chipd__Event *report, int fd) {
    /* Someone would wait for ever for a report that is lost. A death does get noticed. */
    if (packet_send(EXECUTOR_CONTROL_FD, &report->base, &(struct packet_fds){fd >= 0, {fd}}))
        _exit(EXIT_FAILURE);
}

void report_send(Chipd__Event *report, chipd_status status) {
    Chipd__Error error = codec_error(status);
    report->error = status ? &error : NULL;
    deliver(report, -1);
    report->error = NULL;
}

void report_outcome(uint64_t ticket, chipd_status status) {
    Chipd__Event report = CHIPD__EVENT__INIT;
    report.command_id = ticket;
    if (ticket)
        report_send(&report, status);
}

void report_news(Chipd__Event__Kind news) {
    Chipd__Event report = CHIPD__EVENT__INIT;
    report.kind = news;
    deliver(&report, -1);
}

void report_change(Chipd__Change change, int fd) {
    Chipd__Event report = CHIPD__EVENT__INIT;
    report.change = &change;
    deliver(&report, fd);
}

void report_fault_and_exit(chipd_status status) {
    Chipd__Event report = CHIPD__EVENT__INIT;
    report.kind = CHIPD__EVENT__KIND__FAULTED;
    report_send(&report, status);
    _exit(EXIT_FAILURE);
}
