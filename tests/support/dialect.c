#include "tests/support/dialect.h"

#include "core/base/base.h"

#include <stdlib.h>
#include <string.h>

static const char prelude[] =
    "typedef unsigned char uchar; typedef unsigned short ushort; typedef unsigned uint;\n"
    "typedef unsigned long ulong;\n"
    "#define AXIS(of, axis) (size_t)((axis) == 0 ? of.x : (axis) == 1 ? of.y : of.z)\n"
    "#define get_local_id(i) AXIS(threadIdx, i)\n"
    "#define get_group_id(i) AXIS(blockIdx, i)\n"
    "#define get_num_groups(i) AXIS(gridDim, i)\n"
    "#define get_local_size(i) AXIS(blockDim, i)\n"
    "#define get_global_size(i) (AXIS(gridDim, i) * AXIS(blockDim, i))\n"
    "#define get_global_id(i) (AXIS(blockIdx, i) * AXIS(blockDim, i) + AXIS(threadIdx, i))\n"
    "#define get_global_offset(i) 0\n"
    "#define barrier(fence) __syncthreads()\n"
    "#define atomic_inc(at) atomicAdd(at, 1)\n"
    "#define atomic_add atomicAdd\n"
    "inline void operator+=(float4 &v, float a) { v.x += a, v.y += a, v.z += a, v.w += a; }\n"
    "struct alignas(32) int8 { int lanes[8];\n"
    "    int8 operator-() const { int8 v = *this; for (int &i : v.lanes) i = -i; return v; } };\n"
    "#line 1\n";

static const char *const replacements[][2] = {
    {"kernel void", "__global__ void"},
    {", local uint *pad) {", ") { extern __shared__ uint pad[];"},
    {"global ", ""}};

char *as_cuda(const char *source) {
    char *text = calloc(1, sizeof prelude + 2 * strlen(source));
    if (!text)
        abort();
    char *end = stpcpy(text, prelude);
    while (*source) {
        size_t i = 0;
        while (i < COUNT_OF(replacements) &&
               strncmp(source, replacements[i][0], strlen(replacements[i][0])) != 0)
            i++;
        if (i == COUNT_OF(replacements)) {
            *end++ = *source++;
        } else {
            end = stpcpy(end, replacements[i][1]);
            source += strlen(replacements[i][0]);
        }
    }
    return text;
}
