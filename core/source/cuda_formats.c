/* A cubin is an ELF file, a fatbin has a magic number, and PTX starts with ".version". */
#include "core/source/cuda_formats.h"

#include "core/base/base.h"
#include "core/source/c_tokens.h"

#include <elf.h>
#include <string.h>

#define FATBIN_MAGIC "\x50\xed\x55\xba"
/* PTX begins with its version, after comments that are shorter than this. */
#define PTX_HEAD_BYTES (16 * KIB)

enum cuda_format cuda_format_of(const void *bytes, size_t size) {
    Elf64_Ehdr elf = {0};
    memcpy(&elf, bytes, min_u64(size, sizeof elf));
    if (size >= sizeof elf && memcmp(elf.e_ident, ELFMAG, SELFMAG) == 0 && elf.e_machine == EM_CUDA)
        return CUDA_CUBIN;
    if (size >= 16 && memcmp(bytes, FATBIN_MAGIC, 4) == 0)
        return CUDA_FATBIN;
    char head[PTX_HEAD_BYTES] = "";
    const char *at = memcpy(head, bytes, min_u64(size, sizeof head - 1));
    bool is_ptx = token_is(token_next(&at), ".") && token_is(token_next(&at), "version");
    return is_ptx ? CUDA_PTX : CUDA_NO_BINARY;
}
