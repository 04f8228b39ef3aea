/* What the worker tells the kernels of copy.cl. Both compilers read this. */
#ifndef CHIPD_COPY_JOB_H
#define CHIPD_COPY_JOB_H

#define COPY_TILE_BITS 10
/* With these, a job and two pointers are the 1 KiB that every device takes. Each axis at least
 * doubles the destination, so only a tensor of terabytes could have more. */
#define COPY_OUTER_AXES 38

enum {
    COPY_BOOL,
    COPY_SIGNED,
    COPY_UNSIGNED,
    COPY_FLOAT
};

/* The elements of one side. A complex one has two parts, and the rest describes a part. */
struct copy_side {
    unsigned char parts, kind, bytes, exponent_bits, fraction_bits;
    unsigned char swapped, aligned, unused;
};

struct copy_step {
    long size, to, from;
};

struct copy_job {
    long to_offset, from_offset;
    long tiles;
    struct copy_side to, from;
    unsigned char casts;
    unsigned char row_bits, column_bits; /* of a tile */
    unsigned char outer_count, unused[4];
    struct copy_step rows, columns; /* the destination is fastest along the columns */
    struct copy_step outer[COPY_OUTER_AXES];
};

#endif
