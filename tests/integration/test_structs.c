/* Records against the structs, typedefs and atomic types of real kernels. */
#include "tests/support/worker.h"

static chipd_record *records[16];
static size_t record_count;

static const chipd_record *record(const char *text) {
    chipd_record **slot = &records[record_count++ % COUNT_OF(records)];
    chipd_record_destroy(*slot);
    ok(chipd_record_parse(text, slot));
    return *slot;
}

static const char *signature_of(const chipd_callable *kernel) {
    const chipd_signature *signature;
    ok(chipd_register(worker, kernel, &signature));
    return chipd_signature_text(signature);
}

TEST(the_compiler_is_asked_what_structs_and_typedefs_are) {
    chipd_callable *kernel = KERNEL(
        "#define REAL float\n"
        "#define PACKED __attribute__((packed))\n"
        "typedef REAL real; typedef real triple[3]; enum kind { SOLID, LIQUID };\n"
        "/* struct part { int decoy; }; */\n"
        "struct part { uchar tag; ulong address; } PACKED;\n"
        "struct part first(global struct part *all) { int local_only; return *all; }\n"
        "typedef struct {\n"
        "    short id, ids[2][3];\n"
        "#if WIDE // so it is\r\n"
        "    long count;\n"
        "#else\n"
        "    char count, gone;\n"
        "#endif\n"
        "    float3 at; triple t; bool on; enum kind kind; struct part parts[2];\n"
        "    struct { REAL low, high; } range; union { int i; float f; } either;\n"
        "    global const float *next;\n"
        "} body;\n"
        "typedef struct __attribute__((aligned(16))) { long a; int b, c, d; } *pointer, header;\n"
        "kernel void k(global body *b, const header h, global const real *r, real s) {}",
        .options = "-D WIDE=1");
    assert_string_equal(
        signature_of(kernel),
        "tensor b: {id: i16, ids: i16[2,3], count: i64, at: f32x3, t: f32[3], on: bool, kind: i32, "
        "parts: packed {tag: u8, address: u64}[2], range: {low: f32, high: f32}, either: {} size "
        "4, next: u64}, "
        "h: {a: i64, b: i32, c: i32, d: i32} size 32, in r: f32, s: f32");
}

TEST(members_are_followed_through_typedefs_and_macros) {
    assert_string_equal(
        signature_of(KERNEL(
            "typedef float matrix[2][2]; typedef global float *pointer; struct a { int x; };"
            "struct unrelated { int y wrong; }; typedef struct a alias;\n#define INNER alias\n"
            "struct s { matrix m; pointer p; union { char c; long l; }; INNER in; };"
            "kernel void k(global struct s *s) {}",
            .options = "-Dwrong=,b")),
        "tensor s: {m: f32[2,2], p: u64, c: {} size 8, in: {x: i32}}");
}

TEST(only_plain_names_of_padding_escape_the_check) {
    int32_t sizes[3];
    chipd_args_tensor(args, "s", CHIPD_OUT,
                      CHIPD_RECORDS(sizes, record("{pad_w: i32, pad_h: i32, x: f32}"), 1));
    fails(CHIPD_ERR_ARGUMENT, "'pad_h' is at offset 4",
          chipd_run(
              worker,
              KERNEL("struct s { int pad_h, pad_w, pad_1; }; kernel void k(global struct s *s) {}"),
              args, NULL));
}

TEST(a_declared_type_leaves_the_grid_at_one_item_for_each_struct) {
    float rows[2][3];
    chipd_args_tensor(args, "p", CHIPD_OUT, CHIPD_TENSOR(rows, CHIPD_F32, 2, 3));
    ok(chipd_run(worker,
                 KERNEL("struct p { float x, y, z; }; kernel void k(global struct p *p) { p->x = "
                        "get_global_size(0); }",
                        .signature = "out p: f32[N,3]"),
                 args, NULL));
    assert_true(rows[0][0] == 2);
    chipd_args_tensor(args, "p", CHIPD_OUT, CHIPD_TENSOR((float[12]){0}, CHIPD_F32, 4, 3));
    fails(CHIPD_ERR_ARGUMENT, "a row of 3 has 12 bytes, and a vector of 3 has 16",
          chipd_run(worker, KERNEL("kernel void k(global float3 *p) {}"), args, NULL));
}

