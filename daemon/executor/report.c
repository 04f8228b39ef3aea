#include "daemon/executor/report.h"

#include "daemon/journal.h"
#include "proto/codec.h"
#include "proto/packet.h"

static void deliver(const Chipd__Report *report, int fd) {
    /* Someone would wait for ever for a report that is lost. A death does get noticed. */
    if (packet_send(EXECUTOR_CONTROL_FD, &report->base, &(struct packet_fds){fd >= 0, {fd}}))
        _exit(EXIT_FAILURE);
}

void report_send(Chipd__Report *report, chipd_status status) {
    Chipd__Error error = codec_error(status);
    report->error = status ? &error : NULL;
    deliver(report, -1);
    report->error = NULL;
}

void report_outcome(uint64_t ticket, chipd_status status) {
    Chipd__Report report = CHIPD__REPORT__INIT;
    report.ticket = ticket;
    if (ticket)
        report_send(&report, status);
}

void report_news(Chipd__Report__News news) {
    Chipd__Report report = CHIPD__REPORT__INIT;
    report.news = news;
    deliver(&report, -1);
}

void report_change(Chipd__Change change, int fd) {
    Chipd__Report report = CHIPD__REPORT__INIT;
    report.change = &change;
    deliver(&report, fd);
}

void report_fault_and_exit(chipd_status status) {
    Chipd__Report report = CHIPD__REPORT__INIT;
    report.news = CHIPD__REPORT__NEWS__FAULTED;
    report_send(&report, status);
    _exit(EXIT_FAILURE);
}
