/* What the worker tells the kernels of copy.cl. The host's compiler and the device's both read this
 * file, so it uses only types that they lay out alike. */
#ifndef CHIPD_COPY_JOB_H
#define CHIPD_COPY_JOB_H

/* A copy is cut into tiles of 2^COPY_TILE_BITS elements. A work-group takes one tile at a time. */
#define COPY_TILE_BITS 10
/* With this many axes beyond rows and columns, a job and two pointers are the 1 KiB of arguments
 * that every device takes. Each axis at least doubles the destination, so only a tensor of
 * terabytes could have more. */
#define COPY_OUTER_AXES 38

/* The kinds of number. */
enum {
    COPY_BOOL,
    COPY_SIGNED,
    COPY_UNSIGNED,
    COPY_FLOAT
};

/* The elements of the source or of the destination. A complex element has two parts, and the other
 * fields describe one part. */
struct copy_side {
    unsigned char parts, kind, bytes, exponent_bits, fraction_bits;
    unsigned char swapped; /* its bytes are in the opposite order to the device's */
    unsigned char aligned; /* every part's address is a multiple of its size */
    unsigned char unused;
};

/* One axis: its size in elements, and its stride in bytes on each side. */
struct copy_step {
    long size, to, from;
};

struct copy_job {
    long to_offset, from_offset; /* of the first element, in bytes */
    long tiles;                  /* how many there are in all */
    struct copy_side to, from;
    unsigned char casts;                 /* the two sides' types differ */
    unsigned char row_bits, column_bits; /* a tile has 2^row_bits by 2^column_bits elements */
    unsigned char outer_count, unused[4];
    struct copy_step rows, columns; /* the destination is fastest along the columns */
    struct copy_step outer[COPY_OUTER_AXES];
};

#endif
