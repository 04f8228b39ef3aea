/* Making a kernel's source whole. The input is the source, its build options, the header a.h, which
 * is given as text, and the header b.h, which is a file; zero bytes part them. */
#include "client/lib/callable/file.h"
#include "core/source/c_tokens.h"
#include "tests/fuzz/support/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_ours(const char *path) {
    size_t length = strlen(fuzz_folder());
    return strncmp(path, fuzz_folder(), length) == 0 && path[length] == '/' &&
           !strstr(path + length, "..");
}

/* Nothing outside the scratch folder can be found, whatever an #include or a -I names. */
__typeof__(realpath) __wrap_realpath, __real_realpath;
char *__wrap_realpath(const char *path, char *resolved) {
    return is_ours(path) ? __real_realpath(path, resolved) : NULL;
}

__typeof__(file_read_whole) __wrap_file_read_whole, __real_file_read_whole;
chipd_status __wrap_file_read_whole(struct arena *arena, const char *path, char **bytes,
                                    size_t *size) {
    REQUIRE(is_ours(path));
    return __real_file_read_whole(arena, path, bytes, size);
}

static void check_tokens(const char *text) {
    const char *at = text, *before = text, *end = text + strlen(text);
    for (struct token token = token_next(&at); token.kind; token = token_next(&at)) {
        REQUIRE(at > before && at <= end && token.start >= before &&
                token.start + token.length <= at);
        before = at;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *kernel_path, *header_path;
    if (!kernel_path) {
        kernel_path = fuzz_path("k.cl");
        header_path = fuzz_path("b.h");
    }
    struct input input = {data, size};
    char *source = take_text(&input), *options = take_text(&input), *header = take_text(&input);
    remove(header_path);
    FILE *file = input.size ? fopen(header_path, "w") : NULL;
    REQUIRE(!input.size || (file && fwrite(input.data, input.size, 1, file) && !fclose(file)));

    check_tokens(source);
    chipd_callable *kernel;
    if (accepted(chipd_kernel_create(CHIPD_KERNEL_SPEC(.binary = source, .format = CHIPD_OPENCL_C,
                                                       .path = kernel_path, .options = options,
                                                       .headers = &(chipd_header){"a.h", header},
                                                       .header_count = 1),
                                     &kernel))) {
        const chipd_callable_info *info = chipd_callable_inspect(kernel);
        REQUIRE(strlen(info->binary) == info->binary_size && info->header_count <= 3);
        /* A driver would split its options at these in a way of its own. */
        REQUIRE(!strpbrk(info->options, "\"'\\\t\r\n"));
    }
    chipd_callable_destroy(kernel);
    free(source);
    free(options);
    free(header);
    return 0;
}
