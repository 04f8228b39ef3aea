/* Floor division and remainder by one number, with Python's signs: -7 and 2 give -4 and 1. -D T=uchar
 * chooses another integer type. As in NumPy, dividing by 0 gives zeros, and the lowest number divided
 * by -1 wraps.
 *
 *     taskctl submit kernels/divmod.cl --in 'x=[-7,7]' --set by=2 --out quotient --out remainder \
 *         --expect 'quotient=[-4,3]' --expect 'remainder=[1,1]' */
#ifndef T
#define T int
#endif
#define IS_SIGNED ((T)-1 < 0)

kernel void divmod(global const T *x, T by, global T *quotient, global T *remainder) {
    size_t i = get_global_id(0);
    T whole = 0, rest = 0;
    if (IS_SIGNED && by == (T)-1) {
        whole = (T)(0 - (ulong)x[i]);
    } else if (by != 0) {
        whole = x[i] / by;
        rest = x[i] % by;
    }
    /* C rounds towards zero. */
    if (IS_SIGNED && rest != 0 && (rest < 0) != (by < 0)) {
        whole -= 1;
        rest += by;
    }
    quotient[i] = whole;
    remainder[i] = rest;
}
