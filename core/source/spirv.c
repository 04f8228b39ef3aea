/* One pass over a module notes what is known of each id. The chosen kernel's parameters are then
 * described from those notes. A module is untrusted, so every id and operand is checked. */
#include "core/source/spirv.h"

#include "core/base/error.h"
#include "core/callable/callable.h"

#include <spirv/unified1/OpenCL.std.h>
#include <spirv/unified1/spirv.h>
#include <string.h>

/* The words of a module's header. */
#define HEADER_WORDS 5
#define VERSION_WORD 1
#define BOUND_WORD 3

struct instruction {
    uint32_t op;    /* a SpvOp */
    uint32_t count; /* of operands */
    const uint32_t *operands;
};

/* What is known of an id. */
struct id_info {
    const char *name;
    struct instruction definition; /* of a type, a constant or a function */
    uint64_t size, alignment;      /* of a type; 0 if it has none */
    bool packed;
    bool is_of_floats; /* it is a vector of floats, or the type of one */
};

struct module {
    const uint32_t *end;
    struct id_info *ids;
    uint32_t bound;            /* all ids are below it */
    uint32_t opencl_set;       /* the id of OpenCL's extended instructions */
    const char **entries;      /* the kernels' names */
    uint32_t *entry_functions; /* the ids of their functions */
    size_t entry_count;
    bool has_float_texels, has_other_texels; /* among all reads and writes of images */
    struct arena *arena;
};

bool spirv_recognize(const void *bytes, size_t size) {
    return size >= 4 && memcmp(bytes, &(uint32_t){SpvMagicNumber}, 4) == 0;
}

/* operand() returns 0 for an operand that the instruction lacks. */
static uint32_t operand(struct instruction instruction, uint32_t index) {
    return index < instruction.count ? instruction.operands[index] : 0;
}

/* lookup_id() returns the entry of id 0, which no module uses, for an id that is out of range. */
static struct id_info *lookup_id(const struct module *module, uint32_t id) {
    return &module->ids[id < module->bound ? id : 0];
}

/* string_at() returns the string that starts at an operand, or "" if there is no whole one. */
static const char *string_at(struct instruction instruction, uint32_t index) {
    if (index >= instruction.count)
        return "";
    const char *start = (const char *)&instruction.operands[index];
    return memchr(start, 0, 4 * (instruction.count - index)) ? start : "";
}

static struct instruction instruction_at(const uint32_t *at) {
    return (struct instruction){
        .op = *at & SpvOpCodeMask, .count = (*at >> SpvWordCountShift) - 1, .operands = at + 1};
}

static void measure_struct(const struct module *module, struct id_info *type) {
    type->alignment = 1;
    for (uint32_t i = 1; i < type->definition.count; i++) {
        const struct id_info *member = lookup_id(module, type->definition.operands[i]);
        uint64_t alignment = type->packed || !member->alignment ? 1 : member->alignment;
        type->size = align_up(type->size, alignment) + member->size;
        type->alignment = max_u64(type->alignment, alignment);
    }
    type->size = align_up(type->size, type->alignment);
}

/* note_type() works out a type's size and alignment. A module defines a type after its parts, so
 * those are known. */
static void note_type(const struct module *module, struct instruction instruction) {
    struct id_info *type = lookup_id(module, operand(instruction, 0));
    const struct id_info *part = lookup_id(module, operand(instruction, 1));
    type->definition = instruction;
    if (instruction.op == SpvOpTypeInt || instruction.op == SpvOpTypeFloat) {
        type->alignment = type->size = operand(instruction, 1) / 8;
    } else if (instruction.op == SpvOpTypeVector) {
        type->alignment = type->size = part->size * lanes_room(operand(instruction, 2));
        type->is_of_floats = part->definition.op == SpvOpTypeFloat;
    } else if (instruction.op == SpvOpTypeArray) {
        type->size =
            part->size * operand(lookup_id(module, operand(instruction, 2))->definition, 2);
        type->alignment = part->alignment;
    } else if (instruction.op == SpvOpTypePointer) {
        type->alignment = type->size = sizeof(uint64_t);
    } else if (instruction.op == SpvOpTypeStruct) {
        measure_struct(module, type);
    }
}