TEST(a_struct_has_its_members_however_it_is_declared) {
    static const char *const declarations[] = {
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\ntypedef struct { int a; float b; } pair;\n"
        "#ifdef __cplusplus\n}\n#endif\n",
        "#define PAIR(name, T) typedef struct name##_tag { int a; T b; } name\nPAIR(pair, "
        "float);\n",
        "#define M a\ntypedef struct { int M;\n#undef M\n#define M b\nfloat M; } pair;\n#define a "
        "gone\n",
        "#if 0\nit's ( void f(\n#else\nvoid f(\n#endif\nint x) {\n#pragma unroll\nwhile (x--); }\n"
        "#if 1\ntypedef struct { int a;\n#else\ntypedef struct { float a;\n#endif\nfloat (b); } "
        "pair;\n",
        "union outer { struct inner { int a; __typeof__(1.f) b; } *p; }; typedef struct inner "
        "pair;",
        "typedef struct { int a SECOND; } pair[2][3];",
    };
    for (size_t i = 0; i < COUNT_OF(declarations); i++) {
        chipd_callable *kernel =
            KERNEL(text_of("%s kernel void k(global pair *p) {}", declarations[i]),
                   .options = "-D 'SECOND=;float b'");
        assert_string_equal(signature_of(kernel), "tensor p: {a: i32, b: f32}");
        uint8_t bytes[48];
        chipd_args_tensor(args, "p", CHIPD_OUT,
                          CHIPD_RECORDS(bytes, record("{b: f32, a: i32}"), 6));
        fails(CHIPD_ERR_ARGUMENT, "the field 'a' is at offset 4",
              chipd_run(worker, kernel, args, NULL));
    }
}

/* Its preprocessed text does not fit in a GPU's constant memory. */
TEST(a_struct_is_found_in_a_long_source) {
    static char source[96 * 1024];
    char *end = stpcpy(source, "#define T float\n");
    while (end < source + sizeof source - 128)
        end = stpcpy(end, "typedef T a_long_name_for_a_real_number;\n");
    stpcpy(end, "struct s { T a; int b; }; kernel void k(global struct s *p) {}");
    assert_string_equal(signature_of(KERNEL(source)), "tensor p: {a: f32, b: i32}");
}

TEST(a_struct_whose_members_are_not_known_takes_only_bytes_or_a_declared_type) {
    static const char source[] = "struct s { int deep[1][1][1][1][1]; float b; };"
                                 "kernel void k(global struct s *p) { p->b = 2; }";
    assert_string_equal(signature_of(KERNEL(source)), "tensor p: any");
    float p[2];
    chipd_args_tensor(args, "p", CHIPD_OUT, CHIPD_RECORDS(p, record("{a: i32, b: f32}"), 1));
    fails(CHIPD_ERR_ARGUMENT, "declare the type of 'p' in a signature",
          chipd_run(worker, KERNEL(source), args, NULL));
    fails(CHIPD_ERR_ARGUMENT, "of 4 bytes, but the kernel's type has 8",
          chipd_run(worker, KERNEL(source, .signature = "out p: {b: f32}"), args, NULL));
    ok(chipd_run(worker, KERNEL(source, .signature = "out p: {a: i32, b: f32}"), args, NULL));
    assert_true(p[1] == 2);
    chipd_args_tensor(args, "p", CHIPD_OUT, CHIPD_TENSOR(p, CHIPD_U8, 8));
    ok(chipd_run(worker, KERNEL(source), args, NULL));
}

/* The worker gives an input's own memory only to a pointer that cannot write to it. */
TEST(only_a_pointer_to_const_is_an_input) {
    assert_string_equal(
        signature_of(
            KERNEL("typedef const float fixed;\n#define CONST\n"
                   "kernel void k(global float *const a, global fixed *b, global CONST float *c,"
                   "              global float const *d, global float *restrict const e) {}")),
        "tensor a: f32, in b: f32, tensor c: f32, in d: f32, tensor e: f32");
}

struct item {
    int16_t id;
    float mass;
};

#define ITEM_KERNEL                                                             \
    KERNEL("typedef struct { short id; float mass; } item;"                     \
           "kernel void k(global const item *x, item change, global item *y) {" \
           "    int i = get_global_id(0);"                                      \
           "    y[i].id = x[i].id + change.id; y[i].mass = x[i].mass * change.mass; }")
