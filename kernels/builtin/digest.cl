/* Finds out whether a kernel has changed an input, without a second copy of that input.
 *
 * It is launched before and after the kernel, with the same grid. Each work-item sums a hash of its
 * own words and their positions. The first launch stores the sums, and the second compares them.
 * A change of one word always shows, and any other change is missed once in 2^64 times. */

#ifdef __CUDACC__
typedef unsigned long ulong;
#define GLOBAL /* An empty macro named global would also empty __global__. */
#define INLINE __device__ inline
#define get_global_id(axis) ((ulong)blockIdx.x * blockDim.x + threadIdx.x)
#define get_global_size(axis) ((ulong)gridDim.x * blockDim.x)
#else
#define GLOBAL global
#define INLINE static inline
#endif

/* For each position, this is a one-to-one function of the word. */
INLINE ulong hash_word(ulong word, ulong position) {
    word += position * 0x9e3779b97f4a7c15UL;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9UL;
    word = (word ^ word >> 27) * 0x94d049bb133111ebUL;
    return word ^ word >> 31;
}

/* A work-item takes `stretch` words in a row. `slot` is negative in the first launch, and in the
 * second it is the index of the flag to set. */
#ifdef __CUDACC__
extern "C" __global__
#else
kernel
#endif
void digest(GLOBAL const ulong *words, ulong bytes, ulong stretch, GLOBAL ulong *sums,
            GLOBAL unsigned char *changed, long slot) {
    ulong item = get_global_id(0), count = bytes / 8, sum = 0;
    for (ulong start = item * stretch; start < count; start += get_global_size(0) * stretch) {
        ulong end = start + stretch < count ? start + stretch : count;
        for (ulong i = start; i < end; i++)
            sum += hash_word(words[i], i);
    }
    for (ulong i = 8 * count; item == 0 && i < bytes; i++)
        sum += hash_word(((GLOBAL const unsigned char *)words)[i], i);
    if (slot < 0)
        sums[item] = sum;
    else if (sums[item] != sum)
        changed[slot] = 1;
}
