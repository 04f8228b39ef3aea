// For taskctl bench to crash and to hang with. With 0, each does neither.
kernel void stray(global uint *out, ulong far) {
    out[far] = 1;
}

kernel void linger(volatile global uint *out, ulong turns) {
    for (ulong i = 0; i < turns; i++)
        out[0] = 3 * out[0] + 1;
}
