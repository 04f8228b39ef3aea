__global__ void add_scalar(const float *x, float amount, float *out) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = x[i] + amount;
}
