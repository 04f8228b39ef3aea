/* A bar on stderr for work on many bytes, if that is a terminal. */
#pragma once

#include <stdint.h>

/* It goes away when all is done. */
void progress_show(const char *what, uint64_t done, uint64_t total);
/* Before anything else is printed. */
void progress_hide(void);
