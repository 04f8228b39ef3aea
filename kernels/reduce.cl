/* The sum of x, as one part for each group. With one group, that is the whole sum. `partial` needs 4
 * bytes for each work-item of a group, which may have any size.
 *
 *     taskctl submit kernels/reduce.cl --signature 'in x: f32[n]' --in 'x=[1,2,3]' --out sums=1 \
 *         --block-dim 1 --block 64 --local partial=256 --expect 'sums=[6]' */
kernel void reduce(global const float *x, ulong n, local float *partial, global float *sums) {
    uint own = get_local_id(0);
    float sum = 0;
    for (ulong i = get_global_id(0); i < n; i += get_global_size(0))
        sum += x[i];
    partial[own] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint left = get_local_size(0); left > 1; left = (left + 1) / 2) {
        if (own < left / 2)
            partial[own] += partial[own + (left + 1) / 2];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (own == 0)
        sums[get_group_id(0)] = partial[0];
}
