/* What the client API and the orchestration API have in common: status codes, element types, tags
 * and limits. */
#ifndef CHIPD_TYPES_H
#define CHIPD_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The release that these headers belong to. */
#define CHIPD_VERSION "0.1.0"

/* What is over one of these limits is refused, unless its comment says otherwise. */
#define CHIPD_MAX_RANK 32       /* axes of a tensor */
#define CHIPD_MAX_TENSORS 256   /* in one run or task */
#define CHIPD_MAX_SCALARS 256   /* in one run or task, sizes of local memory included */
#define CHIPD_MAX_CHILDREN 1024 /* kernels in one composite */
#define CHIPD_MAX_QUEUES 32     /* queues of the device that one run spreads over */
#define CHIPD_MAX_NAME 255      /* bytes of any name */
#define CHIPD_MAX_CALLABLE_BYTES ((size_t)256 << 20) /* of a serialized callable */
#define CHIPD_MAX_RECORD_BYTES ((size_t)1 << 20)     /* of one record */
#define CHIPD_MAX_RECORD_FIELDS 1024                 /* those of nested records included */
#define CHIPD_MAX_RECORD_DEPTH 8                     /* levels of nested records */
#define CHIPD_MAX_PRINTED_BYTES ((size_t)64 << 10)   /* by one run; the rest is dropped */

/* A callable is known by its SHA-256 hash, which has this size. */
#define CHIPD_HASH_BYTES 32

/* The numbers of the enumerations below are those of the wire and of callable files. */

/* A status says how a call has ended. After an error, a message says more. */
typedef enum chipd_status {
    CHIPD_OK = 0,                   /* the call has succeeded */
    CHIPD_PENDING = 1,              /* not an error: the job has not ended yet */
    CHIPD_ERR_ARGUMENT = 2,         /* a wrong argument, option or launch shape */
    CHIPD_ERR_CALLABLE = 3,         /* a corrupt, truncated or inconsistent callable */
    CHIPD_ERR_NOT_FOUND = 4,        /* no such callable, buffer, resident tensor or field */
    CHIPD_ERR_LIMIT = 5,            /* over a stated limit */
    CHIPD_ERR_UNSUPPORTED = 6,      /* valid, but not on this device or in this version */
    CHIPD_ERR_FILE = 7,             /* a file could not be read or written */
    CHIPD_ERR_BUILD = 8,            /* a kernel did not compile, or an orchestration did not load */
    CHIPD_ERR_RUN = 9,              /* the device or the orchestration failed the run */
    CHIPD_ERR_EXECUTOR_DIED = 10,   /* the process that held the device died under the run */
    CHIPD_ERR_DATA_LOST = 11,       /* a device buffer's content is gone or incomplete */
    CHIPD_ERR_DELIVERY = 12,        /* the run succeeded, but its outputs arrived only in part */
    CHIPD_ERR_OUTCOME_UNKNOWN = 13, /* the worker went away after the run was sent */
    CHIPD_ERR_UNREACHABLE = 14,     /* no worker, and the request did not run */
    CHIPD_ERR_BUSY = 15,            /* too many requests, connections or executors */
    CHIPD_ERR_PROTOCOL = 16,        /* a malformed message, or no common version */
    CHIPD_ERR_NO_MEMORY = 17,       /* host or device memory, or descriptors, ran out */
    CHIPD_ERR_NO_DEVICE = 18,       /* no device matches, or it cannot be opened */
    CHIPD_ERR_CANCELLED = 19,       /* somebody cancelled the run, or interrupted the call */
    CHIPD_ERR_DEADLINE = 20,        /* the run or the compilation took longer than its timeout */
    CHIPD_ERR_DENIED = 21,          /* this user or certificate may not do that */
} chipd_status;

/* A dtype is the type of a tensor's elements, or of a scalar. The number in a name counts bits. I
 * is a signed integer, U an unsigned one, F a float, and C a complex number. */
