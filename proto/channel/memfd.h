/* Memory that two processes share. Its size is sealed, so neither can make the other fault by
 * shrinking it. Any thread. */
#pragma once

#include <chipd/types.h>

/* memfd_make() makes zeroed memory whose size is sealed. The caller closes `*fd`. `name` shows in
 * /proc. */
chipd_status memfd_make(const char *name, uint64_t size, int *fd);
/* memfd_measure() gives the size of a descriptor from another process. It refuses one that is not a
 * memfd sealed against shrinking. */
chipd_status memfd_measure(int fd, uint64_t *size);
/* memfd_map() maps the first `size` bytes, and the caller unmaps them. `address_out` is the address
 * of a pointer of any type. */
chipd_status memfd_map(int fd, uint64_t size, bool writable, void *address_out);
/* memfd_write() writes all the bytes at an offset, without mapping the memory. */
chipd_status memfd_write(int fd, uint64_t offset, const void *bytes, size_t size);
/* memfd_freeze() makes the content immutable. It fails while a writable mapping exists. */
chipd_status memfd_freeze(int fd);
