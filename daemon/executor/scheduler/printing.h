/* Catching what a run prints. Drivers print to descriptor 1, and do not say for whom. So runs that
 * may print go one at a time, and the descriptor is a pipe meanwhile. */
#pragma once

#include "core/base/arena.h"

#include <chipd/types.h>

#include <stdarg.h>

/* What one run has printed and logged. It has one byte over the limit if some was dropped. */
struct printed_text {
    char *bytes; /* in the run's arena; NULL until there are any */
    size_t size;
};

/* A zeroed one says that no run is printing. */
struct printing {
    const struct printed_text *owner; /* the text of the run whose turn it is */
    bool is_caught;                   /* otherwise what it prints goes to the worker's log */
    int pipe, usual_stdout;
};

/* printing_begin() returns CHIPD_PENDING while it is another run's turn. The event loop calls it.
 */
chipd_status printing_begin(struct printing *printing, const struct printed_text *text,
                            bool catches);
/* printing_end() ends the run's turn, if it has the turn, and adds what was caught to its text. The
 * event loop calls it once the run's commands have run. */
void printing_end(struct printing *printing, struct printed_text *text, struct arena *arena);

/* printed_text_add_line() adds a line that an orchestration logs. The run's thread calls it. */
__attribute__((format(printf, 3, 0))) void printed_text_add_line(struct printed_text *text,
                                                                 struct arena *arena,
                                                                 const char *format,
                                                                 va_list values);
/* printed_text_to_log() writes the text to the worker's log, for a client that does not want it. */
void printed_text_to_log(const struct printed_text *text);
