/* Checking a binary's headers, and making a signature from the sizes of its parameters. */
#include "daemon/backend/cuda/binary.h"

#include "core/base/error.h"
#include "core/callable/signature.h"
#include "core/source/cuda_formats.h"
#include "core/tensor/record.h"
#include "daemon/backend/analysis/ptx_code.h"
#include "daemon/backend/cuda/ptx.h"

#include <elf.h>
#include <string.h>

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t body_bytes;
};

struct kernel_traits cuda_binary_traits(const void *bytes, size_t size, const char *symbol) {
    enum cuda_format format = cuda_format_of(bytes, size);
    if (format == CUDA_PTX)
        return ptx_read_traits(bytes, symbol);
    struct kernel_traits traits = UNKNOWN_TRAITS;
    /* A cubin's symbol table names what it calls. A fatbin may be compressed, which hides that. */
    if (format == CUDA_CUBIN)
        traits.prints = memmem(bytes, size, "vprintf", sizeof "vprintf") != NULL;
    return traits;
}

static bool cubin_is_whole(const uint8_t *bytes, size_t size) {
    Elf64_Ehdr header;
    Elf64_Shdr section;
    memcpy(&header, bytes, sizeof header);
    if (!range_inside(header.e_shoff, header.e_shnum * sizeof section, size) ||
        !range_inside(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), size))
        return false;
    for (size_t i = 0; i < header.e_shnum; i++) {
        memcpy(&section, bytes + header.e_shoff + i * sizeof section, sizeof section);
        if (section.sh_type == SHT_PROGBITS &&
            !range_inside(section.sh_offset, section.sh_size, size))
            return false;
    }
    return true;
}

chipd_status cuda_binary_check(const void *bytes, size_t size) {
    enum cuda_format format = cuda_format_of(bytes, size);
    struct fatbin_header fat = {0};
    memcpy(&fat, bytes, min_u64(size, sizeof fat));
    if (!format)
        return FAIL(CHIPD_ERR_CALLABLE, "it is not PTX, a cubin or a fatbin");
    if ((format == CUDA_CUBIN && !cubin_is_whole(bytes, size)) ||
        (format == CUDA_FATBIN && !range_inside(fat.header_bytes, fat.body_bytes, size)))
        return FAIL(CHIPD_ERR_CALLABLE, "the binary is cut short");
    return CHIPD_OK;
}

/* Takes a declared parameter, if it has as many bytes as the kernel's. */
static chipd_status use_declared(const chipd_parameter *declared, size_t bytes,
                                 chipd_parameter *out) {
    size_t own = bytes; /* a scalar without a type takes any size */
    if (is_tensor(declared->direction))
        own = sizeof(uint64_t);
    else if (declared->dtype)
        own = type_size(parameter_type(declared));
    if (declared->direction == CHIPD_LOCAL)
        return FAIL(CHIPD_ERR_ARGUMENT, "a CUDA kernel's local memory comes last");
    if (own != bytes)
        return FAIL(CHIPD_ERR_ARGUMENT, "declared with %zu bytes, but the kernel's has %zu", own,
                    bytes);
    *out = *declared;
    out->rank = -1;
    return CHIPD_OK;
}

/* Describes a parameter that nobody has declared. Unless PTX shows otherwise, 8 bytes are a
 * pointer. */
static chipd_status infer_parameter(const char *ptx, const char *symbol, size_t index, size_t bytes,
                                    struct arena *arena, chipd_parameter *out) {
    *out = (chipd_parameter){.name = parameter_default_name(arena, index),
                             .direction = bytes == sizeof(uint64_t) ? CHIPD_ANY_TAG : CHIPD_SCALAR,
                             .lanes = 1,
                             .rank = -1};
    if (!out->name)
        return FAIL_NO_MEMORY();
    if (ptx)
        ptx_describe_parameter(ptx, symbol, index, bytes, out);
    if (out->direction == CHIPD_SCALAR)
        out->element_bytes = bytes;
    return CHIPD_OK;
}

chipd_status cuda_binary_signature(const chipd_callable_info *callable, const char *symbol,
                                   const size_t *sizes, size_t count, struct arena *arena,
                                   const chipd_signature **out) {
    CLEANUP(arena_release) struct arena scratch = {0};
    const chipd_signature *declared = callable->signature;
    bool is_ptx = cuda_format_of(callable->binary, callable->binary_size) == CUDA_PTX;
    const char *ptx = is_ptx ? callable->binary : NULL;
    const char *shared = ptx ? ptx_shared_array(ptx, symbol, &scratch) : NULL;
    size_t declared_count = declared ? declared->count : 0;
    bool declares_shared =
        declared_count && declared->parameters[declared_count - 1].direction == CHIPD_LOCAL;
    if (declares_shared)
        declared_count--; /* the driver does not count shared memory as a parameter */
    if (declared && declared_count != count)
        return FAIL(
            CHIPD_ERR_ARGUMENT,
            "the signature declares %zu parameters, but the kernel has %zu; a binary's must "
            "all be declared, in order",
            declared_count, count);
    chipd_parameter *all = arena_array(&scratch, count + 1, sizeof *all);
    if (!all)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++) {
        if (declared)
            TRY_IN(use_declared(&declared->parameters[i], sizes[i], &all[i]), "parameter '%s'",
                   declared->parameters[i].name);
        else
            TRY(infer_parameter(ptx, symbol, i, sizes[i], &scratch, &all[i]));
    }
    if (declares_shared)
        shared = declared->parameters[count].name;
    if (shared)
        all[count++] = (chipd_parameter){.name = shared, .direction = CHIPD_LOCAL, .rank = -1};
    return signature_create(arena, all, count, out);
}
