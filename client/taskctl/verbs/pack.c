/* `taskctl pack`, which makes a callable from a kernel, or from an orchestration and its
 * children. */
#include "client/taskctl/base/file_type.h"
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/overwrite.h"
#include "client/taskctl/base/path.h"
#include "client/taskctl/base/program.h"
#include "client/taskctl/base/scratch.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/operands/callable.h"
#include "client/taskctl/values/number.h"
#include "core/base/embed.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* taskctl carries these headers, so that an orchestration compiles wherever taskctl runs. */
EMBED(types_header, "include/chipd/types.h");
EMBED(orchestration_header, "include/chipd/orchestration.h");

/* write_headers() writes those headers to scratch files, and returns the folder to include them
 * from. */
static const char *write_headers(void) {
    mkdir(scratch_path("chipd"), 0700);
    scratch_text("chipd/types.h", types_header);
    scratch_text("chipd/orchestration.h", orchestration_header);
    return scratch_path("");
}

/* compile() builds an orchestration with $CC, and returns the shared object. */
static struct bytes compile(const struct command *command, const char *path) {
    const char *compiler = getenv("CC"), *object = scratch_path("orchestration.so");
    /* The object holds nothing that varies between builds, so one input packs to the same bytes. */
    const char *fixed[] = {"-shared",
                           "-fPIC",
                           "-O2",
                           "-s",
                           "-Wl,--build-id=none",
                           "-Werror=implicit-function-declaration",
                           "-I",
                           write_headers(),
                           "-o",
                           object,
                           "-xc", /* or a compiler would take NAME.C for C++ */
                           *path == '-' || *path == '@' ? format("./%s", path) : path,
                           "-lm"};
    char *words = format("%s", compiler && *compiler ? compiler : "cc");
    const char **argv =
        allocate((strlen(words) + COUNT_OF(fixed) + command->given_count + 1) * sizeof(void *));
    size_t count = 0;
    while (words) {
        const char *word = strsep(&words, " ");
        if (*word)
            argv[count++] = word;
    }
    for (size_t i = 0; i < command->given_count; i++)
        if (command->given[i].option == OPTION_DEFINE || command->given[i].option == OPTION_INCLUDE)
            argv[count++] =
                format("%s%s", option_name(command->given[i].option), command->given[i].value);
    memcpy(&argv[count], fixed, sizeof fixed);
    const char *output;
    if (!program_run(argv, &output))
        fail(CHIPD_ERR_BUILD, "%s: the build failed:\n%s", path, output);
    if (*output)
        note("%s: the compiler printed:\n%s", path, output);
    return file_read(object);
}

/* The parts of [ID=]FILE[+FILE][:KERNEL]. A part that is absent is NULL. */
struct child_operand {
    const char *id;
    const char *path;
    const char *kernel;
    const char *other; /* The file for the other backend. */
};

/* split_child() takes an operand apart. It does not split what is the name of a file as it
 * stands. */
static struct child_operand split_child(const char *text) {
    struct child_operand child = {.path = text};
    size_t digits = strspn(text, "-0123456789");
    if (digits && text[digits] == '=' && !path_exists(text)) {
        child.id = format("%.*s", (int)digits, text);
        child.path = text + digits + 1;
    }
    child.kernel = callable_split_kernel_name(&child.path);
    if (path_exists(child.path))
        return child;
    for (const char *plus = strchr(child.path, '+'); plus; plus = strchr(plus + 1, '+')) {
        const char *first = format("%.*s", (int)(plus - child.path), child.path);
        if (path_exists(first))
            return (struct child_operand){child.id, first, child.kernel, plus + 1};
    }
    return child;
}

/* with_other() combines a kernel with the operand's file for the other backend, if it names one. */
static chipd_callable *with_other(const struct command *command, struct child_operand operand,
                                  const char *signature, chipd_callable *kernel) {
    if (!operand.other)
        return kernel;
    const chipd_callable *other = callable_load(command, operand.other, file_read(operand.other),
                                                operand.kernel, signature, NULL);
    check_in(operand.other, chipd_kernel_combine(kernel, other, &kernel));
    return callable_keep(kernel);
}

/* read_children() loads all operands after the first. A child with no id gets the one after the
 * previous child's. */
