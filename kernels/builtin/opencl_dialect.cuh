/* This file gives CUDA's compiler as much of OpenCL C as copy.cl uses. */
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

/* As a macro, __global__ would lose its meaning to the empty one below. */
#undef __global__
#define kernel extern "C" __attribute__((__global__))
#define global
#define local __shared__
#define clz(word) __clzll((long long)(word))
#define barrier(fence) __syncthreads()
#define get_group_id(axis) blockIdx.x
#define get_num_groups(axis) gridDim.x
#define get_local_id(axis) threadIdx.x
#define get_local_size(axis) blockDim.x
#define PAIR make_ulong2
