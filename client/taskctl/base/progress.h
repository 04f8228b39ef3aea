/* A progress bar on stderr. It appears only on a terminal, and only for much data. */
#pragma once

#include <stdint.h>

/* progress_show() draws the bar for `done` of `total` bytes. It erases the bar when all is done. */
void progress_show(const char *what, uint64_t done, uint64_t total);
/* progress_hide() erases the bar, so that something else can be printed. */
void progress_hide(void);
