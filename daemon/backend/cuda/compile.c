/* The compiler spells the types of a kernel's parameters out in the symbol of an empty kernel from
 * kernels/builtin/probe.cuh, so nothing has to run. The names come from the source's text, and the
 * members of structs from debug information. */
#include "daemon/backend/cuda/compile.h"

#include "core/base/embed.h"
#include "core/base/error.h"
#include "core/callable/signature.h"
#include "core/source/c_tokens.h"
#include "core/tensor/record.h"
#include "daemon/backend/cuda/declarations.h"
#include "daemon/backend/cuda/layout.h"
#include "daemon/backend/cuda/ptx.h"
#include "daemon/backend/cuda/symbols.h"

#include <string.h>

EMBED(cuda_probe_source, "kernels/builtin/probe.cuh");
EMBED(dialect_source, "kernels/builtin/opencl_dialect.cuh");
EMBED(cuda_copy_job_source, "kernels/builtin/copy_job.h");
EMBED(cuda_copy_source, "kernels/builtin/copy.cl");

/* The parts of a type's code, as probe.cuh puts them together. */
#define CODE_DTYPE(code) ((chipd_dtype)((code)&31))
#define CODE_LANES(code) ((uint32_t)((code) >> 5 & 7))
#define CODE_IS_POINTER(code) ((code) >> 8 & 1)
#define CODE_IS_CONST(code) ((code) >> 9 & 1)
#define CODE_BYTES(code) ((code) >> 10)

/* Returns the three texts as one, in the arena, or NULL. */
static const char *joined(struct arena *arena, const char *a, const char *b, const char *c) {
    char *text = arena_alloc(arena, strlen(a) + strlen(b) + strlen(c) + 1);
    if (text)
        stpcpy(stpcpy(stpcpy(text, a), b), c);
    return text;
}

static chipd_direction direction_of(uint64_t code) {
    if (!CODE_IS_POINTER(code))
        return CHIPD_SCALAR;
    return CODE_IS_CONST(code) ? CHIPD_IN : CHIPD_ANY_TAG;
}

static chipd_status read_code(uint64_t code, size_t index, struct arena *arena,
                              chipd_parameter *out) {
    *out = (chipd_parameter){.name = parameter_default_name(arena, index),
                             .direction = direction_of(code),
                             .dtype = CODE_DTYPE(code),
                             .lanes = CODE_LANES(code),
                             .rank = -1,
                             .element_bytes = CODE_BYTES(code)};
    /* CUDA packs three lanes, where OpenCL pads them. */
    if (out->lanes == 3 && CODE_IS_POINTER(code))
        out->lanes = 1;
    else if (out->lanes == 3)
        out->element_bytes = 0;
    return out->name ? CHIPD_OK : FAIL_NO_MEMORY();
}

static bool has_parameter_named(const struct cuda_compiled *compiled, const char *name) {
    for (size_t i = 0; i < compiled->count; i++)
        if (strcmp(compiled->parameters[i].name, name) == 0)
            return true;
    return false;
}

/* Reads the parameters from the probe's symbol, in which each code is mangled as "Ly" and a number.
 */
static chipd_status read_parameters(const char *text, struct arena *arena,
                                    struct cuda_compiled *out) {
    const char *codes = strstr(out->program.symbols[1], "chipd_codes");
    out->count = 0;
    out->parameters = arena_array(arena, MAX_PARAMETERS + 1, sizeof *out->parameters);
    if (!out->parameters)
        return FAIL_NO_MEMORY();
    for (const char *at = codes ? strstr(codes, "Ly") : NULL; at; at = strstr(at + 1, "Ly")) {
        if (out->count == MAX_PARAMETERS)
            return FAIL(CHIPD_ERR_LIMIT, "a kernel has at most %d parameters", MAX_PARAMETERS);
        uint64_t code = strtoull(at + strlen("Ly"), NULL, 10);
        TRY(read_code(code, out->count, arena, &out->parameters[out->count]));
        out->count++;
    }
    cuda_name_parameters(text, out->entry, out->parameters, out->count, arena);
    const char *shared = ptx_shared_array(out->program.ptx, out->symbol, arena);
    if (shared && has_parameter_named(out, shared))
        shared = "__shared__";
    if (shared)
        out->parameters[out->count++] =
            (chipd_parameter){.name = shared, .direction = CHIPD_LOCAL, .rank = -1};
    return CHIPD_OK;
}

/* Compiles the source again, with debug information, and returns the kernel's entry in that or
 * NULL. */
static const struct dwarf_entry *describe_kernel(struct cuda_source source, struct arena *arena) {
    /* The types must be those of the real build. */
    source.text = joined(arena, "#undef __CUDACC_DEBUG__\n", source.text, "");
    source.is_for_debug_info = true;
    struct cuda_program program;
    if (!source.text || nvrtc_compile(&source, arena, &program))
        return NULL;
    return dwarf_find_function(program.ptx, program.symbols[0], arena);
}

/* Returns the first parameter among the entry and its later siblings, or NULL. */
static const struct dwarf_entry *next_parameter(const struct dwarf_entry *entry) {
    while (entry && entry->tag != DWARF_PARAMETER)
        entry = entry->next;
    return entry;
}