#define ITEM record("{id: i16, mass: f32}")

static void add_items(const chipd_tensor *x, const chipd_tensor *y) {
    chipd_args_clear(args);
    chipd_args_tensor(args, "x", CHIPD_IN, x);
    chipd_args_value(args, "change", CHIPD_RECORDS(&((struct item){10, 2}), ITEM, 1));
    chipd_args_tensor(args, "y", CHIPD_OUT, y);
}

TEST(records_pass_as_tensors_and_by_value_from_any_place) {
    enum {
        COUNT = 700001
    };
    for (int place = 0; place < 3; place++) {
        struct item *x = memory_for_test(COUNT * sizeof *x, place == 1),
                    *y = memory_for_test(COUNT * sizeof *y, false);
        for (int i = 0; i < COUNT; i++)
            x[i] = (struct item){(int16_t)__builtin_bswap16((uint16_t)(i % 999)), (float)i};
        chipd_view reversed;
        const chipd_tensor *source = CHIPD_RECORDS(x, record("{id: >i16, mass: f32}"), COUNT);
        if (place == 2) {
            chipd_resident *resident = resident_like(worker, source);
            ok(chipd_copy(all_of(resident), source));
            source = all_of(resident);
        }
        ok(chipd_view_slice(&reversed, source, 0, COUNT - 1, COUNT, -1));
        add_items(&reversed.tensor, CHIPD_RECORDS(y, ITEM, COUNT));
        ok(chipd_run(worker, ITEM_KERNEL, args, NULL));
        for (int i = 0; i < COUNT; i++)
            require(y[COUNT - 1 - i].id == i % 999 + 10 && y[COUNT - 1 - i].mass == 2.0F * (float)i,
                    "item %d", i);
    }
}

TEST(a_record_that_differs_from_the_struct_is_refused_by_size_or_by_field) {
    static const char *const cases[][2] = {
        {"packed {id: i16, mass: f32}",
         "argument 'x': the record has 6 bytes, and the kernel's struct has 8"},
        {"{mass: f32, id: i16}", "the field 'id' is at offset 4, and at 0 in the kernel's struct"},
        {"{id: i16, mass: i32}",
         "the field 'mass' is i32 at offset 4, and the kernel's struct has 'mass' (f32)"},
        {"{a: i32, b: f32}",
         "the field 'a' is i32 at offset 0, and the kernel's struct has 'id' (i16)"},
        {"{b: f32 @4}", "padding at offset 0, where the kernel's struct has 'id'"},
    };
    struct item x[4] = {{1, 2}}, y[4];
    chipd_callable *kernel = ITEM_KERNEL;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        add_items(CHIPD_RECORDS(x, record(cases[i][0]), 4), CHIPD_RECORDS(y, ITEM, 4));
        fails(CHIPD_ERR_ARGUMENT, cases[i][1], chipd_run(worker, kernel, args, NULL));
    }
    add_items(CHIPD_TENSOR(x, CHIPD_F32, 8), CHIPD_RECORDS(y, ITEM, 4));
    fails(CHIPD_ERR_ARGUMENT, "got in f32[8], wanted in {id: i16, mass: f32}",
          chipd_run(worker, kernel, args, NULL));
    add_items(CHIPD_RECORDS(x, record("{f0: i16, filler: u16, f1: f32}"), 4),
              CHIPD_TENSOR(y, CHIPD_U8, 32));
    ok(chipd_run(worker, kernel, args, NULL));
    assert_true(y[0].id == 11 && y[0].mass == 4);

    chipd_args_value(args, "change", CHIPD_RECORDS(x, record("{id: i16}"), 1));
    fails(CHIPD_ERR_ARGUMENT, "argument 'change': the record has 2 bytes",
          chipd_run(worker, kernel, args, NULL));
    chipd_args_int(args, "change", 3);
    fails(CHIPD_ERR_ARGUMENT, "cannot be filled with a number",
          chipd_run(worker, kernel, args, NULL));
    fails(CHIPD_ERR_ARGUMENT, "one record",
          chipd_args_value(args, "change", CHIPD_RECORDS(x, ITEM, 2)));
}

