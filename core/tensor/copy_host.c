/* A tile whose rows are dense and native-endian on both sides is cast where it lies. Any other
 * passes through buffers in the first-level cache: gather, swap, cast, swap, scatter. */
#include "core/tensor/copy_host.h"

#include "core/base/base.h"

#include <fenv.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define VECTOR_BYTES 16
/* A transposition prefetches the source this many rows ahead. */
#define PREFETCH_ROWS 16

/* A matrix is one side of a tile: elements in two dimensions. */
struct matrix {
    uint8_t *start;
    int64_t row, column; /* the strides, in bytes */
};

INLINE void move_elements(struct matrix to, struct matrix from, int64_t rows, int64_t columns,
                          size_t size) {
    /* The inner loop runs along the longer side. */
    if (rows > columns) {
        for (int64_t c = 0; c < columns; c++)
            for (int64_t r = 0; r < rows; r++)
                memcpy(to.start + r * to.row + c * to.column,
                       from.start + r * from.row + c * from.column, size);
        return;
    }
    for (int64_t r = 0; r < rows; r++)
        for (int64_t c = 0; c < columns; c++)
            memcpy(to.start + r * to.row + c * to.column,
                   from.start + r * from.row + c * from.column, size);
}

typedef uint8_t vector __attribute__((vector_size(VECTOR_BYTES)));

/* ZIPPED() is the index of the byte that lands at `at` when two vectors are interleaved. Their
 * elements have `size` bytes, and `half` chooses their low or their high halves. */
#define ZIPPED(at, size, half) \
    ((at) / (size) % 2 * 16 + (half)*8 + (at) / (size) / 2 * (size) + (at) % (size))
#define ZIPPED_4(at, ...)                                                              \
    ZIPPED(at, __VA_ARGS__), ZIPPED(at + 1, __VA_ARGS__), ZIPPED(at + 2, __VA_ARGS__), \
        ZIPPED(at + 3, __VA_ARGS__)
#define ZIP(a, b, ...)                                                                \
    __builtin_shufflevector(a, b, ZIPPED_4(0, __VA_ARGS__), ZIPPED_4(4, __VA_ARGS__), \
                            ZIPPED_4(8, __VA_ARGS__), ZIPPED_4(12, __VA_ARGS__))
/* ZIP_ANY() interleaves two vectors. It has a case for each size, since a shuffle's indices must be
 * constants. */
#define ZIP_ANY(a, b, size, half)       \
    ((size) == 1   ? ZIP(a, b, 1, half) \
     : (size) == 2 ? ZIP(a, b, 2, half) \
     : (size) == 4 ? ZIP(a, b, 4, half) \
                   : ZIP(a, b, 8, half))

/* transpose_square() transposes a square whose side is one vector. It interleaves the upper and the
 * lower lines once for each bit of an index. */
INLINE void transpose_square(uint8_t *to, int64_t to_stride, const uint8_t *from,
                             int64_t from_stride, size_t size) {
    const int64_t side = VECTOR_BYTES / (int64_t)size;
    vector lines[VECTOR_BYTES], zipped[VECTOR_BYTES];
    for (int64_t i = 0; i < side; i++)
        memcpy(&lines[i], from + i * from_stride, sizeof(vector));
    for (int64_t bit = 1; bit < side; bit *= 2) {
        for (int64_t i = 0; i < side / 2; i++) {
            zipped[2 * i] = ZIP_ANY(lines[i], lines[i + side / 2], size, 0);
            zipped[2 * i + 1] = ZIP_ANY(lines[i], lines[i + side / 2], size, 1);
        }
        for (int64_t i = 0; i < side; i++)
            lines[i] = zipped[i];
    }
    for (int64_t i = 0; i < side; i++)
        memcpy(to + i * to_stride, &lines[i], sizeof(vector));
}

static struct matrix matrix_at(struct matrix matrix, int64_t row, int64_t column) {
    matrix.start += row * matrix.row + column * matrix.column;
    return matrix;
}

/* move_sized() copies a matrix, by squares if the copy transposes it. It is inlined, so that `size`
 * is a constant in its loops. */
INLINE void move_sized(struct matrix to, struct matrix from, int64_t rows, int64_t columns,
                       size_t size) {
    const int64_t side = VECTOR_BYTES / (int64_t)size;
    if (side == 1 || from.row != (int64_t)size || to.column != (int64_t)size || rows < side) {
        move_elements(to, from, rows, columns, size);
        return;
    }
    int64_t whole_rows = rows / side * side, whole_columns = columns / side * side;
    for (int64_t c = 0; c < whole_columns; c += side) {
        for (int64_t ahead = c + PREFETCH_ROWS; ahead < c + PREFETCH_ROWS + side && ahead < columns;
             ahead++)
            for (int64_t at = 0; at < rows * (int64_t)size; at += 64)
                __builtin_prefetch(from.start + ahead * from.column + at, 0, 2);
        for (int64_t r = 0; r < whole_rows; r += side)
            transpose_square(matrix_at(to, r, c).start, to.row, matrix_at(from, r, c).start,
                             from.column, size);
    }
    if (whole_rows < rows)
        move_elements(matrix_at(to, whole_rows, 0), matrix_at(from, whole_rows, 0),
                      rows - whole_rows, whole_columns, size);
    if (whole_columns < columns)
        move_elements(matrix_at(to, 0, whole_columns), matrix_at(from, 0, whole_columns), rows,
                      columns - whole_columns, size);
}

