/* Writes down a buffer's address, since OpenCL has no call that tells it. */
kernel void locate(global ulong *address, global const uchar *buffer) {
    *address = (ulong)buffer;
}
