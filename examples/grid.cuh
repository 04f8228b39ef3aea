/* A thread's place in the whole grid, and the grid's size. */
#pragma once

__device__ inline size_t grid_column() {
    return (size_t)blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ inline size_t grid_row() {
    return (size_t)blockIdx.y * blockDim.y + threadIdx.y;
}

__device__ inline size_t grid_columns() {
    return (size_t)gridDim.x * blockDim.x;
}

__device__ inline size_t grid_rows() {
    return (size_t)gridDim.y * blockDim.y;
}

__device__ inline size_t own_element() {
    return grid_row() * grid_columns() + grid_column();
}