static void move(struct matrix to, struct matrix from, int64_t rows, int64_t columns, size_t size) {
    switch (size) {
    case 1:
        return move_sized(to, from, rows, columns, 1);
    case 2:
        return move_sized(to, from, rows, columns, 2);
    case 4:
        return move_sized(to, from, rows, columns, 4);
    case 8:
        return move_sized(to, from, rows, columns, 8);
    default:
        return move_sized(to, from, rows, columns, 16);
    }
}

#define REVERSE_EACH(bits)                             \
    for (size_t at = 0; at < size; at += (bits) / 8) { \
        uint##bits##_t word;                           \
        memcpy(&word, bytes + at, sizeof word);        \
        word = __builtin_bswap##bits(word);            \
        memcpy(bytes + at, &word, sizeof word);        \
    }

static void swap_bytes(uint8_t *bytes, size_t size, size_t unit) {
    if (unit == 2)
        REVERSE_EACH(16)
    else if (unit == 4)
        REVERSE_EACH(32)
    else if (unit == 8)
        REVERSE_EACH(64)
}

static void cast_rows(const struct cast *cast, struct matrix to, struct matrix from, int64_t rows,
                      int64_t columns) {
    bool is_one_row = to.row == columns * to.column && from.row == columns * from.column;
    if (is_one_row) {
        cast_row(cast, to.start, from.start, (size_t)(rows * columns));
        return;
    }
    for (int64_t r = 0; r < rows; r++)
        cast_row(cast, matrix_at(to, r, 0).start, matrix_at(from, r, 0).start, (size_t)columns);
}

static void copy_tile(const struct copy_plan *plan, struct matrix to, struct matrix from,
                      int64_t rows, int64_t columns) {
    _Alignas(64) uint8_t gathered[COPY_TILE_BYTES], converted[COPY_TILE_BYTES];
    int64_t from_size = (int64_t)plan->cast.from_size, to_size = (int64_t)plan->cast.to_size;
    if (!copy_reads_rows(plan)) {
        struct matrix dense = {gathered, columns * from_size, from_size};
        move(dense, from, rows, columns, plan->cast.from_size);
        swap_bytes(gathered, (size_t)(rows * dense.row), plan->from_swap);
        from = dense;
    }
    if (copy_writes_rows(plan)) {
        cast_rows(&plan->cast, to, from, rows, columns);
        return;
    }
    struct matrix dense = {converted, columns * to_size, to_size};
    cast_rows(&plan->cast, dense, from, rows, columns);
    swap_bytes(converted, (size_t)(rows * dense.row), plan->to_swap);
    move(to, dense, rows, columns, plan->cast.to_size);
}

/* walk_tiles() finds each tile from its number, in which the last axis counts fastest, and copies
 * it. */
static void walk_tiles(const struct copy_plan *plan, uint64_t first, uint64_t count) {
    for (uint64_t tile = first; tile < first + count; tile++) {
        const struct copy_axis *rows = &plan->axes[plan->rank - 2], *columns = rows + 1;
        struct matrix to = {plan->to, rows->to, columns->to};
        struct matrix from = {(uint8_t *)plan->from, rows->from, columns->from};
        int64_t sizes[MAX_VIEW_RANK] = {0};
        uint64_t rest = tile;
        for (uint32_t i = plan->rank; i--;) {
            const struct copy_axis *axis = &plan->axes[i];
            int64_t step = 1;
            if (axis == columns)
                step = plan->tile_columns;
            else if (axis == rows)
                step = plan->tile_rows;
            uint64_t steps = (uint64_t)((axis->size + step - 1) / step);
            int64_t index = (int64_t)(rest % steps) * step;
            rest /= steps;
            to.start += index * axis->to;
            from.start += index * axis->from;
            sizes[i] = (int64_t)min_u64((uint64_t)step, (uint64_t)(axis->size - index));
        }
        copy_tile(plan, to, from, sizes[plan->rank - 2], sizes[plan->rank - 1]);
    }
}

void copy_tiles(const struct copy_plan *plan, uint64_t first, uint64_t count) {
    assert(range_inside(first, count, plan->tile_count));
    /* A kernel or the caller may have left the thread flushing subnormals, or in another rounding
     * mode. A cast needs the defaults. */
    fenv_t found;
    bool casts = plan->cast.step_count;
    if (casts) {
        fegetenv(&found);
        fesetenv(FE_DFL_ENV);
    }
    walk_tiles(plan, first, count);
    if (casts)
        fesetenv(&found);
}
