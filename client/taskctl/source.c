#include "source.h"

#include "claims.h"
#include "connection.h"
#include "formats/tensor_file.h"
#include "outcome.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

static void destroy_callable(void *callable) {
    chipd_callable_destroy(callable);
}

chipd_callable *keep_callable(chipd_callable *callable) {
    at_end(destroy_callable, callable);
    prefer_backend(chipd_callable_inspect(callable)->backend);
    return callable;
}

static void add_quoted(FILE *out, const char *option, const char *value) {
    fprintf(out, " %s \"", option);
    for (; *value; value++)
        fprintf(out, "%s%c", strchr("\"\\", *value) ? "\\" : "", *value);
    fputc('"', out);
}

static bool is_swept(const struct variant *variant, const char *macro) {
    const struct setting *setting =
        variant_find(variant, format("%.*s", (int)strcspn(macro, "="), macro));
    return setting && setting->kind == SETTING_MACRO;
}

static const char *build_options(const struct command *command, const struct variant *variant) {
    struct growing_text options;
    text_begin(&options);
    for (const struct given *at = command->given; at < command->given + command->given_count;
         at++) {
        if (at->option == OPTION_INCLUDE ||
            (at->option == OPTION_DEFINE && !is_swept(variant, at->value)))
            add_quoted(options.out, option_name(at->option), at->value);
        else if (at->option == OPTION_OPTIONS)
            fprintf(options.out, " %s", at->value);
    }
    for (size_t i = 0; variant && i < variant->count; i++) {
        const struct setting *setting = &variant->settings[i];
        if (setting->kind == SETTING_MACRO)
            add_quoted(options.out, "-D", format("%s=%s", setting->name, setting->value));
    }
    return text_end(&options);
}

const char *cut_kernel_name(const char **path) {
    const char *colon = strrchr(*path, ':');
    /* As in FILE:space::kernel. */
    for (const char *at = colon; at && at > *path && !strchr("./", *at); at--)
        colon = *at == ':' ? at : colon;
    if (!colon || strpbrk(colon, "./") || access(*path, F_OK) == 0)
        return NULL;
    *path = format("%.*s", (int)(colon - *path), *path);
    return colon + 1;
}

const struct command *with_kernel_option(const struct command *command) {
    const char *path = command->operands[0], *kernel = cut_kernel_name(&path);
    if (!kernel)
        return command;
    if (command->values[OPTION_KERNEL])
        fail_usage("name the kernel as FILE:KERNEL or with --kernel, not both");
    struct command *changed = memcpy(allocate(sizeof *changed), command, sizeof *changed);
    changed->operands = allocate(sizeof(void *));
    changed->operands[0] = path;
    changed->values[OPTION_KERNEL] = kernel;
    return changed;
}

bool is_packed(const char *path, struct bytes content) {
    return chipd_is_callable(content.data, content.size) || ends_with(path, ".call");
}

bool is_host_object(struct bytes content) {
    Elf64_Ehdr header = {0};
    memcpy(&header, content.data, content.size < sizeof header ? content.size : sizeof header);
    return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine != EM_CUDA;
}

/* Says what a file is, if it cannot be a kernel. Otherwise gives NULL. */
static const char *describe_other_file(const char *path, struct bytes content) {
    const struct promise *promise = promise_of(path);
    if (promise && promise->contents == CONTENT_SOURCE)
        return NULL;
    if (promise && !(promise->contents & CONTENT_SOURCE))
        return promise->description;
    if (!content.size || strlen(content.data) != content.size)
        return NULL;
    const char *start = content.data + strspn(content.data, " \t\r\n\xef\xbb\xbf");
    if (*start == '{')
        return "a JSON file";
    /* A source defines a function, or includes a file that does. */
    return strpbrk(start, "(#") ? NULL : "a file of text or numbers";
}

static void check_is_source(const char *path, struct bytes content) {
    if (format_of(content))
        fail_usage("%s is %s, not a kernel or a callable", path,
                   format_of(content) == FORMAT_NPZ ? "an archive or a recording" : "an array");
    refuse_foreign_format(path, content);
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
    if ((ends_with(path, ".c") && !has_kernel) || is_host_object(content))
        fail_usage("%s is not a kernel; an orchestration comes first in taskctl pack", path);
}

chipd_callable *callable_from(const struct command *command, const char *path, struct bytes content,
                              const char *kernel, const char *signature,
                              const struct variant *variant) {
    chipd_callable *callable;
    chipd_status status;
    claim_input(path, CONTENT_SOURCE);
    if (is_packed(path, content)) {
        if (kernel || signature)
            fail_usage("%s is packed already, so its kernel and signature are fixed", path);
        status = chipd_callable_parse(content.data, content.size, &callable);
    } else {
        check_is_source(path, content);
        status = chipd_kernel_create(
            CHIPD_KERNEL_SPEC(.binary = content.data, .binary_size = content.size, .path = path,
                              .entry = kernel, .options = build_options(command, variant),
                              .signature = signature),
            &callable);
    }
    if (status)
        fail(status, "%s: %s", path, chipd_error());
    const chipd_callable_info *info = chipd_callable_inspect(keep_callable(callable));
    for (size_t i = 0; !is_packed(path, content) && i < info->header_count; i++)
        claim_header(info->headers[i]);
    return callable;
}

chipd_callable *only_callable_from(const struct command *command, const char *path,
                                   struct bytes content, const struct variant *variant) {
    if (*build_options(command, variant) && is_packed(path, content))
        fail_usage("%s is packed already; give -D and other build options to taskctl pack", path);
    return callable_from(command, path, content, command->values[OPTION_KERNEL],
                         command->values[OPTION_SIGNATURE], variant);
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
