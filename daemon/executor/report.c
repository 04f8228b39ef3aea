#include "daemon/executor/report.h"

#include "daemon/journal.h"
#include "proto/codec.h"
#include "proto/packet.h"

void report_send(Chipd__Report *report, chipd_status status) {
    Chipd__Error error = codec_error(status);
    report->error = status ? &error : NULL;
    /* Someone would wait for ever for a report that is lost. A death does get noticed. */
    if (packet_send(EXECUTOR_CONTROL_FD, &report->base, NULL))
        _exit(EXIT_FAILURE);
    report->error = NULL;
}

void report_outcome(uint64_t ticket, chipd_status status) {
    Chipd__Report report = CHIPD__REPORT__INIT;
    report.ticket = ticket;
    if (ticket)
        report_send(&report, status);
}