/* Gives the struct its members, or marks its type as unknown. `entry` may be NULL. */
static void read_struct(const struct dwarf_entry *entry, struct arena *arena,
                        chipd_parameter *parameter) {
    parameter->record = entry ? layout_of_parameter(entry, arena) : NULL;
    /* A pointer to arrays has several structs in an element. */
    if (!parameter->record || parameter->element_bytes % parameter->record->info.bytes)
        parameter_make_unknown(parameter, parameter->element_bytes);
    else if (!parameter->type_name)
        parameter->type_name = is_tensor(parameter->direction) ? "struct*" : "struct";
}

/* Holds a parameter's name against the debug information. A name that was read from the text may be
 * that of a definition which was not compiled. */
static chipd_status confirm_name(const struct dwarf_entry *entry, size_t index, struct arena *arena,
                                 chipd_parameter *parameter) {
    const char *unnamed = parameter_default_name(arena, index);
    if (!unnamed)
        return FAIL_NO_MEMORY();
    if (strcmp(parameter->name, unnamed) != 0 &&
        (!entry || strcmp(parameter->name, entry->name) != 0)) {
        parameter->name = entry && *entry->name ? entry->name : unnamed;
        parameter->type_name = NULL;
    }
    return CHIPD_OK;
}

/* Debug information costs a second compilation, so only the kernels that need it get that. */
static chipd_status read_debug_info(const struct cuda_source *source, bool may_have_wrong_names,
                                    struct arena *arena, struct cuda_compiled *out) {
    bool is_needed = may_have_wrong_names;
    for (size_t i = 0; i < out->count; i++)
        if (out->parameters[i].dtype == CHIPD_RECORD)
            is_needed = true;
    const struct dwarf_entry *kernel = is_needed ? describe_kernel(*source, arena) : NULL;
    const struct dwarf_entry *entry = kernel ? next_parameter(kernel->first_child) : NULL;
    for (size_t i = 0; i < out->count && out->parameters[i].direction != CHIPD_LOCAL; i++) {
        if (may_have_wrong_names)
            TRY(confirm_name(entry, i, arena, &out->parameters[i]));
        if (out->parameters[i].dtype == CHIPD_RECORD)
            read_struct(entry, arena, &out->parameters[i]);
        if (entry)
            entry = next_parameter(entry->next);
    }
    return CHIPD_OK;
}

/* Compiles the source with the probe after it, and reads the entry's parameters. */
static chipd_status compile_entry(struct cuda_source source, const char *entry, struct arena *arena,
                                  struct cuda_compiled *out) {
    const char *text = source.text;
    source.text = joined(arena, text, "\n\n#line 1 \"chipd's probe\"\n", cuda_probe_source);
    source.expressions[0] = joined(arena, "&", entry, "");
    source.expressions[1] = joined(arena, "&chipd_answer<decltype(chipd_codes_of(&", entry, "))>");
    if (!source.text || !source.expressions[0] || !source.expressions[1])
        return FAIL_NO_MEMORY();
    TRY(nvrtc_compile(&source, arena, &out->program));
    out->entry = entry;
    out->symbol = out->program.symbols[0];
    TRY(read_parameters(text, arena, out));
    return read_debug_info(&source, cuda_may_hide_kernels(text, source.options), arena, out);
}

/* Compiles the source alone. That gives its own errors, or else the entry's name as the compiler
 * knows it. */
static chipd_status find_entry(const struct cuda_source *source, const char *entry,
                               struct arena *arena, const char **out) {
    struct cuda_program program;
    struct symbols symbols;
    const char *symbol;
    TRY(nvrtc_compile(source, arena, &program));
    TRY(ptx_list_kernels(program.ptx, arena, &symbols));
    chipd_status status = symbols_choose(&symbols, entry, arena, &symbol, out);
    if (status && source_has_word(source->text, "template") && (!symbols.count || *entry))
        return FAIL(CHIPD_ERR_ARGUMENT, "%s; name a template with its arguments, as in k<float>",
                    chipd_error());
    if (!status && strncmp(*out, "_Z", 2) == 0)
        return FAIL(CHIPD_ERR_UNSUPPORTED,
                    "several kernels have the name '%s'; rename one, or "
                    "name a template with its arguments",
                    symbol_demangle(symbol, true, arena));
    return status;
}

chipd_status cuda_compile_kernel(const chipd_callable_info *callable, int architecture,
                                 struct arena *arena, struct cuda_compiled *out) {
    struct cuda_source source = {
        .name = *callable->name ? callable->name : "kernel",
        .text = past_byte_order_mark(callable->binary),
        .options = callable->options,
        .architecture = architecture,
    };
    if (strlen(callable->binary) != callable->binary_size)
        return FAIL(CHIPD_ERR_BUILD, "the source holds a zero byte; CUDA C++ must be UTF-8 text");
    TRY(nvrtc_load());
    /* Most often the guess is right, and saves a compilation. */
    const char *entry = *callable->entry ? callable->entry : cuda_only_kernel(source.text, arena);
    chipd_status status = entry ? compile_entry(source, entry, arena, out) : CHIPD_ERR_BUILD;
    if (status != CHIPD_ERR_BUILD || strchr(callable->entry, '<'))
        return status;
    TRY(find_entry(&source, callable->entry, arena, &entry));
    return compile_entry(source, entry, arena, out);
}

chipd_status cuda_compile_builtins(int architecture, struct arena *arena,
                                   struct cuda_program *out) {
    struct cuda_source source = {
        .name = "builtins",
        .text = joined(arena, dialect_source, cuda_copy_job_source, cuda_copy_source),
        .options = "",
        .architecture = architecture,
    };
    return source.text ? nvrtc_compile(&source, arena, out) : FAIL_NO_MEMORY();
}
