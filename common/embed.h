/* Files of the source tree, built into the program as C strings. The build lists each as a
 * dependency. */
#pragma once

#define EMBED(name, path)                                                                         \
    extern const char name[] __attribute__((visibility("hidden")));                               \
    __asm__(".pushsection .rodata\n.globl " #name "\n" #name ":\n.incbin \"" SOURCE_ROOT "/" path \
            "\"\n.byte 0\n"                                                                       \
            ".popsection")
