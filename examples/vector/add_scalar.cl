kernel void add_scalar(global const float *x, float amount, global float *out) {
    size_t i = get_global_id(0);
    out[i] = x[i] + amount;
}
