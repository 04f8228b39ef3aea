/* Both have a thread for each element of a tile, the columns first. */
#include "../grid.cuh"

__global__ void product(const float *left, const float *right, int depth,
                    float *part) {
    size_t column = grid_column(), row = grid_row(), columns = grid_columns();
    float sum = 0;
    for (int k = 0; k < depth; k++)
        sum += left[row * depth + k] * right[k * columns + column];
    part[row * columns + column] = sum;
}

__global__ void accumulate(const float *part, float *sum) {
    size_t at = own_element();
    sum[at] += part[at];
}
