/* Choosing the type that --cast gives a tensor. */
#include "client/taskctl/submit/cast.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/submit/bindings.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

/* CHIPD_NO_DTYPE if it is open. */
struct element_type parameter_type(const chipd_parameter *parameter) {
    return parameter ? (struct element_type){parameter->dtype, parameter->record}
                     : (struct element_type){0};
}

/* common_fields() returns the record with only those fields that the other has too, and the rest
 * as padding. It returns NULL if they share none. */
static const chipd_record *common_fields(const chipd_record *record, const chipd_record *other,
                                         const char *what) {
    const chipd_record_info *info = chipd_record_inspect(record);
    chipd_field *fields = allocate(info->field_count * sizeof *fields);
    size_t count = 0;
    for (size_t i = 0; i < info->field_count; i++)
        if (record_find_field(other, info->fields[i].name))
            fields[count++] = info->fields[i];
    return count ? record_create_for_command(fields, count, info->bytes, what) : NULL;
}

struct element_type binding_cast_type(const chipd_parameter *parameter,
                                      const struct binding *binding) {
    struct element_type type = parameter_type(parameter), own = binding->array.type;
    if (!parameter || (parameter->kind && chipd_parameter_takes(parameter, own.dtype, own.record)))
        return (struct element_type){0};
    /* The run names any member of the kernel's struct that is missing. */
    if (type.record || own.record) {
        bool differs =
            type.record && own.record && !chipd_parameter_takes(parameter, own.dtype, own.record);
        type.record = differs ? common_fields(type.record, own.record, binding->label) : NULL;
        return type.record ? type : (struct element_type){0};
    }
    /* To a kernel, a complex number is a pair. */
    if (dtype_is_complex(own.dtype) && parameter->lanes % 2 == 0) {
        if (type.dtype == CHIPD_F32)
            type.dtype = CHIPD_C64;
        else if (type.dtype == CHIPD_F64)
            type.dtype = CHIPD_C128;
    }
    return type;
}

chipd_tensor binding_tensor(const struct binding *binding) {
    chipd_tensor tensor = array_as_tensor(&binding->array);
    tensor.cast_to = binding->cast_to.dtype;
    tensor.cast_to_record = binding->cast_to.record;
    /* A field that the kernel does not have is left alone. */
    if (tensor.cast_to_record)
        tensor.record = common_fields(tensor.record, tensor.cast_to_record, binding->label);
    return tensor;
}
