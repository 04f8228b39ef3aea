/* A kernel's signature, from what the driver says about its parameters. */
#include "daemon/backend/opencl/signature.h"

#include "core/base/error.h"
#include "core/callable/signature.h"
#include "daemon/backend/analysis/image_calls.h"
#include "daemon/backend/analysis/type_name.h"
#include "daemon/backend/opencl/error.h"
#include "daemon/backend/opencl/padding.h"
#include "daemon/backend/opencl/probe.h"

#include <string.h>

static const struct {
    const char *name;
    chipd_dtype dtype;
} types[] = {
    {"bool", CHIPD_BOOL},         {"char", CHIPD_I8},
    {"signed char", CHIPD_I8},    {"uchar", CHIPD_U8},
    {"unsigned char", CHIPD_U8},  {"short", CHIPD_I16},
    {"ushort", CHIPD_U16},        {"unsigned short", CHIPD_U16},
    {"int", CHIPD_I32},           {"uint", CHIPD_U32},
    {"unsigned int", CHIPD_U32},  {"long", CHIPD_I64},
    {"ulong", CHIPD_U64},         {"unsigned long", CHIPD_U64},
    {"half", CHIPD_F16},          {"float", CHIPD_F32},
    {"double", CHIPD_F64},        {"atomic_int", CHIPD_I32},
    {"atomic_uint", CHIPD_U32},   {"atomic_long", CHIPD_I64},
    {"atomic_ulong", CHIPD_U64},  {"atomic_float", CHIPD_F32},
    {"atomic_double", CHIPD_F64},
};

/* Sets the type if the driver names a built-in scalar or vector. It leaves a typedef, a struct or
 * void for the probe. */
static void read_type(chipd_parameter *parameter) {
    struct type_name spelled = type_name_read(parameter->type_name);
    const char *name = spelled.element;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        size_t length = strlen(types[i].name);
        if (strncmp(name, types[i].name, length) != 0)
            continue;
        char *rest;
        unsigned long lanes = strtoul(name + length, &rest, 10);
        bool is_vector = lanes == 2 || lanes == 3 || lanes == 4 || lanes == 8 || lanes == 16;
        if ((is_vector || rest == name + length) && rest == name + spelled.length) {
            parameter->dtype = types[i].dtype;
            parameter->lanes = is_vector ? (uint32_t)lanes : 1;
        }
    }
}

/* A pointer to an array points to whole rows, as one to a vector does. */
static void measure_rows(chipd_parameter *parameter) {
    uint64_t count = type_name_read(parameter->type_name).count;
    if (count == 1 || (!parameter->dtype && parameter->element_bytes <= 1))
        return;
    if (!parameter->element_bytes)
        parameter->element_bytes =
            type_size(parameter_type(parameter)) * lanes_room(parameter->lanes);
    parameter->element_bytes *= count;
}

static cl_int read_text(cl_kernel kernel, cl_uint index, cl_kernel_arg_info what,
                        struct arena *arena, const char **out) {
    size_t size = 0;
    cl_int code = clGetKernelArgInfo(kernel, index, what, 0, NULL, &size);
    if (code)
        return code;
    char *text = arena_array(arena, size + 1, 1);
    *out = text;
    return text ? clGetKernelArgInfo(kernel, index, what, size, text, NULL) : CL_OUT_OF_HOST_MEMORY;
}

/* Describes a sampler or an image. It refuses any other handle, since the driver would follow
 * whatever was passed for it. */
static chipd_status read_handle(cl_kernel kernel, cl_uint index, chipd_parameter *parameter) {
    cl_kernel_arg_access_qualifier access = 0;
    clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access, &access, NULL);
    const char *space = strrchr(parameter->type_name, ' ');
    const char *name = space ? space + 1 : parameter->type_name;
    if (strcmp(name, "sampler_t") == 0)
        parameter_make_sampler(parameter);
    else if (strcmp(name, "image2d_t") == 0 || strcmp(name, "image3d_t") == 0)
        parameter_make_image(parameter, strchr(name, '2') ? 2 : 3,
                             access == CL_KERNEL_ARG_ACCESS_READ_ONLY);
    else
        return FAIL(CHIPD_ERR_UNSUPPORTED, "parameter '%s': chipd cannot pass a %s",
                    parameter->name, parameter->type_name);
    return CHIPD_OK;
}

