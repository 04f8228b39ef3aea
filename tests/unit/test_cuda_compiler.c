/* What the CUDA backend makes of sources and binaries. It takes NVRTC, and no device. */
#include "core/callable/signature.h"
#include "core/callable/signature_parse.h"
#include "daemon/backend/analysis/ptx_code.h"
#include "daemon/backend/cuda/binary.h"
#include "daemon/backend/cuda/compile.h"
#include "daemon/backend/cuda/file_stamp.h"
#include "daemon/backend/cuda/ptx.h"
#include "daemon/backend/cuda/symbols.h"
#include "tests/support/check.h"

#include <stdio.h>

#define HOPPER 90

static struct arena arena;
static struct cuda_compiled compiled;

static chipd_status compile(const char *source, const char *entry) {
    arena_release(&arena);
    chipd_callable_info info = {.binary = source, strlen(source), "mine.cu", entry, ""};
    return cuda_compile_kernel(&info, HOPPER, &arena, &compiled);
}

static const char *signature_of(const char *source, const char *entry) {
    const chipd_signature *signature;
    ok(compile(source, entry));
    ok(signature_create(&arena, compiled.parameters, compiled.count, &signature));
    return signature->text;
}

TEST(parameters_get_their_names_and_real_types) {
    assert_string_equal(
        signature_of(
            "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n#include <stdint.h>\n"
            "#define N 4\n#define T double\ntypedef float real; enum class e : char {};\n"
            "__global__ void __launch_bounds__(64) k(const real *__restrict__ a, /* x, */\n"
            "    half *b, __nv_bfloat16 *c, volatile uint8_t *d, void *v, float (*m)[N],\n"
            "    int **p, T t, size_t, e mode, unsigned long long n = (1, 2)) {}",
            ""),
        "in a: f32, tensor b: f16, tensor c: bf16, tensor d: u8, tensor v: any, tensor m: f32, "
        "tensor p: u64, t: f64, arg8: u64, mode: u8, n: u64");
    assert_string_equal(compiled.parameters[0].type_name, "real*");
    assert_int_equal(compiled.parameters[5].element_bytes, 16);
}

TEST(the_kernel_that_checks_inputs_compiles_as_cuda) {
    char *source = read_file(SOURCE_ROOT "/kernels/builtin/digest.cl", NULL);
    assert_string_equal(
        signature_of(source, "digest"),
        "in words: u64, bytes: u64, stretch: u64, tensor sums: u64, tensor changed: u8, slot: i64");
    free(source);
}

TEST(vectors_and_structs_have_cudas_sizes) {
    ok(compile("struct s { char c; double d; }; struct open;"
               "__global__ void k(float3 *a, float4 *b, int2 c, s d, const s *e, open *f) {}",
               ""));
    static const uint64_t bytes[] = {12, 16, 8, 16, 16, 0}, lanes[] = {1, 4, 2, 1, 1, 1};
    for (size_t i = 0; i < COUNT_OF(bytes); i++) {
        assert_int_equal(compiled.parameters[i].element_bytes, bytes[i]);
        assert_int_equal(compiled.parameters[i].lanes, lanes[i]);
    }
    assert_true(compiled.parameters[3].record && compiled.parameters[4].direction == CHIPD_IN);
}

