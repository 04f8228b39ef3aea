__global__ void multiply(const float *x, const float *y, float *out) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = x[i] * y[i];
}
