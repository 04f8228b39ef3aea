#include "bias.h"

__global__ void scale(const int *x, int by, int *y) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = by * x[i] + BIAS * SIGN;
}