TEST(a_packed_record_is_cast_to_the_struct_when_asked) {
    struct __attribute__((packed)) {
        double mass;
        int8_t id;
    } x[2] = {{1.5, -3}, {2.5, 4}}, y[2];
    chipd_tensor *from = CHIPD_RECORDS(x, record("packed {mass: f64, id: i8}"), 2);
    from->cast_to = CHIPD_RECORD;
    from->cast_to_record = ITEM;
    chipd_tensor to = *from;
    to.data = y;
    add_items(from, &to);
    ok(chipd_run(worker, ITEM_KERNEL, args, NULL));
    assert_true(y[0].mass == 3 && y[0].id == 7 && y[1].mass == 5 && y[1].id == 14);
}

TEST(vector_members_take_sub_arrays_and_named_padding_takes_anything) {
    chipd_callable *kernel =
        KERNEL("struct p { float3 at; char on; char _pad[15]; };"
               "kernel void k(global struct p *p) { p->at = p->at.zyx; p->on = 1; }");
    static const char *const layouts[] = {
        "{at: f32x3, on: bool}", "{at: f32[4], on: bool} size 32",
        "{x: f32, y: f32, z: f32, on: i8 @16, more: i64} size 32"};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        float p[8] = {1, 2, 3};
        chipd_args_tensor(args, "p", CHIPD_INOUT, CHIPD_RECORDS(p, record(layouts[i]), 1));
        ok(chipd_run(worker, kernel, args, NULL));
        assert_true(p[0] == 3 && p[2] == 1 && ((uint8_t *)p)[16] == 1);
    }
    float tight[8];
    chipd_args_tensor(args, "p", CHIPD_OUT,
                      CHIPD_RECORDS(tight, record("{at: f32[3], on: bool}"), 2));
    fails(CHIPD_ERR_ARGUMENT, "has 16 bytes, and the kernel's struct has 32",
          chipd_run(worker, kernel, args, NULL));
}

TEST(a_struct_of_one_type_and_a_tensor_of_that_type_stand_for_each_other) {
    chipd_callable *kernel = KERNEL(
        "struct p { float x, y, z; }; kernel void k(global const float2 *a, global struct p *b) {"
        "    b[get_global_id(0)].z = a[get_global_id(0)].y; }");
    float a[4] = {1, 2, 3, 4}, b[6];
    chipd_args_tensor(args, "a", CHIPD_IN, CHIPD_RECORDS(a, record("{re: f32, im: f32}"), 2));
    chipd_args_tensor(args, "b", CHIPD_OUT, CHIPD_TENSOR(b, CHIPD_F32, 2, 3));
    ok(chipd_run(worker, kernel, args, NULL));
    assert_memory_equal(b, ((float[]){0, 0, 2, 0, 0, 4}), sizeof b);
    chipd_args_tensor(args, "b", CHIPD_OUT, CHIPD_TENSOR(b, CHIPD_F32, 4));
    fails(CHIPD_ERR_ARGUMENT, "in a multiple of 3 elements", chipd_run(worker, kernel, args, NULL));
}

TEST(an_orchestration_passes_records_and_structs_on) {
    size_t size;
    char *object = read_file(built("orchestrations.so"), &size);
    chipd_callable *made, *composite;
    ok(chipd_composite_create(
        CHIPD_COMPOSITE_SPEC(.binary = object, .binary_size = size, .entry = "relay_struct",
                             .signature = "in x: {id: i16, mass: f32}[N], out y: any, change: any",
                             .children = &(chipd_child){0, NULL, ITEM_KERNEL}, .child_count = 1),
        &made));
    ok(chipd_callable_parse(chipd_callable_inspect(made)->bytes, chipd_callable_inspect(made)->size,
                            &composite));
    struct item x[3] = {{1, 1}, {2, 2}, {3, 3}}, y[3];
    add_items(CHIPD_RECORDS(x, ITEM, 3), CHIPD_RECORDS(y, ITEM, 3));
    ok(chipd_run(worker, composite, args, NULL));
    assert_true(y[2].id == 23 && y[2].mass == 12);
    add_items(CHIPD_RECORDS(x, ITEM, 2), CHIPD_RECORDS(y, ITEM, 2));
    fails(CHIPD_ERR_ARGUMENT, "got 4 bytes, and the kernel's struct has 8",
          chipd_run(worker, composite, args, NULL));
    add_items(CHIPD_RECORDS(x, record("{id: u16, mass: f32}"), 3), CHIPD_RECORDS(y, ITEM, 3));
    fails(CHIPD_ERR_ARGUMENT, "the field 'id' is u16", chipd_run(worker, composite, args, NULL));
    chipd_callable_destroy(made);
    chipd_callable_destroy(composite);
    free(object);
}