/* note_value() notes whether an instruction's result is a vector of floats. Most instructions that
 * start with a type give a value of it, whose id comes next. */
static void note_value(const struct module *module, struct instruction instruction) {
    const struct id_info *type = lookup_id(module, operand(instruction, 0));
    if (type->definition.op == SpvOpTypeVector)
        lookup_id(module, operand(instruction, 1))->is_of_floats = type->is_of_floats;
}

static void note_texel(struct module *module, uint32_t id) {
    bool is_of_floats = lookup_id(module, id)->is_of_floats;
    module->has_float_texels |= is_of_floats;
    module->has_other_texels |= !is_of_floats;
}

static chipd_status note_instruction(struct module *module, struct instruction instruction,
                                     struct spirv_kernel *kernel) {
    uint32_t first = operand(instruction, 0);
    switch (instruction.op) {
    case SpvOpName:
        lookup_id(module, first)->name = string_at(instruction, 1);
        break;
    case SpvOpExtInstImport:
        if (strcmp(string_at(instruction, 1), "OpenCL.std") == 0)
            module->opencl_set = first;
        break;
    case SpvOpExtInst:
        kernel->prints |= operand(instruction, 2) == module->opencl_set &&
                          operand(instruction, 3) == OpenCLstd_Printf;
        break;
    case SpvOpMemoryModel:
        if (first != SpvAddressingModelPhysical64)
            return FAIL(CHIPD_ERR_UNSUPPORTED,
                        "the SPIR-V is not for OpenCL with 64-bit addresses (spirv64)");
        break;
    case SpvOpEntryPoint:
        module->entries[module->entry_count] = string_at(instruction, 2);
        module->entry_functions[module->entry_count] = operand(instruction, 1);
        if (first == SpvExecutionModelKernel)
            module->entry_count++;
        break;
    case SpvOpCapability:
        kernel->needs_f16 |= first == SpvCapabilityFloat16;
        kernel->needs_f64 |= first == SpvCapabilityFloat64;
        kernel->needs_atomics_of_64_bits |= first == SpvCapabilityInt64Atomics;
        break;
    case SpvOpDecorate:
        lookup_id(module, first)->packed |= operand(instruction, 1) == SpvDecorationCPacked;
        break;
    case SpvOpConstant:
    case SpvOpFunction:
        lookup_id(module, operand(instruction, 1))->definition = instruction;
        break;
    case SpvOpImageSampleExplicitLod:
    case SpvOpImageRead:
        note_value(module, instruction);
        note_texel(module, first);
        break;
    case SpvOpImageWrite:
        note_texel(module, operand(instruction, 2));
        break;
    default:
        if (instruction.op >= SpvOpTypeInt && instruction.op <= SpvOpTypePointer)
            note_type(module, instruction);
        else
            note_value(module, instruction);
    }
    return CHIPD_OK;
}

static chipd_status report_corrupt(void) {
    return FAIL(CHIPD_ERR_CALLABLE, "the SPIR-V is truncated or corrupt");
}

