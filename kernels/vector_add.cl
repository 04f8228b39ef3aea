/* c = a + b. -D T=int chooses another type.
 *
 *     taskctl submit kernels/vector_add.cl --in 'a=[1,2]' --in 'b=[10,20]' --out c \
 *         --expect 'c=[11,22]' */
#ifndef T
#define T float
#endif

kernel void vector_add(global const T *a, global const T *b, global T *c) {
    size_t i = get_global_id(0);
    c[i] = a[i] + b[i];
}
