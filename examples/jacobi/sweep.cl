/* A work-item for each point, the columns first. Floats from 0 up rise with their bits. */
kernel void sweep(global const float *u, global float *next, volatile global uint *largest) {
    size_t column = get_global_id(0), row = get_global_id(1), width = get_global_size(0);
    size_t at = row * width + column;
    if (!column || !row || column == width - 1 || row == get_global_size(1) - 1) {
        next[at] = u[at];
        return;
    }
    next[at] = 0.25f * ((u[at - width] + u[at + width]) + (u[at - 1] + u[at + 1]));
    uint change = as_uint(fabs(next[at] - u[at]));
    if (change > *largest)
        atomic_max(largest, change);
}
