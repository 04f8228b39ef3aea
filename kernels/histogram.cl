/* Counts how often each of the 256 values of a byte occurs. `bins` is a tensor of plain u32.
 *
 *     taskctl submit kernels/histogram.cl --in 'bytes=[3,1,3,3]' --set count=4 --out bins=256 \
 *         --grid 256    # prints [0 1 0 3 0
 *
 * Any grid will do. Each group counts in local memory, and then adds that to the total. */
#define BINS 256

kernel void histogram(global const uchar *bytes, ulong count, global atomic_uint *bins) {
    local uint own[BINS];
    for (uint bin = get_local_id(0); bin < BINS; bin += get_local_size(0))
        own[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (ulong i = get_global_id(0); i < count; i += get_global_size(0))
        atomic_inc(&own[bytes[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint bin = get_local_id(0); bin < BINS; bin += get_local_size(0))
        atomic_fetch_add_explicit(&bins[bin], own[bin], memory_order_relaxed, memory_scope_device);
}
