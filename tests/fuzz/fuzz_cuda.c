/* What is read from CUDA's binaries and sources before a driver or a compiler sees them. */
#include "core/base/base.h"
#include "core/source/cuda_formats.h"
#include "daemon/backend/cuda/binary.h"
#include "daemon/backend/cuda/declarations.h"
#include "daemon/backend/cuda/layout.h"
#include "daemon/backend/cuda/ptx.h"
#include "daemon/backend/cuda/symbols.h"
#include "tests/fuzz/support/fuzz.h"

static void read_debug_info(const char *ptx, struct arena *arena) {
    const struct dwarf_entry *kernel = dwarf_find_function(ptx, "k", arena);
    for (const struct dwarf_entry *at = kernel ? kernel->first_child : NULL; at; at = at->next) {
        const chipd_record *record = layout_of_parameter(at, arena);
        REQUIRE(!record || record->info.bytes);
    }
}

static void read_ptx(const char *ptx, size_t size, struct arena *arena) {
    static const size_t sizes[] = {8, 4, 8, 16, 1};
    struct symbols symbols;
    const char *symbol, *name;
    const chipd_signature *signature;
    read_debug_info(ptx, arena);
    MUST(ptx_list_kernels(ptx, arena, &symbols));
    for (size_t i = 0; i < min_u64(symbols.count, 2); i++)
        REQUIRE(is_alignment(cuda_binary_traits(ptx, size, symbols.all[i]).alignment));
    if (accepted(symbols_choose(&symbols, "", arena, &symbol, &name)) &&
        accepted(cuda_binary_signature(&(chipd_callable_info){.binary = ptx, .binary_size = size},
                                       symbol, sizes, COUNT_OF(sizes), arena, &signature)))
        check_signature(signature);
}

static void read_source(const char *source, struct arena *arena) {
    chipd_parameter parameters[3] = {{"arg0"}, {"arg1"}, {"arg2"}};
    const char *entry = cuda_only_kernel(source, arena);
    cuda_name_parameters(source, entry ? entry : "ns::k<1>", parameters, COUNT_OF(parameters),
                         arena);
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        REQUIRE(*parameters[i].name &&
                (!parameters[i].type_name || is_printable(parameters[i].type_name)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(arena_release) struct arena arena = {0};
    /* A callable's binary has a zero after it. */
    char *bytes = calloc(size + 1, 1);
    REQUIRE(bytes);
    memcpy(bytes, data, size);
    if (!accepted(cuda_binary_check(bytes, size)))
        read_source(bytes, &arena);
    else if (cuda_format_of(bytes, size) == CUDA_PTX)
        read_ptx(bytes, size, &arena);
    free(bytes);
    return 0;
}
