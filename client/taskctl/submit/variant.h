/* A variant: one callable with one launch shape. A plain submit has one, and a sweep has one for
 * each of its points. */
#pragma once

#include <chipd/chipd.h>

/* The median and the range of several timings, in milliseconds. */
struct spread {
    double median, least, most;
};

struct variant {
    const chipd_callable *callable;
    chipd_launch launch;
    bool is_quiet; /* What its kernels print is not shown. */

    /* variant_prepare() sets these. */
    const chipd_signature *signature;
    chipd_args *args;
    double register_ms;

    double run_ms;                        /* variant_run() sets this. */
    struct spread device, staging, total; /* variant_time() sets these. */
    chipd_run_report report; /* That of the latest run. Its printed text is no longer valid. */
};

/* variant_is_composite() says whether the callable is an orchestration rather than a kernel. */
static inline bool variant_is_composite(const struct variant *variant) {
    return chipd_callable_inspect(variant->callable)->format == CHIPD_SHARED_OBJECT;
}
