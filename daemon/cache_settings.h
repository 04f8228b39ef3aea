/* Where compiled kernels are kept. Executors and their drivers learn that from the environment. */
#pragma once

#include <chipd/types.h>

/* The drivers' own caches go there too. */
chipd_status cache_use_folder(const char *folder);
chipd_status cache_use_size(const char *mebibytes);
/* Fills in the defaults, after the flags have been read. */
chipd_status cache_settle(void);
