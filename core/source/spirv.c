#include "core/source/spirv.h"

#include "core/base/error.h"
#include "core/callable/callable.h"

#include <string.h>

#define MAGIC 0x07230203U
#define HEADER_WORDS 5

/* The numbers of the SPIR-V specification. */
enum {
    OP_NAME = 5,
    OP_EXT_INST_IMPORT = 11,
    OP_EXT_INST = 12,
    OP_MEMORY_MODEL = 14,
    OP_ENTRY_POINT = 15,
    OP_CAPABILITY = 17,
    OP_TYPE_INT = 21,
    OP_TYPE_FLOAT = 22,
    OP_TYPE_VECTOR = 23,
    OP_TYPE_IMAGE = 25,
    OP_TYPE_SAMPLER = 26,
    OP_TYPE_ARRAY = 28,
    OP_TYPE_STRUCT = 30,
    OP_TYPE_POINTER = 32,
    OP_CONSTANT = 43,
    OP_FUNCTION = 54,
    OP_FUNCTION_PARAMETER = 55,
    OP_FUNCTION_END = 56,
    OP_DECORATE = 71,
    OP_IMAGE_SAMPLE_EXPLICIT_LOD = 88,
    OP_IMAGE_READ = 98,
    OP_IMAGE_WRITE = 99,
};
enum {
    MODEL_KERNEL = 6,
    ADDRESSES_OF_64_BITS = 2,
    OPENCL_PRINTF = 184,
    DECORATION_PACKED = 10,
    CAPABILITY_F16 = 9,
    CAPABILITY_F64 = 10,
    CAPABILITY_I64_ATOMICS = 12,
    STORAGE_CONSTANT = 0,
    STORAGE_LOCAL = 4,
    STORAGE_PRIVATE = 7,
};

struct instruction {
    uint32_t op, count; /* of operands */
    const uint32_t *operands;
};

/* What is known of an id. */
struct thing {
    const char *name;
    struct instruction definition; /* of a type, a constant or a function */
    uint64_t size, alignment;      /* of a type; 0 if it has none */
    bool packed;
    bool is_of_floats; /* it is a vector of floats, or the type of one */
};

struct module {
    const uint32_t *end;
    struct thing *things;
    uint32_t bound, opencl_set;
    const char **entries;
    uint32_t *entry_functions;
    size_t entry_count;
    bool has_float_texels, has_other_texels; /* among all reads and writes of images */
    struct arena *arena;
};

bool spirv_recognize(const void *bytes, size_t size) {
    return size >= 4 && memcmp(bytes, &(uint32_t){MAGIC}, 4) == 0;
}

static uint32_t operand(struct instruction instruction, uint32_t index) {
    return index < instruction.count ? instruction.operands[index] : 0;
}

/* Id 0 is none, and stands in for any that is out of range. */
static struct thing *thing_of(const struct module *module, uint32_t id) {
    return &module->things[id < module->bound ? id : 0];
}

static const char *string_at(struct instruction instruction, uint32_t index) {
    const char *start = (const char *)&instruction.operands[index];
    return index < instruction.count && memchr(start, 0, 4 * (instruction.count - index)) ? start
                                                                                          : "";
}

static struct instruction instruction_at(const uint32_t *at) {
    return (struct instruction){*at & 0xffff, (*at >> 16) - 1, at + 1};
}

static void measure_struct(const struct module *module, struct thing *type) {
    type->alignment = 1;
    for (uint32_t i = 1; i < type->definition.count; i++) {
        const struct thing *member = thing_of(module, type->definition.operands[i]);
        uint64_t alignment = type->packed || !member->alignment ? 1 : member->alignment;
        type->size = align_up(type->size, alignment) + member->size;
        type->alignment = max_u64(type->alignment, alignment);
    }
    type->size = align_up(type->size, type->alignment);
}

/* A type comes after those that it is made of. */
static void note_type(const struct module *module, struct instruction instruction) {
    struct thing *type = thing_of(module, operand(instruction, 0));
    const struct thing *part = thing_of(module, operand(instruction, 1));
    type->definition = instruction;
    if (instruction.op == OP_TYPE_INT || instruction.op == OP_TYPE_FLOAT) {
        type->alignment = type->size = operand(instruction, 1) / 8;
    } else if (instruction.op == OP_TYPE_VECTOR) {
        type->alignment = type->size = part->size * lanes_room(operand(instruction, 2));
        type->is_of_floats = part->definition.op == OP_TYPE_FLOAT;
    } else if (instruction.op == OP_TYPE_ARRAY) {
        type->size = part->size * operand(thing_of(module, operand(instruction, 2))->definition, 2);
        type->alignment = part->alignment;
    } else if (instruction.op == OP_TYPE_POINTER) {
        type->alignment = type->size = sizeof(uint64_t);
    } else if (instruction.op == OP_TYPE_STRUCT) {
        measure_struct(module, type);
    }
}

