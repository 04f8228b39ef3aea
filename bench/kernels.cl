// The work of taskctl bench, for the worker and for its floors alike.

kernel void twice(global const uint *in, global uint *out) {
    size_t i = get_global_id(0);
    out[i] = 2 * in[i] + 1;
}

// Changes one word of each 4 KiB, to show that the memory went there and came back.
kernel void touch(global uint *words) {
    words[get_global_id(0) * 1024] += 1;
}