typedef enum chipd_dtype {
    CHIPD_NO_DTYPE = 0, /* in a signature: the type is not checked */
    CHIPD_BOOL = 1,     /* one byte */
    CHIPD_I8 = 2,
    CHIPD_U8 = 3,
    CHIPD_I16 = 4,
    CHIPD_U16 = 5,
    CHIPD_I32 = 6,
    CHIPD_U32 = 7,
    CHIPD_I64 = 8,
    CHIPD_U64 = 9,
    CHIPD_F16 = 10,  /* IEEE half precision */
    CHIPD_BF16 = 11, /* bfloat16: the upper half of an f32 */
    CHIPD_F32 = 12,
    CHIPD_F64 = 13,
    CHIPD_C64 = 14,    /* two f32, the real part first */
    CHIPD_C128 = 15,   /* two f64, the real part first */
    CHIPD_F8E4M3 = 16, /* no infinities; the largest value is 448 */
    CHIPD_F8E5M2 = 17, /* the upper half of an f16 */
    CHIPD_RECORD = 18, /* a struct, which a chipd_record beside it describes */
} chipd_dtype;

/* A direction says how a parameter is used. On an argument, it is called the tag. */
typedef enum chipd_direction {
    CHIPD_SCALAR = 1,  /* a number, a vector or a struct, passed by value */
    CHIPD_IN = 2,      /* goes to the device, and is never changed */
    CHIPD_OUT = 3,     /* starts as zeros on the device and comes back */
    CHIPD_INOUT = 4,   /* goes both ways */
    CHIPD_LOCAL = 5,   /* a size of work-group memory */
    CHIPD_ANY_TAG = 6, /* parameters only: a pointer without const takes in, out or inout */
} chipd_direction;

/* With this flag, an output or an intermediate does not start as zeros. What the kernel does not
 * write is then undefined. */
#define CHIPD_NO_ZERO 1U

/* A sampler is passed as an integer. It has one of these five ways to treat coordinates that lie
 * outside the image. The two that repeat need CHIPD_SAMPLER_NORMALIZED. */
#define CHIPD_SAMPLER_UNCHECKED 0U       /* the kernel promises to stay inside */
#define CHIPD_SAMPLER_CLAMP_TO_EDGE 2U   /* read the nearest pixel of the edge */
#define CHIPD_SAMPLER_CLAMP 4U           /* read a border of zeros */
#define CHIPD_SAMPLER_REPEAT 6U          /* tile the image */
#define CHIPD_SAMPLER_MIRRORED_REPEAT 8U /* tile it, with every other tile mirrored */
/* A sampler may also have either or both of these flags. */
#define CHIPD_SAMPLER_NORMALIZED 1U /* coordinates run from 0 to 1 */
#define CHIPD_SAMPLER_LINEAR 32U    /* interpolate, instead of taking the nearest pixel */

/* A span's kind says what a stretch of time in a profile was spent on. */
typedef enum chipd_span_kind {
    CHIPD_SPAN_KERNEL = 1,   /* a kernel's launch */
    CHIPD_SPAN_COPY = 2,     /* a task that copies, fills, reads or writes */
    CHIPD_SPAN_VIEW = 3,     /* gathering a task's views for its kernel, or scattering them back */
    CHIPD_SPAN_TRANSFER = 4, /* staging the run's arguments, from level 2 */
    CHIPD_SPAN_PHASE = 5,    /* of the orchestration's thread, at level 3 */
} chipd_span_kind;

/* A launch says how many work-items a kernel gets, and how they are grouped. Zero means the default
 * throughout. */
typedef struct chipd_launch {
    uint32_t rank;      /* axes of the grid; if 0, as many as `grid` has sizes that are not 0 */
    uint32_t block_dim; /* work-groups, for a launch that names no grid */
    uint64_t grid[3];   /* work-items; with `rank` set, a size of 0 launches nothing */
    uint64_t block[3];  /* work-items in a group; must divide the grid */
    uint64_t offset[3]; /* added to every global id */
} chipd_launch;

/* CHIPD_GRID() sets a launch's grid and rank, as in {CHIPD_GRID(w, h)}. Since it sets the rank, a
 * size of 0 launches nothing instead of meaning the default. */
#define CHIPD_GRID(...) \
    .rank = sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), .grid = {__VA_ARGS__}

#endif