/* Most instructions that start with a type give a value of it, whose id comes next. */
static void note_value(const struct module *module, struct instruction instruction) {
    const struct thing *type = thing_of(module, operand(instruction, 0));
    if (type->definition.op == OP_TYPE_VECTOR)
        thing_of(module, operand(instruction, 1))->is_of_floats = type->is_of_floats;
}

static void note_texel(struct module *module, uint32_t id) {
    bool is_of_floats = thing_of(module, id)->is_of_floats;
    module->has_float_texels |= is_of_floats;
    module->has_other_texels |= !is_of_floats;
}

static chipd_status note(struct module *module, struct instruction instruction,
                         struct spirv_kernel *kernel) {
    uint32_t first = operand(instruction, 0);
    switch (instruction.op) {
    case OP_NAME:
        thing_of(module, first)->name = string_at(instruction, 1);
        break;
    case OP_EXT_INST_IMPORT:
        if (strcmp(string_at(instruction, 1), "OpenCL.std") == 0)
            module->opencl_set = first;
        break;
    case OP_EXT_INST:
        kernel->prints |= operand(instruction, 2) == module->opencl_set &&
                          operand(instruction, 3) == OPENCL_PRINTF;
        break;
    case OP_MEMORY_MODEL:
        if (first != ADDRESSES_OF_64_BITS)
            return FAIL(CHIPD_ERR_UNSUPPORTED,
                        "the SPIR-V is not for OpenCL with 64-bit addresses (spirv64)");
        break;
    case OP_ENTRY_POINT:
        module->entries[module->entry_count] = string_at(instruction, 2);
        module->entry_functions[module->entry_count] = operand(instruction, 1);
        module->entry_count += first == MODEL_KERNEL;
        break;
    case OP_CAPABILITY:
        kernel->needs_f16 |= first == CAPABILITY_F16;
        kernel->needs_f64 |= first == CAPABILITY_F64;
        kernel->needs_atomics_of_64_bits |= first == CAPABILITY_I64_ATOMICS;
        break;
    case OP_DECORATE:
        thing_of(module, first)->packed |= operand(instruction, 1) == DECORATION_PACKED;
        break;
    case OP_CONSTANT:
    case OP_FUNCTION:
        thing_of(module, operand(instruction, 1))->definition = instruction;
        break;
    case OP_IMAGE_SAMPLE_EXPLICIT_LOD:
    case OP_IMAGE_READ:
        note_value(module, instruction);
        note_texel(module, first);
        break;
    case OP_IMAGE_WRITE:
        note_texel(module, operand(instruction, 2));
        break;
    default:
        if (instruction.op >= OP_TYPE_INT && instruction.op <= OP_TYPE_POINTER)
            note_type(module, instruction);
        else
            note_value(module, instruction);
    }
    return CHIPD_OK;
}

static chipd_status damaged(void) {
    return FAIL(CHIPD_ERR_CALLABLE, "the SPIR-V is truncated or corrupt");
}

static chipd_status read_module(struct module *module, const void *bytes, size_t size,
                                struct spirv_kernel *kernel) {
    size_t count = size / 4;
    const uint32_t *words = arena_copy(module->arena, bytes, size);
    if (words && (!spirv_recognize(bytes, size) || size % 4 || count < HEADER_WORDS ||
                  words[3] > 64 * KIB + count))
        return damaged();
    module->bound = words ? words[3] : 0;
    module->things = arena_array(module->arena, module->bound + 1, sizeof *module->things);
    module->entries = arena_array(module->arena, count, sizeof(void *));
    module->entry_functions = arena_array(module->arena, count, sizeof(uint32_t));
    if (!words || !module->things || !module->entries || !module->entry_functions)
        return FAIL_NO_MEMORY();
    module->end = words + count;
    kernel->version = words[1];
    struct instruction instruction = {0};
    for (const uint32_t *at = words + HEADER_WORDS; at < module->end; at += instruction.count + 1) {
        instruction = instruction_at(at);
        if (instruction.count >= (size_t)(module->end - at))
            return damaged();
        TRY(note(module, instruction, kernel));
    }
    return instruction.op == OP_FUNCTION_END ? CHIPD_OK : damaged();
}

/* Integers have no sign in a kernel's SPIR-V. */
static void describe_number(struct instruction type, chipd_parameter *parameter) {
    static const char *const names[][2] = {
        {"char", NULL}, {"short", "half"}, {"int", "float"}, {"long", "double"}};
    static const chipd_dtype dtypes[][2] = {
        {CHIPD_I8}, {CHIPD_I16, CHIPD_F16}, {CHIPD_I32, CHIPD_F32}, {CHIPD_I64, CHIPD_F64}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (operand(type, 1) != 8U << i || !names[i][type.op == OP_TYPE_FLOAT])
            continue;
        parameter->dtype = dtypes[i][type.op == OP_TYPE_FLOAT];
        parameter->type_name = names[i][type.op == OP_TYPE_FLOAT];
        parameter->any_sign = type.op == OP_TYPE_INT;
    }
}

