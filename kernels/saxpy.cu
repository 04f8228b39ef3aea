/* taskctl submit kernels/saxpy.cu --set a=2 --in 'x=[1,2,3]' --inout 'y=[10,20,30]' --expect 'y=[12,24,36]' */
__global__ void saxpy(float a, const float *x, float *y) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += a * x[i];
}
