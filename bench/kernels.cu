// The kernels of kernels.cl, faults.cl and graphs/kernels.cl, for CUDA.

__device__ size_t own_element() {
    return (size_t)blockIdx.x * blockDim.x + threadIdx.x;
}

__global__ void twice(const unsigned *in, unsigned *out) {
    out[own_element()] = 2 * in[own_element()] + 1;
}

__global__ void touch(unsigned *words) {
    words[own_element() * 1024] += 1;
}

__global__ void stray(unsigned *out, unsigned long long far) {
    out[far] = 1;
}

__global__ void linger(volatile unsigned *out, unsigned long long turns) {
    for (unsigned long long i = 0; i < turns; i++)
        out[0] = 3 * out[0] + 1;
}

__global__ void count_up(unsigned *words) {
    words[0] += 1;
}

__global__ void mix_three(const unsigned *a, const unsigned *b, unsigned *c) {
    *c += *a ^ *b;
}

__global__ void add_amount(const unsigned *in, unsigned amount, unsigned *out) {
    *out = *in + amount;
}

__global__ void spin(unsigned turns, unsigned *words) {
    unsigned state = words[1];
    for (unsigned i = 0; i < turns; i++)
        state = state * state + i;
    words[0] += 1;
    words[1] = state;
}
