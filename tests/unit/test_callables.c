/* Building, saving and loading callables, with no worker. */
#include "tests/support/check.h"

static chipd_callable *kernel, *composite;

static chipd_status compose(const chipd_child *children, size_t count, chipd_callable **out) {
    return chipd_composite_create(CHIPD_COMPOSITE_SPEC(.binary = "object", .binary_size = 6,
                                                       .name = "app",
                                                       .signature = "inout x: f32[N,2]",
                                                       .children = children, .child_count = count),
                                  out);
}

static int setup(void **state) {
    (void)state;
    ok(chipd_kernel_create(
        CHIPD_KERNEL_SPEC(.binary = "kernel void k() {}", .name = "k.cl", .options = "-DA"),
        &kernel));
    ok(compose((chipd_child[]){{INT32_MAX, "last", kernel}, {-3, NULL, kernel}}, 2, &composite));
    return 0;
}

static int teardown(void **state) {
    (void)state;
    chipd_callable_destroy(kernel);
    chipd_callable_destroy(composite);
    return 0;
}

TEST(a_saved_callable_loads_whole) {
    write_file(scratch("target"), "old", 3);
    assert_int_equal(symlink("target", scratch("link")), 0);
    ok(chipd_callable_save(composite, scratch("link")));
    chipd_callable *loaded;
    ok(chipd_callable_load(scratch("target"), &loaded));
    const chipd_callable_info *info = chipd_callable_inspect(loaded);
    assert_memory_equal(info->hash, chipd_callable_inspect(composite)->hash, CHIPD_HASH_BYTES);
    assert_string_equal(info->entry, "run");
    assert_string_equal(chipd_signature_text(info->signature), "inout x: f32[N,2]");
    assert_true(info->child_count == 2 && info->children[0].id == -3 &&
                info->children[1].id == INT32_MAX);
    assert_string_equal(info->children[0].name, "k.cl");
    assert_string_equal(chipd_callable_inspect(info->children[1].kernel)->options, "-DA");
    chipd_callable_destroy(loaded);
    fails(CHIPD_ERR_FILE, "No such file", chipd_callable_load(scratch("absent"), &loaded));
    fails(CHIPD_ERR_CALLABLE, "not a callable", chipd_callable_load("/dev/zero", &loaded));
    fails(CHIPD_ERR_FILE, "cannot write", chipd_callable_save(kernel, scratch("absent/k.call")));
}

/* Files of this version must open for ever. */
TEST(format_version_1_has_these_bytes) {
    static const char stored[] = "\211chipd\r\n"
                                 "\x01\x00\x00\x00\x00\x00\x00\x00\x21\x00\x00\x00\x00\x00\x00\x00"
                                 "\x17\x37\x50\xd5\x80\xc3\x8a\xcf\xd8\x9e\x1b\x9c\xe0\x06\xda\x6c"
                                 "\x51\x3d\xff\xd6\x48\x18\x6c\x16\x17\xb9\x68\x7b\x4a\x85\x78\x87"
                                 "\010\001\022\004k.cl\052\003-DA\062\022kernel void k() {}";
    const chipd_callable_info *info = chipd_callable_inspect(kernel);
    assert_int_equal(info->size, sizeof stored - 1);
    assert_memory_equal(info->bytes, stored, info->size);
}

TEST(every_truncation_and_every_flipped_bit_is_refused) {
    const chipd_callable_info *info = chipd_callable_inspect(composite);
    uint8_t *bytes = memcpy(zeros(info->size), info->bytes, info->size);
    chipd_callable *parsed;
    for (size_t size = 1; size < info->size; size++)
        fails(CHIPD_ERR_CALLABLE, "truncated", chipd_callable_parse(bytes, size, &parsed));
    for (size_t bit = 0; bit < 8 * info->size; bit++) {
        bytes[bit / 8] ^= 1U << bit % 8;
        fails(CHIPD_ERR_CALLABLE, "callable", chipd_callable_parse(bytes, info->size, &parsed));
        bytes[bit / 8] ^= 1U << bit % 8;
    }
    fails(CHIPD_ERR_CALLABLE, "corrupt", chipd_callable_parse(bytes, info->size + 1, &parsed));
    free(bytes);
}

TEST(children_are_kernels_with_distinct_ids_up_to_the_limit) {
    chipd_callable *made;
    fails(CHIPD_ERR_CALLABLE, "'a' and 'b' both have the id 9",
          compose((chipd_child[]){{9, "a", kernel}, {1, "c", kernel}, {9, "b", kernel}}, 3, &made));
    fails(CHIPD_ERR_CALLABLE, "must be a kernel",
          compose(&(chipd_child){1, "a", composite}, 1, &made));
    static chipd_child many[CHIPD_MAX_CHILDREN + 1];
    for (int32_t i = 0; i <= CHIPD_MAX_CHILDREN; i++)
        many[i] = (chipd_child){-i, NULL, kernel};
    fails(CHIPD_ERR_LIMIT, "limit of 1024", compose(many, CHIPD_MAX_CHILDREN + 1, &made));
    ok(compose(many, CHIPD_MAX_CHILDREN, &made));
    chipd_callable_destroy(made);
    fails(CHIPD_ERR_LIMIT, "limit is 255",
          compose(&(chipd_child){1, text_of("%256d", 1), kernel}, 1, &made));
    fails(CHIPD_ERR_ARGUMENT, "printable", compose(&(chipd_child){1, "a\nb", kernel}, 1, &made));
}

static chipd_format format_of(const char *name, const char *source) {
    chipd_callable *made;
    ok(chipd_kernel_create(CHIPD_KERNEL_SPEC(.binary = source, .name = name), &made));
    chipd_format format = chipd_callable_inspect(made)->format;
    chipd_callable_destroy(made);
    return format;
}

TEST(a_sources_language_is_told_in_any_case_and_with_any_line_ends) {
    assert_int_equal(format_of("K.CU", "KERNEL void k() {}"), CHIPD_CUDA_C);
    assert_int_equal(format_of("K.CL", "#define __global__ kernel\n__global__ void k() {}"),
                     CHIPD_OPENCL_C);
    assert_int_equal(format_of("k", "// A comment.\r__global__ void k() {}"), CHIPD_CUDA_C);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_saved_callable_loads_whole),
        cmocka_unit_test(format_version_1_has_these_bytes),
        cmocka_unit_test(every_truncation_and_every_flipped_bit_is_refused),
        cmocka_unit_test(children_are_kernels_with_distinct_ids_up_to_the_limit),
        cmocka_unit_test(a_sources_language_is_told_in_any_case_and_with_any_line_ends),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
