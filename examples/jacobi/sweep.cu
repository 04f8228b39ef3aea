/* A thread for each point, the columns first. Floats from 0 up rise with their bits. */
#include "../grid.cuh"

__global__ void sweep(const float *u, float *next, unsigned *largest) {
    size_t column = grid_column(), row = grid_row(), width = grid_columns();
    size_t at = row * width + column;
    if (!column || !row || column == width - 1 || row == grid_rows() - 1) {
        next[at] = u[at];
        return;
    }
    next[at] = 0.25f * ((u[at - width] + u[at + width]) + (u[at - 1] + u[at + 1]));
    unsigned change = __float_as_uint(fabsf(next[at] - u[at]));
    if (change > *largest)
        atomicMax(largest, change);
}
