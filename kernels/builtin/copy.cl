/* Copy-and-cast on a device. It comes after copy_job.h, and for CUDA after opencl_dialect.cuh.
 *
 * Casts use integers only, so they give the host's bits whatever the device does about halves,
 * doubles and subnormals. Types are data, so that one compilation serves every pair. */

#define TILE (1 << COPY_TILE_BITS)
#ifndef PAIR
#define PAIR(x, y) (ulong2)(x, y)
#endif

/* ---- One part of an element ---- */

/* Returns a word with its lowest `count` bits set. */
ulong low_bits(int count) {
    return count < 64 ? (1UL << count) - 1 : ~0UL;
}

int bias_of(struct copy_side type) {
    return (1 << (type.exponent_bits - 1)) - 1;
}

/* Returns the lowest magnitude that is not finite. With four bits of exponent, that is the highest
 * magnitude of all. */
ulong first_special(struct copy_side type) {
    return type.exponent_bits == 4 ? 0x7f : low_bits(type.exponent_bits) << type.fraction_bits;
}

/* Returns the magnitude nearest to significand * 2^exponent, with ties to even. */
ulong round_to_float(struct copy_side to, ulong significand, int exponent) {
    if (!significand)
        return 0;
    int lowest = 1 - bias_of(to);
    int leading = max(63 - (int)clz(significand) + exponent, lowest);
    int dropped = leading - to.fraction_bits - exponent;
    ulong kept = 0;
    if (dropped <= 0) {
        kept = significand << -dropped;
    } else if (dropped <= 64) {
        kept = dropped < 64 ? significand >> dropped : 0;
        ulong rest = significand << (64 - dropped);
        bool rounds_up = rest > 1UL << 63 || (rest == 1UL << 63 && (kept & 1));
        kept += rounds_up ? 1 : 0;
    }
    /* The leading one, and any carry from rounding, lands in the exponent field. */
    return min(((ulong)(leading - lowest) << to.fraction_bits) + kept, first_special(to));
}

/* Returns significand * 2^exponent as an integer, rounded toward zero and clamped to the type's
 * range. */
ulong saturate(struct copy_side to, bool negative, ulong significand, int exponent) {
    ulong whole;
    if (exponent <= -64)
        whole = 0;
    else if (exponent < 0)
        whole = significand >> -exponent;
    else if (exponent > (int)clz(significand))
        whole = ~0UL;
    else
        whole = significand << exponent;
    if (to.kind == COPY_UNSIGNED)
        return negative ? 0 : min(whole, low_bits(8 * to.bytes));
    ulong highest = low_bits(8 * to.bytes - 1);
    return negative ? -min(whole, highest + 1) : min(whole, highest);
}

/* Converts a NaN as the host does. A small float gets the plain quiet NaN. A large one keeps the
 * payload, and is made quiet unless it only widens a small one to f32. */
ulong convert_nan(struct copy_side to, struct copy_side from, ulong fraction) {
    ulong quiet = 1UL << (to.fraction_bits - 1);
    if (to.bytes < 4)
        return first_special(to) | quiet;
    ulong payload = fraction << (64 - from.fraction_bits) >> (64 - to.fraction_bits);
    return first_special(to) | payload | (from.bytes < 4 && to.bytes == 4 ? 0 : quiet);
}

ulong with_sign(struct copy_side to, bool negative, ulong magnitude) {
    return magnitude | (ulong)negative << (8 * to.bytes - 1);
}

ulong cast_float(struct copy_side to, struct copy_side from, ulong bits) {
    bool negative = bits >> (8 * from.bytes - 1);
    ulong magnitude = bits & low_bits(8 * from.bytes - 1);
    ulong fraction = magnitude & low_bits(from.fraction_bits);
    if (to.kind == COPY_BOOL)
        return magnitude != 0;
    if (magnitude >= first_special(from)) {
        if (to.kind != COPY_FLOAT)
            return fraction ? 0 : saturate(to, negative, 1, 64);
        return with_sign(to, negative,
                         fraction ? convert_nan(to, from, fraction) : first_special(to));
    }
    int field = (int)(magnitude >> from.fraction_bits);
    ulong significand = fraction | (ulong)(field != 0) << from.fraction_bits;
    int exponent = max(field, 1) - bias_of(from) - from.fraction_bits;
    return to.kind == COPY_FLOAT
               ? with_sign(to, negative, round_to_float(to, significand, exponent))
               : saturate(to, negative, significand, exponent);
}

/* Casts the bits of one part, which lie in the low bytes of a word. */
ulong cast_part(struct copy_side to, struct copy_side from, ulong bits) {
    if (from.kind == COPY_FLOAT)
        return cast_float(to, from, bits);
    bool negative = from.kind == COPY_SIGNED && bits >> (8 * from.bytes - 1);
    ulong word = bits;
    if (from.kind == COPY_BOOL)
        word = bits != 0;
    else if (negative)
        word = bits | ~low_bits(8 * from.bytes);
    if (to.kind == COPY_FLOAT)
        return with_sign(to, negative, round_to_float(to, negative ? -word : word, 0));
    return to.kind == COPY_BOOL ? word != 0 : word;
}

