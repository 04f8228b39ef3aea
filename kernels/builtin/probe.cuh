/* This file goes after a user's CUDA source, to let the compiler say what a kernel's parameters
 * are. daemon/backend/cuda/compile.c reads the answer from the symbol of chipd_answer.
 *
 * From its lowest bit, a type's code has 5 bits for its number in <chipd/types.h>, 3 bits of lanes,
 * a bit for a pointer, a bit for const, and then its size. Every name has a prefix, so that none of
 * the user's macros replaces it. */
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

/* chipd_size gives a type's size, or 0 if the type is incomplete. */
template <class chipd_t, class = void> struct chipd_size {
    static constexpr unsigned long long chipd_bytes = 0;
};
template <class chipd_t> struct chipd_size<chipd_t, decltype(void(sizeof(chipd_t)))> {
    static constexpr unsigned long long chipd_bytes = sizeof(chipd_t);
};

/* chipd_kind gives a type's number and lanes. An enum counts as an integer of its size. Anything
 * else that is not listed below is a record, if it has a size. */
template <class chipd_t> struct chipd_kind {
    static constexpr unsigned long long chipd_bytes = chipd_size<chipd_t>::chipd_bytes;
    static constexpr unsigned chipd_code = 32 + (!chipd_bytes          ? 0
                                           : !__is_enum(chipd_t) ? 18
                                           : chipd_bytes == 1    ? 3
                                           : chipd_bytes == 2    ? 4
                                           : chipd_bytes == 4    ? 6
                                                           : 8);
};
template <class chipd_t> struct chipd_kind<chipd_t *> {
    static constexpr unsigned chipd_code = 32 + 9;
};
template <class chipd_t, size_t chipd_n> struct chipd_kind<chipd_t[chipd_n]> : chipd_kind<chipd_t> {};

#define chipd_one(type, number, lanes)                        \
    template <> struct chipd_kind<type> {                     \
        static constexpr unsigned chipd_code = 32 * lanes + number; \
    };
#define chipd_family(type, name, number) \
    chipd_one(type, number, 1) chipd_one(name##1, number, 1) chipd_one(name##2, number, 2) \
    chipd_one(name##3, number, 3) chipd_one(name##4, number, 4)

chipd_one(void, 0, 1) chipd_one(bool, 1, 1) chipd_one(char, 2, 1)
chipd_family(signed char, char, 2) chipd_family(unsigned char, uchar, 3)
chipd_family(short, short, 4) chipd_family(unsigned short, ushort, 5)
chipd_family(int, int, 6) chipd_family(unsigned, uint, 7)
chipd_family(long, long, 8) chipd_family(unsigned long, ulong, 9)
chipd_family(long long, longlong, 8) chipd_family(unsigned long long, ulonglong, 9)
chipd_family(float, float, 12) chipd_family(double, double, 13)
chipd_one(__half, 10, 1) chipd_one(__half2, 10, 2)
chipd_one(__nv_bfloat16, 11, 1) chipd_one(__nv_bfloat162, 11, 2)
chipd_one(__nv_fp8_e4m3, 16, 1) chipd_one(__nv_fp8_e5m2, 17, 1)

/* chipd_value adds the size and the bit for const. */
template <class chipd_t> struct chipd_value {
    static constexpr unsigned long long chipd_code = chipd_kind<chipd_t>::chipd_code | chipd_size<chipd_t>::chipd_bytes << 10;
};
template <class chipd_t> struct chipd_value<const chipd_t> {
    static constexpr unsigned long long chipd_code = chipd_value<chipd_t>::chipd_code | 512;
};
template <class chipd_t> struct chipd_value<volatile chipd_t> : chipd_value<chipd_t> {};
template <class chipd_t> struct chipd_value<const volatile chipd_t> : chipd_value<const chipd_t> {};

/* chipd_parameter describes a pointer by what it points to, and sets the bit for a pointer. */
template <class chipd_t> struct chipd_parameter : chipd_value<chipd_t> {};
template <class chipd_t> struct chipd_parameter<chipd_t *> {
    static constexpr unsigned long long chipd_code = chipd_value<chipd_t>::chipd_code | 256;
};
template <class chipd_t> struct chipd_parameter<chipd_t *__restrict__> : chipd_parameter<chipd_t *> {};

/* The codes become template arguments of an empty kernel, and so appear in its symbol. */
template <unsigned long long... chipd_each> struct chipd_codes {};
template <class... chipd_t>
__device__ chipd_codes<chipd_parameter<chipd_t>::chipd_code...> chipd_codes_of(void (*)(chipd_t...));
template <class chipd_t> __global__ void chipd_answer() {}
