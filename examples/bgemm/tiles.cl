/* Both have a work-item for each element of a tile, the columns first. */

kernel void product(global const float *left, global const float *right, int depth,
                    global float *part) {
    size_t column = get_global_id(0), row = get_global_id(1), columns = get_global_size(0);
    float sum = 0;
    for (int k = 0; k < depth; k++)
        sum += left[row * depth + k] * right[k * columns + column];
    part[row * columns + column] = sum;
}

kernel void accumulate(global const float *part, global float *sum) {
    size_t at = get_global_id(1) * get_global_size(0) + get_global_id(0);
    sum[at] += part[at];
}
