#include "source.h"

#include "formats/tensor_file.h"
#include "outcome.h"

#include <elf.h>
#include <string.h>

static void destroy_callable(void *callable) {
    chipd_callable_destroy(callable);
}

chipd_callable *keep_callable(chipd_callable *callable) {
    at_end(destroy_callable, callable);
    return callable;
}

static const char *build_options(const struct command *command) {
    const char *options = "";
    for (size_t i = 0; i < command->given_count; i++) {
        const char *macro = command->given[i].value;
        if (command->given[i].option != OPTION_DEFINE)
            continue;
        /* Drivers split their options at spaces, and each has its own idea of quotes. */
        if (!*macro || strpbrk(macro, " \t\r\n\"'\\"))
            fail_usage("-D '%s': give NAME or NAME=VALUE without spaces, quotes or backslashes",
                       macro);
        options = format("%s%s-D%s", options, *options ? " " : "", macro);
    }
    return options;
}

static bool is_packed(const char *path, struct bytes content) {
    return chipd_is_callable(content.data, content.size) || ends_with(path, ".call");
}

static void check_is_source(const char *path, struct bytes content) {
    if (format_of(content))
        fail_usage("%s is an array, not a kernel or a callable", path);
    if (ends_with(path, ".c") || strncmp(content.data, ELFMAG, SELFMAG) == 0)
        fail_usage("%s is not a kernel; an orchestration comes first in taskctl pack", path);
    if (ends_with(path, ".cu") || ends_with(path, ".ptx") || ends_with(path, ".spv"))
        fail(CHIPD_ERR_UNSUPPORTED, "%s: chipd takes kernels in OpenCL C only", path);
    if (strlen(content.data) != content.size)
        fail(CHIPD_ERR_FILE, "%s is neither a callable nor UTF-8 text", path);
}

chipd_callable *callable_from(const struct command *command, const char *path, struct bytes content,
                              const char *kernel, const char *signature) {
    chipd_callable *callable;
    chipd_status status;
    if (is_packed(path, content)) {
        if (kernel || signature)
            fail_usage("%s is packed already, so its kernel and signature are fixed", path);
        status = chipd_callable_parse(content.data, content.size, &callable);
    } else {
        check_is_source(path, content);
        status = chipd_kernel_create(
            CHIPD_KERNEL_SPEC(.binary = content.data, .name = base_name(path), .entry = kernel,
                              .options = build_options(command), .signature = signature),
            &callable);
    }
    if (status)
        fail(status, "%s: %s", path, chipd_error());
    return keep_callable(callable);
}

chipd_callable *only_callable_from(const struct command *command, const char *path,
                                   struct bytes content) {
    if (command->values[OPTION_DEFINE] && is_packed(path, content))
        fail_usage("%s is packed already; give -D to taskctl pack", path);
    return callable_from(command, path, content, command->values[OPTION_KERNEL],
                         command->values[OPTION_SIGNATURE]);
}

const char *hash_text(const chipd_callable *callable) {
    const char *text = "";
    for (size_t i = 0; i < CHIPD_HASH_BYTES; i++)
        text = format("%s%02x", text, chipd_callable_inspect(callable)->hash[i]);
    return text;
}

static void destroy_args(void *args) {
    chipd_args_destroy(args);
}

chipd_args *new_args(void) {
    chipd_args *args;
    check(chipd_args_create(&args));
    at_end(destroy_args, args);
    return args;
}