static chipd_status describe_element(const struct module *module, const struct thing *type,
                                     chipd_parameter *parameter) {
    struct instruction definition = type->definition;
    if (definition.op == OP_TYPE_VECTOR) {
        parameter->lanes = operand(definition, 2);
        definition = thing_of(module, operand(definition, 1))->definition;
    }
    if (definition.op == OP_TYPE_INT || definition.op == OP_TYPE_FLOAT) {
        describe_number(definition, parameter);
    } else if (type->size) {
        /* A module has no names of members, and it shows a union as a struct of one of them. */
        parameter_make_unknown(parameter, type->size);
    }
    struct text name = TEXT_ON_STACK(32);
    text_add(&name, "%s%.0u%s", parameter->type_name, parameter->lanes > 1 ? parameter->lanes : 0,
             parameter->direction == CHIPD_SCALAR ? "" : "*");
    parameter->type_name = arena_string(module->arena, name.buffer);
    return parameter->type_name ? CHIPD_OK : FAIL_NO_MEMORY();
}

static chipd_status describe_parameter(const struct module *module, uint32_t type_id,
                                       chipd_parameter *parameter) {
    const struct thing *type = thing_of(module, type_id);
    struct instruction definition = type->definition;
    if (definition.op == OP_TYPE_SAMPLER) {
        parameter_make_sampler(parameter);
        return CHIPD_OK;
    }
    if (definition.op == OP_TYPE_IMAGE) {
        uint32_t dimension = operand(definition, 2);
        if ((dimension != 1 && dimension != 2) || operand(definition, 3) || operand(definition, 4))
            return FAIL(CHIPD_ERR_UNSUPPORTED, "chipd passes only plain 2D and 3D images");
        parameter_make_image(parameter, dimension + 1, operand(definition, 8) == 0);
        /* An image's type does not say how it is read, and a wrong format would give garbage. */
        if (module->has_float_texels && module->has_other_texels)
            parameter_make_unknown(parameter, 0);
        else if (module->has_float_texels)
            parameter->dtype = CHIPD_F32;
        return CHIPD_OK;
    }
    if (definition.op == OP_TYPE_POINTER) {
        uint32_t storage = operand(definition, 1);
        parameter->direction = storage == STORAGE_CONSTANT  ? CHIPD_IN
                               : storage == STORAGE_LOCAL   ? CHIPD_LOCAL
                               : storage == STORAGE_PRIVATE ? CHIPD_SCALAR
                                                            : CHIPD_ANY_TAG;
        type = thing_of(module, operand(definition, 2));
    }
    return describe_element(module, type, parameter);
}

/* The function's parameter at this index; its `op` is another if there is none. */
static struct instruction parameter_at(const struct module *module, const struct thing *function,
                                       size_t index) {
    struct instruction found = function->definition;
    for (size_t i = 0; i <= index && (!i || found.op == OP_FUNCTION_PARAMETER); i++) {
        if (found.operands + found.count == module->end)
            return (struct instruction){0};
        found = instruction_at(found.operands + found.count);
    }
    return found;
}

/* An entry is often a wrapper, and the names are those of the function that it calls. */
static const struct thing *function_with_names(const struct module *module,
                                               const struct thing *entry, const char *name) {
    for (const struct thing *at = module->things; at < module->things + module->bound; at++)
        if (at->definition.op == OP_FUNCTION && at->name && strcmp(at->name, name) == 0)
            return at;
    return entry;
}

static chipd_status read_parameters(const struct module *module, const struct thing *function,
                                    struct arena *arena, struct spirv_kernel *kernel) {
    chipd_parameter *parameters =
        arena_array(module->arena, MAX_PARAMETERS + 1, sizeof *parameters);
    if (!parameters)
        return FAIL_NO_MEMORY();
    const struct thing *named = function_with_names(module, function, kernel->entry);
    size_t count = 0;
    for (struct instruction at;
         count <= MAX_PARAMETERS &&
         (at = parameter_at(module, function, count)).op == OP_FUNCTION_PARAMETER;
         count++) {
        struct instruction twin = parameter_at(module, named, count);
        const char *name =
            thing_of(module, operand(twin.op == OP_FUNCTION_PARAMETER ? twin : at, 1))->name;
        parameters[count] =
            (chipd_parameter){name && *name ? name : parameter_default_name(module->arena, count),
                              CHIPD_SCALAR, .type_name = "void", .lanes = 1, .rank = -1};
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
    const struct thing *function = thing_of(&module, module.entry_functions[index]);
    if (function->definition.op != OP_FUNCTION)
        return damaged();
    out->entry = arena_string(arena, module.entries[index]);
    return out->entry ? read_parameters(&module, function, arena, out) : FAIL_NO_MEMORY();
}