ulong load_part(global const uchar *at, struct copy_side type) {
    if (type.aligned && !type.swapped) {
        if (type.bytes == 4)
            return *(global const uint *)at;
        if (type.bytes == 2)
            return *(global const ushort *)at;
        if (type.bytes == 8)
            return *(global const ulong *)at;
        return *at;
    }
    ulong bits = 0;
    for (int i = 0; i < type.bytes; i++)
        bits |= (ulong)at[type.swapped ? type.bytes - 1 - i : i] << 8 * i;
    return bits;
}

void store_part(global uchar *at, struct copy_side type, ulong bits) {
    if (!type.aligned || type.swapped || type.bytes == 1)
        for (int i = 0; i < type.bytes; i++)
            at[type.swapped ? type.bytes - 1 - i : i] = (uchar)(bits >> 8 * i);
    else if (type.bytes == 4)
        *(global uint *)at = (uint)bits;
    else if (type.bytes == 2)
        *(global ushort *)at = (ushort)bits;
    else
        *(global ulong *)at = bits;
}

/* ---- Elements and tiles ---- */

ulong2 load_and_cast(global const uchar *at, struct copy_side to, struct copy_side from, bool casts) {
    ulong2 parts = PAIR(load_part(at, from), 0);
    if (from.parts == 2)
        parts.y = load_part(at + from.bytes, from);
    if (casts)
        parts.x = cast_part(to, from, parts.x);
    if (casts && from.parts == 2)
        parts.y = cast_part(to, from, parts.y);
    return parts;
}

void store(global uchar *at, struct copy_side to, ulong2 parts) {
    store_part(at, to, parts.x);
    if (to.parts == 2)
        store_part(at + to.bytes, to, parts.y);
}

struct tile {
    long to, from; /* of its first element */
    int rows, columns;
};

/* Takes the tile's place along one axis out of its number, and moves the tile there. It returns how
 * many elements the tile has along that axis. */
int enter(struct tile *tile, ulong *number, struct copy_step axis, int bits) {
    ulong count = (ulong)((axis.size - 1) >> bits) + 1, rest = *number / count;
    long first = (long)(*number - rest * count) << bits;
    *number = rest;
    tile->to += first * axis.to;
    tile->from += first * axis.from;
    return (int)min(axis.size - first, 1L << bits);
}

/* Declares `tile` as the job's tile with that index. This is a macro, and unrolled, since a GPU
 * copies a by-value struct to slow memory once it is passed on or indexed by a variable. */
#define FIND_TILE(tile, job, index)                                                     \
    struct tile tile = {job.to_offset, job.from_offset, 0, 0};                          \
    ulong number = index;                                                               \
    tile.columns = enter(&tile, &number, job.columns, job.column_bits);                 \
    tile.rows = enter(&tile, &number, job.rows, job.row_bits);                          \
    _Pragma("unroll") for (int axis = 0; axis < COPY_OUTER_AXES; axis++)                \
        if (axis < job.outer_count)                                                     \
            enter(&tile, &number, job.outer[axis], 0)

#define EACH_TILE(index, job) \
    for (long index = get_group_id(0); index < job.tiles; index += get_num_groups(0))
#define EACH_SLOT(slot) for (int slot = get_local_id(0); slot < TILE; slot += get_local_size(0))

/* Copies where both sides are fastest along the columns. */
kernel void copy_rows(global uchar *to, global const uchar *from, const struct copy_job job) {
    EACH_TILE(index, job) {
        FIND_TILE(tile, job, index);
        EACH_SLOT(slot) {
            int row = slot >> job.column_bits, column = slot - (row << job.column_bits);
            if (row < tile.rows && column < tile.columns)
                store(to + tile.to + row * job.rows.to + column * job.columns.to, job.to,
                      load_and_cast(from + tile.from + row * job.rows.from +
                                        column * job.columns.from,
                                    job.to, job.from, job.casts));
        }
    }
}

/* Copies where the source is fastest along the rows. A tile turns in local memory, with a gap after
 * every 32 elements so that neighbours in either direction lie in different banks. */
kernel void copy_transposed(global uchar *to, global const uchar *from, const struct copy_job job) {
    local ulong first[TILE + TILE / 32], second[TILE + TILE / 32];
    EACH_TILE(index, job) {
        FIND_TILE(tile, job, index);
        EACH_SLOT(slot) {
            int column = slot >> job.row_bits, row = slot - (column << job.row_bits);
            if (row < tile.rows && column < tile.columns) {
                ulong2 parts = load_and_cast(from + tile.from + row * job.rows.from +
                                                 column * job.columns.from,
                                             job.to, job.from, job.casts);
                int at = (row << job.column_bits) + column;
                first[at + at / 32] = parts.x;
                if (job.to.parts == 2)
                    second[at + at / 32] = parts.y;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_SLOT(slot) {
            int row = slot >> job.column_bits, column = slot - (row << job.column_bits);
            if (row < tile.rows && column < tile.columns)
                store(to + tile.to + row * job.rows.to + column * job.columns.to, job.to,
                      PAIR(first[slot + slot / 32], job.to.parts == 2 ? second[slot + slot / 32] : 0));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
