/* Files, built into the program as C strings. The build lists each as a dependency. */
#pragma once

#define EMBED_FILE(name, path)                                                                   \
    extern const char name[] __attribute__((visibility("hidden"))),                              \
        name##_end[] __attribute__((visibility("hidden")));                                      \
    __asm__(".pushsection .rodata\n.globl " #name ", " #name "_end\n" #name ":\n.incbin \"" path \
            "\"\n" #name "_end:\n.byte 0\n.popsection")
#define EMBEDDED_SIZE(name) ((uintptr_t)name##_end - (uintptr_t)(name))

/* One of the source tree. */
#define EMBED(name, path) EMBED_FILE(name, SOURCE_ROOT "/" path)