static chipd_status read_module(struct module *module, const void *bytes, size_t size,
                                struct spirv_kernel *kernel) {
    size_t count = size / 4;
    const uint32_t *words = arena_copy(module->arena, bytes, size);
    if (!words)
        return FAIL_NO_MEMORY();
    if (!spirv_recognize(bytes, size) || size % 4 || count < HEADER_WORDS ||
        words[BOUND_WORD] > 64 * KIB + count)
        return report_corrupt();
    module->bound = words[BOUND_WORD];
    module->ids = arena_array(module->arena, module->bound + 1, sizeof *module->ids);
    module->entries = arena_array(module->arena, count, sizeof(void *));
    module->entry_functions = arena_array(module->arena, count, sizeof(uint32_t));
    if (!module->ids || !module->entries || !module->entry_functions)
        return FAIL_NO_MEMORY();
    module->end = words + count;
    kernel->version = words[VERSION_WORD];
    struct instruction instruction = {0};
    for (const uint32_t *at = words + HEADER_WORDS; at < module->end; at += instruction.count + 1) {
        instruction = instruction_at(at);
        if (instruction.count >= (size_t)(module->end - at))
            return report_corrupt();
        TRY(note_instruction(module, instruction, kernel));
    }
    return instruction.op == SpvOpFunctionEnd ? CHIPD_OK : report_corrupt();
}

/* describe_number() gives an integer `any_sign`, since integers have no sign in a kernel's
 * SPIR-V. */
static void describe_number(struct instruction type, chipd_parameter *parameter) {
    static const struct {
        SpvOp op;
        uint32_t bits;
        chipd_dtype dtype;
        const char *name;
    } numbers[] = {
        {SpvOpTypeInt, 8, CHIPD_I8, "char"},       {SpvOpTypeInt, 16, CHIPD_I16, "short"},
        {SpvOpTypeInt, 32, CHIPD_I32, "int"},      {SpvOpTypeInt, 64, CHIPD_I64, "long"},
        {SpvOpTypeFloat, 16, CHIPD_F16, "half"},   {SpvOpTypeFloat, 32, CHIPD_F32, "float"},
        {SpvOpTypeFloat, 64, CHIPD_F64, "double"},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (type.op != numbers[i].op || operand(type, 1) != numbers[i].bits)
            continue;
        parameter->dtype = numbers[i].dtype;
        parameter->type_name = numbers[i].name;
        parameter->any_sign = type.op == SpvOpTypeInt;
    }
}

static chipd_status describe_element(const struct module *module, const struct id_info *type,
                                     chipd_parameter *parameter) {
    struct instruction definition = type->definition;
    if (definition.op == SpvOpTypeVector) {
        parameter->lanes = operand(definition, 2);
        definition = lookup_id(module, operand(definition, 1))->definition;
    }
    if (definition.op == SpvOpTypeInt || definition.op == SpvOpTypeFloat) {
        describe_number(definition, parameter);
    } else if (type->size) {
        /* A module has no names of members, and it shows a union as a struct of one of them. */
        parameter_make_unknown(parameter, type->size);
    }
    struct text name = TEXT_ON_STACK(32);
    text_add(&name, "%s", parameter->type_name);
    if (parameter->lanes > 1)
        text_add(&name, "%u", parameter->lanes);
    if (parameter->direction != CHIPD_SCALAR)
        text_add(&name, "*");
    parameter->type_name = arena_string(module->arena, name.buffer);
    return parameter->type_name ? CHIPD_OK : FAIL_NO_MEMORY();
}

static chipd_direction direction_of_storage(uint32_t storage) {
    switch (storage) {
    case SpvStorageClassUniformConstant:
        return CHIPD_IN;
    case SpvStorageClassWorkgroup:
        return CHIPD_LOCAL;
    case SpvStorageClassFunction: /* a struct by value */
        return CHIPD_SCALAR;
    default:
        return CHIPD_ANY_TAG;
    }
}

