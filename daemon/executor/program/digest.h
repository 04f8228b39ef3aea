/* The built-in kernel that tells whether memory on the device has changed. See
 * kernels/builtin/digest.cl.
 */
#pragma once

#include "daemon/executor/device/context.h"
#include "daemon/executor/device/encoder.h"
#include "daemon/executor/program/kernel_cache.h"

/* digest_compile() builds the kernel for the executor's backend. It blocks. */
chipd_status digest_compile(struct kernel_cache *cache, struct kernel **out);

/* One tensor's digest. The thread that has the encoder's queue makes the calls below. */
struct digest {
    const struct kernel *kernel;   /* from digest_compile() */
    struct device_argument tensor; /* it starts at a multiple of 8 bytes */
    struct device_argument flags;  /* bytes that start as zeros */
    struct block *sums;            /* from the device's pool; NULL before digest_take() */
};

/* digest_take() queues the command that notes what the tensor holds. The caller gives `sums` back
 * to the pool, after a failure too. */
chipd_status digest_take(struct digest *digest, const struct encoder *encoder);
/* digest_compare() queues the command that sets the flag at `slot` if the tensor holds something
 * else by then. `done` is as for any command. */
chipd_status digest_compare(const struct digest *digest, const struct encoder *encoder, size_t slot,
                            struct fence **done);