static chipd_child *read_children(const struct command *command) {
    chipd_child *children = allocate(command->operand_count * sizeof *children);
    int64_t next_id = 0;
    for (size_t i = 1; i < command->operand_count; i++) {
        struct child_operand operand = split_child(command->operands[i]);
        chipd_child *child = &children[i - 1];
        struct number id =
            number_parse(operand.id ? operand.id : format("%lld", (long long)next_id), CHIPD_I32,
                         format("the id of %s", operand.path));
        memcpy(&child->id, id.bytes, sizeof child->id);
        next_id = (int64_t)child->id + 1;
        child->name = operand.kernel ? operand.kernel : path_stem(operand.path);
        child->kernel = with_other(command, operand, NULL,
                                   callable_load(command, operand.path, file_read(operand.path),
                                                 operand.kernel, NULL, NULL));
    }
    return children;
}

static chipd_callable *pack_composite(const struct command *command, struct bytes content) {
    const char *path = command->operands[0];
    if (command->values[OPTION_KERNEL])
        fail_usage("name a child's kernel as FILE.cl:KERNEL, not with --kernel");
    if (ends_with(path, ".c") && memchr(content.data, '\0', content.size))
        fail_usage("%s is not UTF-8 text; save it as UTF-8 rather than UTF-16", path);
    chipd_child *children = read_children(command);
    struct bytes object = ends_with(path, ".c") ? compile(command, path) : content;
    chipd_callable *callable;
    check(chipd_composite_create(
        CHIPD_COMPOSITE_SPEC(.binary = object.data, .binary_size = object.size,
                             .name = path_base_name(path), .entry = command->values[OPTION_ENTRY],
                             .signature = command->values[OPTION_SIGNATURE], .children = children,
                             .child_count = command->operand_count - 1),
        &callable));
    return callable_keep(callable);
}

static chipd_callable *pack(const struct command *command) {
    struct child_operand first = split_child(command->operands[0]);
    struct bytes content = file_read(first.path);
    if (!first.id && !first.kernel &&
        (ends_with(first.path, ".c") || callable_is_host_object(content)))
        return pack_composite(command, content);
    if (command->operand_count > 1 || first.id || command->values[OPTION_ENTRY])
        fail_usage("children and --entry need an orchestration to come first: a .c file, or a "
                   "shared object compiled from any language");
    command = callable_move_kernel_to_option(command);
    first.kernel = command->values[OPTION_KERNEL];
    return with_other(command, first, command->values[OPTION_SIGNATURE],
                      callable_load_with_options(command, first.path, content, NULL));
}

static void note_inputs(const struct command *command) {
    for (size_t i = 0; i < command->operand_count; i++) {
        struct child_operand input = split_child(command->operands[i]);
        overwrite_note_input(input.path, CONTENT_SOURCE);
        if (input.other)
            overwrite_note_input(input.other, CONTENT_SOURCE);
    }
}

static void run_pack(const struct command *command) {
    const char *output = command->values[OPTION_OUTPUT];
    if (!output)
        fail_usage("name the callable to write, with -o FILE");
    note_inputs(command);
    overwrite_check_output(option_name(OPTION_OUTPUT), output, CONTENT_CALLABLE);
    file_check_writable(output);
    chipd_callable *callable = pack(command);
    if (command->values[OPTION_FOR_DEVICE]) {
        check(chipd_compile_for_device(connection_get(command), callable, &callable));
        callable_keep(callable);
    } else if (command->values[OPTION_WORKER] || command->values[OPTION_DEVICE] ||
               command->values[OPTION_PRIVATE]) {
        fail_usage("pack needs a worker only with --for-device");
    }
    check(chipd_callable_save(callable, output));
    put_text(outcome_json(), "path", output);
    put_text(outcome_json(), "hash", callable_hash_text(callable));
    put_count(outcome_json(), "bytes", chipd_callable_inspect(callable)->size);
}

const struct verb pack_verb = {
    .name = "pack",
    .operands = "-o FILE [ORCHESTRATION.c|.so] [ID=]KERNEL.cl[+KERNEL.cu][:NAME]...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Make a callable from a kernel, or from an orchestration and its children",
    .example = "taskctl pack -o app.call orchestration.c add.cl mul.cl",
    .options = OPTION_LIST(OPTION_OUTPUT, OPTION_ENTRY, OPTION_FOR_DEVICE, BUILD_OPTIONS,
                           WORKER_OPTIONS, OUTPUT_OPTIONS),
    .run = run_pack,
};
