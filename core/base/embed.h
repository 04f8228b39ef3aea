/* Building files into the program as C strings. The build must list each such file as a
 * dependency. */
#pragma once

/* EMBED_FILE() defines `name` as the content of the file at `path`, with a zero byte after it. */
#define EMBED_FILE(name, path)                                                                   \
    extern const char name[] __attribute__((visibility("hidden"))),                              \
        name##_end[] __attribute__((visibility("hidden")));                                      \
    __asm__(".pushsection .rodata\n.globl " #name ", " #name "_end\n" #name ":\n.incbin \"" path \
            "\"\n" #name "_end:\n.byte 0\n.popsection")
/* EMBEDDED_SIZE() is the size of an embedded file, without that zero byte. */
#define EMBEDDED_SIZE(name) ((uintptr_t)name##_end - (uintptr_t)(name))

/* EMBED() is EMBED_FILE() for a path from the root of the source tree. */
#define EMBED(name, path) EMBED_FILE(name, SOURCE_ROOT "/" path)