TEST(a_struct_has_its_members_however_it_is_declared) {
    static const char *const cases[][2] = {
        {"#ifdef __cplusplus\nextern \"C\" {\n#endif\ntypedef struct { float a; int b; } S;\n}",
         "{a: f32, b: i32}"},
        {"#define PAIR(T) struct S { T first, second; };\nPAIR(short)",
         "{first: i16, second: i16}"},
        {"namespace n { template <class T, int N> class box { T m[N][3]; bool on; }; } using S = "
         "n::box<double, 2>;",
         "{m: f64[2,3], on: bool}"},
        {"struct none {}; struct base { char c; }; struct S : none, base { static int all; enum { "
         "A } e; "
         "const float *p; unsigned long long n; int twice() { return 2; } };",
         "{c: i8, e: i32, p: u64, n: u64}"},
        {"#include <cuda_fp16.h>\nstruct S { float2 at; half h; struct { unsigned char r, g; } "
         "in[3]; };",
         "{at: {x: f32, y: f32}, h: f16, in: {r: u8, g: u8}[3]}"},
        {"struct S { union { int i; float f; }; struct { short low, high; }; char c; unsigned a : "
         "3, b : 9; };",
         "{i: {} size 4, low: i16, high: i16, c: i8, a: {} size 2}"},
        {"struct S {\n#ifdef __CUDACC_DEBUG__\nfloat\n#else\nint\n#endif\nx; };", "{x: i32}"},
        {"union S { int i; float f; };", "{} size 4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *source =
            text_of("%s\n__global__ void k(const S *__restrict__ all, int, S one) {}", cases[i][0]);
        assert_string_equal(signature_of(source, ""),
                            text_of("in all: %s, arg1: i32, one: %s", cases[i][1], cases[i][1]));
    }
    assert_string_equal(signature_of("struct S { int a; }; struct T { float b; };"
                                     "extern \"C\" __global__ void k(S (*rows)[2], T *) {}",
                                     ""),
                        "tensor rows: {a: i32}, tensor arg1: {b: f32}");
    assert_string_equal(signature_of("template <class T> struct S { T a; };"
                                     "template <class... T> __global__ void k(S<T> *...all) {}",
                                     "k<int, float>"),
                        "tensor arg0: {a: i32}, tensor arg1: {a: f32}");
}

TEST(a_struct_that_no_record_can_describe_has_an_unknown_type) {
    ok(compile("struct base { int a; }; struct S : base { float a; }; __global__ void k(S *s) {}",
               ""));
    assert_true(parameter_is_unknown(compiled.parameters));
    assert_int_equal(compiled.parameters->element_bytes, 8);
}

TEST(a_kernel_is_found_however_it_is_declared) {
    const char *source = "extern \"C\" __global__ void plain(int a) {}\n"
                         "namespace ns { __global__ void inner(float b) {} }\n"
                         "template <class T, int N> __global__ void made(T *c) {}\n"
                         "#define DEFINE(name) __global__ void name(long d) {}\nDEFINE(expanded)\n"
                         "#if 0\n__global__ void chosen(int e) {}\n"
                         "#else\n__global__ void chosen(int f) {}\n#endif\n";
    static const char *const cases[][2] = {
        {"plain", "a: i32"},       {"inner", "b: f32"},     {"ns::inner", "b: f32"},
        {"expanded", "arg0: i64"}, {"chosen", "arg0: i32"}, {"made<short, 2>", "tensor c: i16"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(signature_of(source, cases[i][0]), cases[i][1]);
    fails(CHIPD_ERR_ARGUMENT, "several kernels, so name one", compile(source, ""));
    contains(chipd_error(), " ns::inner");
    fails(CHIPD_ERR_ARGUMENT, "did you mean 'plain'", compile(source, "plian"));
    fails(CHIPD_ERR_ARGUMENT, "as in k<float>", compile(source, "made"));
    assert_string_equal(signature_of("namespace { __global__ void k() {} }", ""), "");
}

TEST(the_names_of_a_definition_that_is_not_compiled_are_not_taken) {
    assert_string_equal(signature_of("#define KERNEL __global__ void\n"
                                     "#if 0\n__global__ void k(int a, int b) {}\n"
                                     "#else\nKERNEL k(int b, int a) {}\n#endif\n",
                                     "k"),
                        "b: i32, a: i32");
}

TEST(the_log_has_the_sources_own_errors_and_lines) {
    fails(CHIPD_ERR_BUILD, "mine.cu(2)", compile("\n__global__ void k() { nothing; }", ""));
    assert_null(strstr(chipd_error(), "chipd_"));
    fails(CHIPD_ERR_BUILD, "no kernel", compile("__device__ int x;", ""));
}

TEST(dynamic_shared_memory_is_a_parameter_of_the_kernels_that_use_it) {
    const char *source =
        "__global__ void with(int *x) {\n"
        "    extern __shared__ int tile[]; tile[*x] = 1; __syncthreads(); *x = *tile; }\n"
        "__global__ void without(int *x) { *x = 1; }";
    assert_string_equal(signature_of(source, "with"), "tensor x: i32, local tile: any");
    assert_string_equal(signature_of(source, "without"), "tensor x: i32");
}

TEST(the_toolkits_headers_and_cs_go_together) {
    ok(compile(
        "#include <cuda_runtime.h>\n#include <cstdio>\n#include <cstdint>\n#include <cmath>\n"
        "#include <cfloat>\n#include <cuda/std/limits>\n#include <cuda/std/cstdint>\n"
        "#include <cooperative_groups.h>\n#include <mma.h>\n"
        "__global__ void k(std::int64_t *x) { printf(\"%f\", std::exp(FLT_MAX)); }",
        ""));
    contains(compiled.program.ptx, "vprintf");
}

static struct kernel_traits traits_of(const char *source, const char *entry) {
    ok(compile(source, entry));
    return ptx_read_traits(compiled.program.ptx, compiled.symbol);
}

TEST(the_widest_access_of_a_kernel_is_its_alignment) {
    static const struct {
        const char *body;
        uint32_t alignment;
    } cases[] = {
        {"x[1] = *(float *)x + 1;", 4},
        {"((char *)x)[1] = 1;", 1},
        {"typedef float4 *wide; wide v = wide(x); v[0] = v[1];", 16},
        {"if (*x) far(x);", 16},
        {"atomicAdd((double *)x, 1.0);", 8},
        {"__shared__ float4 s[9]; s[threadIdx.x] = {*x, 1, 2, 3}; __syncthreads(); *x = s[1].y;",
         4},
        {"asm(\"{ .reg .pred p; setp.eq.u32 p, 1, 1; a: @!p st.global.v2.f32 [%0], {%1, %1}; }\""
         "    :: \"l\"(x), \"f\"(1.f));",
         8},
        {"asm(\"cp.async.ca.shared.global [%0], [%1], 16;\" :: \"r\"(0), \"l\"(x));",
         FULL_ALIGNMENT},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *source =
            text_of("__noinline__ __device__ void far(float *x) { *(int4 *)x = ((int4 *)x)[1]; }"
                    "__global__ void other(double2 *x) { x[0] = x[1]; }"
                    "__global__ void k(float *x) { %s }",
                    cases[i].body);
        assert_int_equal(traits_of(source, "k").alignment, cases[i].alignment);
    }
    const char *promising = ".entry k(.param .u64 .ptr .global .align 32 p) .pragma \"nounroll\"; "
                            "{ ld.global.L2::128B.f32 %f1, [%rd1]; }";
    assert_int_equal(ptx_read_traits(promising, "k").alignment, 32);
    assert_int_equal(ptx_read_traits(promising, "missing").alignment, FULL_ALIGNMENT);
    const struct cuda_program *program = &compiled.program;
    ok(compile("extern \"C\" __global__ void k(char *x) { *x = 1; }", ""));
    assert_int_equal(cuda_binary_traits(program->cubin, program->cubin_size, "k").alignment,
                     FULL_ALIGNMENT);
}

TEST(only_a_kernel_that_reaches_printf_prints) {
    const char *source = "#define JOIN(a, b) a##b\n"
                         "__noinline__ __device__ void say(int n) { JOIN(pri, ntf)(\"%d\", n); }"
                         "__global__ void loud(int n) { say(n); }"
                         "__global__ void no_vprintf(int *x) { *x = 1; }";
    assert_true(traits_of(source, "loud").prints);
    assert_true(cuda_binary_traits(compiled.program.cubin, compiled.program.cubin_size, "").prints);
    assert_false(traits_of(source, "no_vprintf").prints);
}

static const char *stamp_of(const char *path) {
    struct text stamp = TEXT_ON_STACK(32);
    text_add_file_stamp(&stamp, path);
    return arena_string(&arena, stamp.buffer);
}

TEST(a_changed_header_changes_the_stamp_of_its_toolkit) {
    char folder[] = "/tmp/chipd-toolkit-XXXXXX";
    assert_non_null(mkdtemp(folder));
    const char *path = text_of("%s/cuda_fp16.h", folder);
    FILE *header = fopen(path, "w");
    assert_non_null(header);
    const char *before = stamp_of(folder);
    assert_string_equal(stamp_of(folder), before);
    assert_true(fputs("#define NEWER", header) >= 0 && fclose(header) == 0);
    assert_string_not_equal(stamp_of(folder), before);
    assert_true(unlink(path) == 0 && rmdir(folder) == 0);
}

static chipd_status describe_binary(const void *bytes, size_t size, const char *declared,
                                    const chipd_signature **out) {
    static const size_t sizes[] = {8, 4, 8, 4, 8};
    chipd_callable_info info = {.binary = bytes, size};
    if (declared)
        ok(signature_parse(&arena, declared, &info.signature));
    return cuda_binary_signature(&info, "k", sizes, COUNT_OF(sizes), &arena, out);
}

TEST(a_binary_shows_what_it_can_and_takes_a_declared_signature) {
    ok(compile("extern \"C\" __global__ void k(float *x, float a, long n, int m, double d) {"
               "    x[n] = a * m + d; }",
               ""));
    const struct cuda_program *program = &compiled.program;
    const chipd_signature *got;
    ok(describe_binary(program->ptx, strlen(program->ptx), NULL, &got));
    assert_string_equal(got->text, "tensor arg0: any, arg1: f32, arg2: i64, arg3: i32, arg4: f64");
    ok(describe_binary(program->cubin, program->cubin_size,
                       "out x: f32, a: f32, n: i64, m: u32, d: f64, local t: any", &got));
    assert_int_equal(got->count, 6);
    fails(CHIPD_ERR_ARGUMENT, "declares 1 parameters, but the kernel has 5",
          describe_binary(program->cubin, program->cubin_size, "out x: f32", &got));
    fails(CHIPD_ERR_ARGUMENT, "'a': declared with 8 bytes, but the kernel's has 4",
          describe_binary(program->cubin, program->cubin_size,
                          "out x: f32, a: f64, n: i64, m: u32, d: f64", &got));
    ok(cuda_binary_check(program->cubin, program->cubin_size));
    fails(CHIPD_ERR_CALLABLE, "cut short",
          cuda_binary_check(program->cubin, program->cubin_size - 9));
}

TEST(a_parameter_that_runs_past_its_kernel_is_read_no_further) {
    chipd_parameter got = {0};
    ptx_describe_parameter(".entry k(.param .u64 p { } ret; q)", "k", 0, 8, &got);
    assert_int_equal(got.dtype, CHIPD_I64);
}

TEST(the_workers_own_kernels_and_the_examples_compile) {
    ok(cuda_compile_builtins(HOPPER, &arena, &compiled.program));
    contains(compiled.program.ptx, ".entry copy_rows");
    contains(compiled.program.ptx, ".entry copy_transposed");
    static const char *const examples[] = {"vector", "bgemm", "jacobi", "paged_attention"};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        size_t size;
        char *bytes = read_file(built(text_of("../examples/%s.call", examples[i])), &size);
        chipd_callable *example;
        ok(chipd_callable_parse(bytes, size, &example));
        const chipd_callable_info *info = chipd_callable_inspect(example);
        assert_string_equal(info->backend, "");
        for (size_t j = 0; j < info->child_count; j++) {
            const chipd_callable *other =
                chipd_callable_inspect(info->children[j].kernel)->alternative;
            ok(cuda_compile_kernel(chipd_callable_inspect(other), HOPPER, &arena, &compiled));
            /* So none needs a view copied that is aligned for its widest element. */
            uint64_t widest = 1;
            for (size_t k = 0; k < compiled.count; k++)
                if (is_tensor(compiled.parameters[k].direction))
                    widest = max_u64(widest, compiled.parameters[k].element_bytes);
            assert_in_range(ptx_read_traits(compiled.program.ptx, compiled.symbol).alignment, 1,
                            widest);
        }
        chipd_callable_destroy(example);
        free(bytes);
    }
}

int main(void) {
    if (nvrtc_load()) {
        print_message("skipped: %s\n", chipd_error());
        return SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameters_get_their_names_and_real_types),
        cmocka_unit_test(the_kernel_that_checks_inputs_compiles_as_cuda),
        cmocka_unit_test(vectors_and_structs_have_cudas_sizes),
        cmocka_unit_test(a_struct_has_its_members_however_it_is_declared),
        cmocka_unit_test(a_struct_that_no_record_can_describe_has_an_unknown_type),
        cmocka_unit_test(a_kernel_is_found_however_it_is_declared),
        cmocka_unit_test(the_names_of_a_definition_that_is_not_compiled_are_not_taken),
        cmocka_unit_test(the_log_has_the_sources_own_errors_and_lines),
        cmocka_unit_test(dynamic_shared_memory_is_a_parameter_of_the_kernels_that_use_it),
        cmocka_unit_test(the_toolkits_headers_and_cs_go_together),
        cmocka_unit_test(the_widest_access_of_a_kernel_is_its_alignment),
        cmocka_unit_test(only_a_kernel_that_reaches_printf_prints),
        cmocka_unit_test(a_changed_header_changes_the_stamp_of_its_toolkit),
        cmocka_unit_test(a_binary_shows_what_it_can_and_takes_a_declared_signature),
        cmocka_unit_test(a_parameter_that_runs_past_its_kernel_is_read_no_further),
        cmocka_unit_test(the_workers_own_kernels_and_the_examples_compile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
