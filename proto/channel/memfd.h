/* Memory that two processes share. Its size is sealed, so neither can make the other fault by
 * shrinking it. Any thread. */
#pragma once

#include <chipd/types.h>

chipd_status memfd_make(const char *name, uint64_t size, int *fd);
/* Refuses a descriptor that is not a memfd sealed against shrinking. */
chipd_status memfd_measure(int fd, uint64_t *size);
chipd_status memfd_map(int fd, uint64_t size, bool writable, void *address_out);
chipd_status memfd_write(int fd, uint64_t offset, const void *bytes, size_t size);
/* Makes the content immutable. */
chipd_status memfd_freeze(int fd);
