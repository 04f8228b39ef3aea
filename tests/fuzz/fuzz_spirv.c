/* A SPIR-V module, read for its only kernel and for one by name. */
#include "core/source/spirv.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(arena_release) struct arena arena = {0};
    struct spirv_kernel kernel;
    if (accepted(spirv_read(data, size, "", &arena, &kernel)) ||
        accepted(spirv_read(data, size, "k", &arena, &kernel))) {
        REQUIRE(spirv_recognize(data, size) && strlen(kernel.entry) < size);
        check_signature(kernel.signature);
    }
    return 0;
}