static chipd_status describe_parameter(const struct module *module, uint32_t type_id,
                                       chipd_parameter *parameter) {
    const struct id_info *type = lookup_id(module, type_id);
    struct instruction definition = type->definition;
    if (definition.op == SpvOpTypeSampler) {
        parameter_make_sampler(parameter);
        return CHIPD_OK;
    }
    if (definition.op == SpvOpTypeImage) {
        uint32_t dimension = operand(definition, 2);
        bool is_depth = operand(definition, 3), is_array = operand(definition, 4);
        bool is_read_only = operand(definition, 8) == SpvAccessQualifierReadOnly;
        if ((dimension != SpvDim2D && dimension != SpvDim3D) || is_depth || is_array)
            return FAIL(CHIPD_ERR_UNSUPPORTED, "chipd passes only plain 2D and 3D images");
        parameter_make_image(parameter, dimension == SpvDim2D ? 2 : 3, is_read_only);
        /* An image's type does not say how it is read, and a wrong format would give garbage. */
        if (module->has_float_texels && module->has_other_texels)
            parameter_make_unknown(parameter, 0);
        else if (module->has_float_texels)
            parameter->dtype = CHIPD_F32;
        return CHIPD_OK;
    }
    if (definition.op == SpvOpTypePointer) {
        parameter->direction = direction_of_storage(operand(definition, 1));
        type = lookup_id(module, operand(definition, 2));
    }
    return describe_element(module, type, parameter);
}

/* parameter_at() returns the function's parameter at this index. If there is none, it returns an
 * instruction of another `op`. */
static struct instruction parameter_at(const struct module *module, const struct id_info *function,
                                       size_t index) {
    struct instruction found = function->definition;
    for (size_t i = 0; i <= index && (!i || found.op == SpvOpFunctionParameter); i++) {
        if (found.operands + found.count == module->end)
            return (struct instruction){0};
        found = instruction_at(found.operands + found.count);
    }
    return found;
}

/* function_with_names() returns the function whose parameters have the source's names. An entry is
 * often a wrapper, which calls that function. */
static const struct id_info *function_with_names(const struct module *module,
                                                 const struct id_info *entry, const char *name) {
    for (const struct id_info *at = module->ids; at < module->ids + module->bound; at++)
        if (at->definition.op == SpvOpFunction && at->name && strcmp(at->name, name) == 0)
            return at;
    return entry;
}

static chipd_status read_parameters(const struct module *module, const struct id_info *function,
                                    struct arena *arena, struct spirv_kernel *kernel) {
    chipd_parameter *parameters =
        arena_array(module->arena, MAX_PARAMETERS + 1, sizeof *parameters);
    if (!parameters)
        return FAIL_NO_MEMORY();
    const struct id_info *named = function_with_names(module, function, kernel->entry);
    size_t count = 0;
    /* One too many is read, so that signature_create() reports the limit. */
    for (; count <= MAX_PARAMETERS; count++) {
        struct instruction at = parameter_at(module, function, count);
        if (at.op != SpvOpFunctionParameter)
            break;
        struct instruction twin = parameter_at(module, named, count);
        uint32_t id = operand(twin.op == SpvOpFunctionParameter ? twin : at, 1);
        const char *name = lookup_id(module, id)->name;
        if (!name || !*name)
            name = parameter_default_name(module->arena, count);
        parameters[count] = (chipd_parameter){
            .name = name, .direction = CHIPD_SCALAR, .type_name = "void", .lanes = 1, .rank = -1};
        if (!parameters[count].name)
            return FAIL_NO_MEMORY();
        TRY_IN(describe_parameter(module, operand(at, 0), &parameters[count]), "parameter '%s'",
               parameters[count].name);
    }
    return signature_create(arena, parameters, count, &kernel->signature);
}

chipd_status spirv_read(const void *bytes, size_t size, const char *entry, struct arena *arena,
                        struct spirv_kernel *out) {
    CLEANUP(arena_release) struct arena scratch = {0};
    struct module module = {.arena = &scratch};
    *out = (struct spirv_kernel){NULL};
    TRY(read_module(&module, bytes, size, out));
    size_t index = 0;
    TRY(callable_choose_entry(module.entries, module.entry_count, entry, &index));
    const struct id_info *function = lookup_id(&module, module.entry_functions[index]);
    if (function->definition.op != SpvOpFunction)
        return report_corrupt();
    out->entry = arena_string(arena, module.entries[index]);
    return out->entry ? read_parameters(&module, function, arena, out) : FAIL_NO_MEMORY();
}