static chipd_status read_parameter(cl_kernel kernel, cl_uint index, struct arena *arena,
                                   chipd_parameter *parameter) {
    *parameter = (chipd_parameter){.name = "", .lanes = 1, .rank = -1};
    cl_kernel_arg_address_qualifier space = 0;
    cl_kernel_arg_type_qualifier qualifiers = 0;
    cl_int code = read_text(kernel, index, CL_KERNEL_ARG_NAME, arena, &parameter->name);
    if (!code)
        code = read_text(kernel, index, CL_KERNEL_ARG_TYPE_NAME, arena, &parameter->type_name);
    if (!code)
        code = clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space,
                                  &space, NULL);
    if (!code)
        code = clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers,
                                  &qualifiers, NULL);
    if (code)
        return opencl_failure(CHIPD_ERR_BUILD, code, "cannot read the kernel's parameters");
    parameter->name = name_as_written(parameter->name);

    bool pointer = strchr(parameter->type_name, '*');
    if (!pointer &&
        (space != CL_KERNEL_ARG_ADDRESS_PRIVATE || strstr(parameter->type_name, "sampler_t")))
        return read_handle(kernel, index, parameter);
    read_type(parameter);
    if (!pointer)
        parameter->direction = CHIPD_SCALAR;
    else if (space == CL_KERNEL_ARG_ADDRESS_LOCAL)
        parameter->direction = CHIPD_LOCAL;
    else if (space == CL_KERNEL_ARG_ADDRESS_CONSTANT || qualifiers & CL_KERNEL_ARG_TYPE_CONST)
        parameter->direction = CHIPD_IN;
    else
        parameter->direction = CHIPD_ANY_TAG;
    return CHIPD_OK;
}

/* PoCL knows a sampler by the name of its type alone, and crashes on one that has another. */
static chipd_status check_sampler(cl_kernel kernel, cl_uint index,
                                  const struct opencl_device *device,
                                  const chipd_parameter *parameter, struct arena *arena) {
    const char *type = "";
    if (parameter->kind == CHIPD_SAMPLER && device->is_pocl &&
        !read_text(kernel, index, CL_KERNEL_ARG_TYPE_NAME, arena, &type) &&
        !strstr(type, "sampler_t"))
        return FAIL(
            CHIPD_ERR_UNSUPPORTED,
            "parameter '%s': PoCL cannot pass a sampler through the typedef %s; write sampler_t",
            parameter->name, type);
    return CHIPD_OK;
}

/* Finds whether the kernel takes an image's elements as floats or as integers. */
static chipd_status read_image_type(struct opencl_source *source, size_t index, struct arena *arena,
                                    chipd_parameter *parameter) {
    if (!source->text) {
        parameter_make_unknown(parameter, 0);
        return CHIPD_OK;
    }
    const char *text = opencl_preprocessed(source, arena);
    if (!text || !image_calls_type(text, source->entry, index, &parameter->dtype))
        return FAIL(
            CHIPD_ERR_UNSUPPORTED,
            "parameter '%s': chipd cannot tell whether the kernel takes this image's elements "
            "as floats or as integers; pass it by its name to read_imagef or a sibling",
            parameter->name);
    return CHIPD_OK;
}

chipd_status opencl_read_signature(cl_kernel kernel, struct opencl_source *source,
                                   struct arena *arena, const chipd_signature **out) {
    cl_uint count = 0;
    cl_int code = clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    if (code)
        return opencl_failure(CHIPD_ERR_BUILD, code, "cannot count the kernel's parameters");
    CLEANUP(arena_release) struct arena scratch = {0};
    chipd_parameter *parameters = arena_array(&scratch, count, sizeof *parameters);
    if (!parameters)
        return FAIL_NO_MEMORY();
    for (cl_uint i = 0; i < count; i++)
        TRY(read_parameter(kernel, i, &scratch, &parameters[i]));
    if (count == 1 && strcmp(parameters->name, PADDING_PARAMETER) == 0)
        count = 0;
    for (cl_uint i = 0; i < count; i++)
        if (is_image(&parameters[i]))
            TRY(read_image_type(source, i, &scratch, &parameters[i]));
    opencl_probe_types(source, parameters, count, &scratch);
    for (cl_uint i = 0; i < count; i++) {
        TRY(check_sampler(kernel, i, source->device, &parameters[i], &scratch));
        measure_rows(&parameters[i]);
    }
    return signature_create(arena, parameters, count, out);
}
