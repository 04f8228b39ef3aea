
/* This file goes after a user's source, to let the compiler say what the source's types are.
 *
 * chipd_code(t) is one long conditional expression, of which most macros here give a few branches.
 * A plain type's code is 32 times its number in <chipd/types.h> plus its lanes. The code 0 means
 * unknown, and 1 means a sampler. daemon/backend/opencl/probe.c defines chipd_struct_codes. */
#define chipd_is(type, other) __builtin_types_compatible_p(type, other)
#define chipd_one(type, name, number, lanes) chipd_is(type, name) ? 32 * number + lanes :
#define chipd_family(t, name, n)                                                     \
    chipd_one(t, name, n, 1) chipd_one(t, name##2, n, 2) chipd_one(t, name##3, n, 3) \
    chipd_one(t, name##4, n, 4) chipd_one(t, name##8, n, 8) chipd_one(t, name##16, n, 16)

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define chipd_doubles(t) chipd_family(t, double, 13)
#else
#define chipd_doubles(t)
#endif

#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define chipd_halves(t) chipd_family(t, half, 10)
#else
#define chipd_halves(t) chipd_is(t, half) ? 32 * 10 + 1 :
#endif

#if __OPENCL_C_VERSION__ >= 200
#define chipd_atomics(t)                                           \
    chipd_one(t, atomic_int, 6, 1) chipd_one(t, atomic_uint, 7, 1) \
    chipd_one(t, atomic_float, 12, 1)
#else
#define chipd_atomics(t)
#endif

#if __OPENCL_C_VERSION__ >= 200 && defined cl_khr_int64_base_atomics && \
    defined cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#define chipd_long_atomics(t) \
    chipd_one(t, atomic_long, 8, 1) chipd_one(t, atomic_ulong, 9, 1)
#else
#define chipd_long_atomics(t)
#endif

/* An enum passes for an unsigned int, but not for another enum as that does. Its values are ints. */
enum chipd_enum { chipd_constant };
#define chipd_enums(t) \
    chipd_is(t, uint) && !chipd_is(t, enum chipd_enum) ? 32 * 6 + 1 :

#define chipd_code(t)                                                             \
    (chipd_enums(t) chipd_one(t, bool, 1, 1) chipd_one(t, signed char, 2, 1)      \
     chipd_family(t, char, 2) chipd_family(t, uchar, 3) chipd_family(t, short, 4) \
     chipd_family(t, ushort, 5) chipd_family(t, int, 6) chipd_family(t, uint, 7)  \
     chipd_family(t, long, 8) chipd_family(t, ulong, 9) chipd_halves(t)           \
     chipd_doubles(t) chipd_family(t, float, 12) chipd_atomics(t)                 \
     chipd_long_atomics(t) chipd_struct_codes(t) 0)

/* An array is of the same class as a pointer, but the comma changes its type. */
#define chipd_is_address(t) (__builtin_classify_type(*(t *)0) == 5)
#define chipd_decayed(t) __typeof__((0, *__builtin_choose_expr(chipd_is_address(t), (t *)0, (char *)0)))
#define chipd_is_array(t) (chipd_is_address(t) && !chipd_is(t, chipd_decayed(t)))

/* This defines `name` as the type of an array's elements, or as the type itself if it is no array. */
#define chipd_peel_once(t, name) \
    typedef __typeof__(__builtin_choose_expr(chipd_is_array(t), *(t *)0, (t *)0)[0]) name;
/* This defines name_0 as the type, and name_1 to name_4 as what is left after each subscript. */
#define chipd_peel(t, name)                                                 \
    typedef t name##_0;                                                     \
    chipd_peel_once(name##_0, name##_1) chipd_peel_once(name##_1, name##_2) \
    chipd_peel_once(name##_2, name##_3) chipd_peel_once(name##_3, name##_4)

/* This writes the start of probe.c's struct answer, about a type that has been peeled. A pointer
 * counts as a u64. */
#define chipd_answer(out, name)                                                                 \
    (out)[0] = chipd_is_address(name##_4) && !chipd_is_array(name##_4) ? 32 * 9 + 1             \
                                                                       : chipd_code(name##_4);  \
    (out)[1] = sizeof(name##_0); (out)[2] = sizeof(name##_1); (out)[3] = sizeof(name##_2);      \
    (out)[4] = sizeof(name##_3); (out)[5] = sizeof(name##_4);                                   \
    (out)[6] = chipd_is_array(name##_0) + chipd_is_array(name##_1) + chipd_is_array(name##_2) + \
               chipd_is_array(name##_3);

/* This answers about what a parameter points to. No value of void, and on some devices none of
 * half, may be mentioned, so a type that is as large stands in. */
#define chipd_answer_pointer(out, t, name)                                                       \
    chipd_peel(__typeof__(*__builtin_choose_expr(chipd_is(t, void), (char *)0,                   \
                           __builtin_choose_expr(chipd_is(t, half), (short *)0, (t *)0))), name) \
    chipd_answer(out, name)                                                                      \
    if (chipd_is(t, half)) (out)[0] = 32 * 10 + 1;

/* This answers about a parameter that is passed by value. Nothing may point to a sampler. */
#define chipd_answer_value(out, t)                         \
    (out)[0] = chipd_is(t, sampler_t) ? 1 : chipd_code(t); \
    (out)[1] = (out)[5] = sizeof(t);
