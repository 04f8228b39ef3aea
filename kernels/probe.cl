
/* Goes after a user's source, to let the compiler say what its types are. A plain type's code is
 * 32 times its number in <chipd/types.h> plus its lanes, and 0 is unknown. `array` is [] to ask for
 * an array of the type instead. The worker defines chipd_struct_codes. */
#define chipd_is(type, other) __builtin_types_compatible_p(type, other)
#define chipd_one(type, array, name, number, lanes) chipd_is(type, name array) ? 32 * number + lanes :
#define chipd_family(t, a, name, n)                                                          \
    chipd_one(t, a, name, n, 1) chipd_one(t, a, name##2, n, 2) chipd_one(t, a, name##3, n, 3) \
    chipd_one(t, a, name##4, n, 4) chipd_one(t, a, name##8, n, 8) chipd_one(t, a, name##16, n, 16)

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define chipd_doubles(t, a) chipd_family(t, a, double, 13)
#else
#define chipd_doubles(t, a)
#endif

#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define chipd_halves(t, a) chipd_family(t, a, half, 10)
#else
#define chipd_halves(t, a) chipd_is(t, half) ? 32 * 10 + 1 :
#endif

#if __OPENCL_C_VERSION__ >= 200
#define chipd_atomics(t, a)                                                 \
    chipd_one(t, a, atomic_int, 6, 1) chipd_one(t, a, atomic_uint, 7, 1) \
    chipd_one(t, a, atomic_float, 12, 1)
#else
#define chipd_atomics(t, a)
#endif

#if __OPENCL_C_VERSION__ >= 200 && defined cl_khr_int64_base_atomics && \
    defined cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#define chipd_long_atomics(t, a) \
    chipd_one(t, a, atomic_long, 8, 1) chipd_one(t, a, atomic_ulong, 9, 1)
#else
#define chipd_long_atomics(t, a)
#endif

/* An enum passes for an unsigned int, but not for another enum as that does. Its values are ints. */
enum chipd_enum { chipd_constant };
#define chipd_enums(t, a) \
    chipd_is(t, uint a) && !chipd_is(t, enum chipd_enum a) ? 32 * 6 + 1 :

#define chipd_code(t, a)                                                                         \
    (chipd_enums(t, a) chipd_one(t, a, bool, 1, 1) chipd_one(t, a, signed char, 2, 1)            \
     chipd_family(t, a, char, 2) chipd_family(t, a, uchar, 3) chipd_family(t, a, short, 4)       \
     chipd_family(t, a, ushort, 5) chipd_family(t, a, int, 6) chipd_family(t, a, uint, 7)        \
     chipd_family(t, a, long, 8) chipd_family(t, a, ulong, 9) chipd_halves(t, a)                 \
     chipd_doubles(t, a) chipd_family(t, a, float, 12) chipd_atomics(t, a)                       \
     chipd_long_atomics(t, a) chipd_struct_codes(t, a) 0)

/* A pointer is its address. An array is of the same class, but the comma changes its type. */
#define chipd_member_code(t)                                                       \
    (__builtin_classify_type(*(t *)0) == 5 && chipd_is(t, __typeof__((0, *(t *)0))) \
         ? 32 * 9 + 1                                                              \
         : chipd_code(t, ))
