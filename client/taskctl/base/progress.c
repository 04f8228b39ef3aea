/* The progress bar. */
#include "client/taskctl/base/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

/* Less data is done before anyone could read the bar. */
#define MIN_SHOWN_BYTES (UINT64_C(64) << 20)
#define BAR "##############################"
#define BAR_WIDTH ((int)sizeof BAR - 1)

static bool is_visible;

void progress_show(const char *what, uint64_t done, uint64_t total) {
    if (total < MIN_SHOWN_BYTES || done == total || !isatty(STDERR_FILENO)) {
        progress_hide();
        return;
    }
    double share = (double)done / (double)total;
    fprintf(stderr, "\r%s [%-*.*s] %3d%% of %.0f MiB\033[K", what, BAR_WIDTH,
            (int)(share * BAR_WIDTH), BAR, (int)(100 * share), (double)total / (1 << 20));
    is_visible = true;
}

void progress_hide(void) {
    if (is_visible)
        fputs("\r\033[K", stderr);
    is_visible = false;
}
