/* OpenCL has no call that tells where a buffer is. */
kernel void locate(global ulong *address, global const uchar *buffer) {
    *address = (ulong)buffer;
}
