/* What is read from OpenCL C: the structs that a parameter depends on, the calls on an image, and
 * the pieces for the preprocessor. The input is its type, as a driver spells it, and after a zero
 * byte the source. */
#include "core/base/base.h"
#include "daemon/backend/analysis/image_calls.h"
#include "daemon/backend/analysis/source_quote.h"
#include "daemon/backend/analysis/struct_scan.h"
#include "daemon/backend/analysis/type_name.h"
#include "daemon/backend/analysis/type_reach.h"
#include "tests/fuzz/support/fuzz.h"

static void check_scan(const struct struct_scan *scan) {
    REQUIRE(scan->struct_count <= MAX_SCANNED_STRUCTS && scan->member_count <= MAX_SCANNED_MEMBERS);
    for (size_t i = 0; i < scan->member_count; i++)
        REQUIRE(scan->members[i].owner < scan->struct_count && *scan->members[i].name);
    for (size_t i = 0; i < scan->struct_count; i++) {
        const struct scanned_member *holder = scan->structs[i].holder;
        REQUIRE(!scan->structs[i].type || *scan->structs[i].type);
        REQUIRE(!holder || (holder >= scan->members &&
                            holder < scan->members + scan->member_count && holder->owner < i));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct input input = {data, size};
    char *type = take_text(&input), *source = take_text(&input);
    struct type_name name = type_name_read(type);
    REQUIRE(name.length >= 0 && name.count);
    touch(name.element, (size_t)name.length);

    CLEANUP(arena_release) struct arena arena = {0};
    CLEANUP(map_release) struct map wanted = {0};
    struct struct_scan scan;
    words_add_all(&wanted, type);
    words_follow(&wanted, source);
    if (accepted(struct_scan(source, &wanted, &arena, &scan)))
        check_scan(&scan);
    chipd_dtype dtype;
    if (image_calls_type(source, "k", size % 3, &dtype))
        REQUIRE(!dtype || chipd_dtype_size(dtype) == 4);
    source_quote(&(struct text){0}, source, 0, size / 2);
    source_unquote(source);
    free(type);
    free(source);
    return 0;
}
