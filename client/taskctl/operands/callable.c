/* Making callables from files, and refusing files that are none. */
#include "client/taskctl/operands/callable.h"

#include "client/taskctl/base/file_type.h"
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/overwrite.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/formats/tensor_file.h"
#include "client/taskctl/operands/sweep_point.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

static void destroy_callable(void *callable) {
    chipd_callable_destroy(callable);
}

chipd_callable *callable_keep(chipd_callable *callable) {
    at_end(destroy_callable, callable);
    connection_prefer_backend(chipd_callable_inspect(callable)->backend);
    return callable;
}

/* add_quoted() adds an option to the compiler's, with its value in quotes. */
static void add_quoted(FILE *out, const char *option, const char *value) {
    fprintf(out, " %s \"", option);
    for (; *value; value++)
        fprintf(out, "%s%c", strchr("\"\\", *value) ? "\\" : "", *value);
    fputc('"', out);
}

/* is_swept() says whether the point sets the macro of a -D, which it then replaces. */
static bool is_swept(const struct sweep_point *point, const char *macro) {
    const struct setting *setting =
        sweep_point_find(point, format("%.*s", (int)strcspn(macro, "="), macro));
    return setting && setting->kind == SETTING_MACRO;
}

/* build_options() returns the compiler's options, from the command line and from the point's
 * macros. */
static const char *build_options(const struct command *command, const struct sweep_point *point) {
    struct growing_text options;
    text_begin(&options);
    for (const struct given_option *at = command->given; at < command->given + command->given_count;
         at++) {
        if (at->option == OPTION_INCLUDE ||
            (at->option == OPTION_DEFINE && !is_swept(point, at->value)))
            add_quoted(options.out, option_name(at->option), at->value);
        else if (at->option == OPTION_OPTIONS)
            fprintf(options.out, " %s", at->value);
    }
    for (size_t i = 0; point && i < point->count; i++) {
        const struct setting *setting = &point->settings[i];
        if (setting->kind == SETTING_MACRO)
            add_quoted(options.out, "-D", format("%s=%s", setting->name, setting->value));
    }
    return text_end(&options);
}

const char *callable_split_kernel_name(const char **path) {
    const char *colon = strrchr(*path, ':');
    /* A name may have colons of its own, as in FILE:space::kernel. It has no dot and no slash. */
    for (const char *at = colon; at && at > *path && !strchr("./", *at); at--)
        if (*at == ':')
            colon = at;
    if (!colon || strpbrk(colon, "./") || access(*path, F_OK) == 0)
        return NULL;
    *path = format("%.*s", (int)(colon - *path), *path);
    return colon + 1;
}

const struct command *callable_move_kernel_to_option(const struct command *command) {
    const char *path = command->operands[0];
    const char *kernel = callable_split_kernel_name(&path);
    if (!kernel)
        return command;
    if (command->values[OPTION_KERNEL])
        fail_usage("name the kernel as FILE:KERNEL or with --kernel, not both");
    struct command *changed = allocate(sizeof *changed);
    *changed = *command;
    changed->operands = allocate(sizeof(void *));
    changed->operands[0] = path;
    changed->values[OPTION_KERNEL] = kernel;
    return changed;
}

bool callable_is_packed(const char *path, struct bytes content) {
    return chipd_is_callable(content.data, content.size) || ends_with(path, ".call");
}

bool callable_is_host_object(struct bytes content) {
    Elf64_Ehdr header = {0};
    memcpy(&header, content.data, content.size < sizeof header ? content.size : sizeof header);
    return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine != EM_CUDA;
}

/* describe_other_file() says what a file is if it cannot be a kernel. Otherwise it returns NULL. */
static const char *describe_other_file(const char *path, struct bytes content) {
    const struct file_type *file_type = file_type_of(path);
    if (file_type && file_type->contents == CONTENT_SOURCE)
        return NULL;
    if (file_type && !(file_type->contents & CONTENT_SOURCE))
        return file_type->description;
    if (!content.size || strlen(content.data) != content.size)
        return NULL;
    const char *start = content.data + strspn(content.data, " \t\r\n\xef\xbb\xbf");
    if (*start == '{')
        return "a JSON file";
    /* A source defines a function, or includes a file that does. */
    return strpbrk(start, "(#") ? NULL : "a file of text or numbers";
}

/* check_is_source() refuses a file that is plainly no kernel, with a better message than a
 * compiler would give. */
static void check_is_source(const char *path, struct bytes content) {
    if (format_from_content(content))
        fail_usage("%s is %s, not a kernel or a callable", path,
                   format_from_content(content) == FORMAT_NPZ ? "an archive or a recording"
                                                              : "an array");
    format_refuse_foreign(path, content);
    const char *other = describe_other_file(path, content);
    if (other)
        fail_usage(
            "%s is %s, not a kernel or a callable; taskctl reads tensors from .npy, .npz and "
            ".safetensors files",
            path, other);
    /* The library names the encoding of a file that has zero bytes. */
    bool has_kernel =
        strlen(content.data) != content.size ||
        (strstr(content.data, "kernel") && !strstr(content.data, "chipd/orchestration.h"));
    if ((ends_with(path, ".c") && !has_kernel) || callable_is_host_object(content))
        fail_usage("%s is not a kernel; an orchestration comes first in taskctl pack", path);
}

chipd_callable *callable_load(const struct command *command, const char *path, struct bytes content,
                              const char *kernel, const char *signature,
                              const struct sweep_point *point) {
    chipd_callable *callable;
    chipd_status status;
    overwrite_note_input(path, CONTENT_SOURCE);
    if (callable_is_packed(path, content)) {
        if (kernel || signature)
            fail_usage("%s is packed already, so its kernel and signature are fixed", path);
        status = chipd_callable_parse(content.data, content.size, &callable);
    } else {
        check_is_source(path, content);
        status = chipd_kernel_create(
            CHIPD_KERNEL_SPEC(.binary = content.data, .binary_size = content.size, .path = path,
                              .entry = kernel, .options = build_options(command, point),
                              .signature = signature),
            &callable);
    }
    if (status)
        fail(status, "%s: %s", path, chipd_error());
    const chipd_callable_info *info = chipd_callable_inspect(callable_keep(callable));
    for (size_t i = 0; !callable_is_packed(path, content) && i < info->header_count; i++)
        overwrite_note_header(info->headers[i]);
    return callable;
}

chipd_callable *callable_load_with_options(const struct command *command, const char *path,
                                           struct bytes content, const struct sweep_point *point) {
    if (*build_options(command, point) && callable_is_packed(path, content))
        fail_usage("%s is packed already; give -D and other build options to taskctl pack", path);
    return callable_load(command, path, content, command->values[OPTION_KERNEL],
                         command->values[OPTION_SIGNATURE], point);
}

const char *callable_hash_text(const chipd_callable *callable) {
    const char *text = "";
    for (size_t i = 0; i < CHIPD_HASH_BYTES; i++)
        text = format("%s%02x", text, chipd_callable_inspect(callable)->hash[i]);
    return text;
}

static void destroy_args(void *args) {
    chipd_args_destroy(args);
}

chipd_args *args_create_for_command(void) {
    chipd_args *args;
    check(chipd_args_create(&args));
    at_end(destroy_args, args);
    return args;
}