TEST(atomic_parameters_take_tensors_of_the_plain_type) {
    chipd_callable *kernel = KERNEL(
        "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
        "#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable\n"
        "typedef atomic_uint counter;\n"
        "#define ADD(to, n) atomic_fetch_add_explicit(to, n, memory_order_relaxed, "
        "memory_scope_work_group)\n"
        "kernel void k(global atomic_int *a, volatile global counter *b, global atomic_ulong *c,"
        "              volatile global long *d) { ADD(a, -1); ADD(b, 2U); ADD(c, 1UL << 32); "
        "atom_add(d, 3L); }");
    assert_string_equal(signature_of(kernel),
                        "tensor a: i32, tensor b: u32, tensor c: u64, tensor d: i64");
    int32_t a;
    uint32_t b = 5;
    uint64_t c;
    int64_t d;
    chipd_resident *counter = resident_like(worker, CHIPD_TENSOR(&b, CHIPD_U32, 1));
    ok(chipd_copy(all_of(counter), CHIPD_TENSOR(&b, CHIPD_U32, 1)));
    chipd_args_tensor(args, "a", CHIPD_OUT, CHIPD_TENSOR(&a, CHIPD_I32, 1));
    chipd_args_tensor(args, "b", CHIPD_INOUT, all_of(counter));
    chipd_args_tensor(args, "c", CHIPD_OUT, CHIPD_TENSOR(&c, CHIPD_U64, 1));
    chipd_args_tensor(args, "d", CHIPD_OUT, CHIPD_TENSOR(&d, CHIPD_I64, 1));
    ok(chipd_run(worker, kernel, args,
                 CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(64), .block = {64}})));
    ok(chipd_copy(CHIPD_TENSOR(&b, CHIPD_U32, 1), all_of(counter)));
    assert_true(a == -64 && b == 133 && c == UINT64_C(64) << 32 && d == 192);
    chipd_args_tensor(args, "a", CHIPD_OUT, CHIPD_TENSOR(&a, CHIPD_F32, 1));
    fails(CHIPD_ERR_ARGUMENT, "wanted tensor i32", chipd_run(worker, kernel, args, NULL));
}

/* Only NVIDIA's compiler needs help with this. */
TEST(a_kernel_without_parameters_spoils_neither_itself_nor_its_file) {
    static const char source[] = "int one(void) { return 1; } kernel void none(void) {}"
                                 "__kernel void nothing() {}"
                                 "typedef int word; kernel void k(global word *x) { *x = one(); }";
    ok(chipd_run(worker, KERNEL(source, .entry = "none"), NULL, NULL));
    assert_string_equal(signature_of(KERNEL(source, .entry = "nothing")), "");
    assert_string_equal(signature_of(KERNEL(source, .entry = "k")), "tensor x: i32");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(the_compiler_is_asked_what_structs_and_typedefs_are),
        ON_WORKER(members_are_followed_through_typedefs_and_macros),
        ON_WORKER(only_plain_names_of_padding_escape_the_check),
        ON_WORKER(a_declared_type_leaves_the_grid_at_one_item_for_each_struct),
        ON_WORKER(a_struct_has_its_members_however_it_is_declared),
        ON_WORKER(a_struct_is_found_in_a_long_source),
        ON_WORKER(a_struct_whose_members_are_not_known_takes_only_bytes_or_a_declared_type),
        ON_WORKER(only_a_pointer_to_const_is_an_input),
        ON_WORKER(records_pass_as_tensors_and_by_value_from_any_place),
        ON_WORKER(a_record_that_differs_from_the_struct_is_refused_by_size_or_by_field),
        ON_WORKER(a_packed_record_is_cast_to_the_struct_when_asked),
        ON_WORKER(vector_members_take_sub_arrays_and_named_padding_takes_anything),
        ON_WORKER(a_struct_of_one_type_and_a_tensor_of_that_type_stand_for_each_other),
        ON_WORKER(an_orchestration_passes_records_and_structs_on),
        ON_WORKER(a_kernel_without_parameters_spoils_neither_itself_nor_its_file),
        ON_WORKER(atomic_parameters_take_tensors_of_the_plain_type),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
