kernel void add(global const float *x, global const float *y, global float *out) {
    size_t i = get_global_id(0);
    out[i] = x[i] + y[i];
}
