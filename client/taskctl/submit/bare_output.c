/* Deriving an output's type and shape from an input. */
#include "client/taskctl/submit/bare_output.h"

#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

#include <string.h>

/* type_on_device() returns the type in which the kernel gets the model. */
static struct element_type type_on_device(const struct model_input *model) {
    return model->cast_to.dtype ? model->cast_to : model->array->type;
}

static bool is_image(const chipd_parameter *parameter) {
    return parameter && (parameter->kind == CHIPD_IMAGE_2D || parameter->kind == CHIPD_IMAGE_3D);
}

size_t kernel_element_bytes(const chipd_parameter *parameter, struct element_type type) {
    return parameter && parameter->element_bytes > 1 ? parameter->element_bytes : type_bytes(type);
}

static bool point_to_one_type(const chipd_parameter *a, const chipd_parameter *b) {
    return b && a->element_bytes == b->element_bytes &&
           types_agree((struct element_type){a->dtype, a->record},
                       (struct element_type){b->dtype, b->record});
}

/* keeps_type() says whether the output can have the model's type. That may say more than a
 * kernel's language can: that a float2 is complex, that a ushort is a bf16, or what a struct's
 * members are called. */
static bool keeps_type(const chipd_parameter *parameter, const struct model_input *model,
                       struct element_type type) {
    if (!chipd_parameter_takes(parameter, type.dtype, type.record))
        return false;
    if (parameter->kind)
        return true;
    /* A kernel that reads flags as uchar may well write counts, which a bool would hide. */
    if (type.dtype == CHIPD_BOOL)
        return false;
    if (point_to_one_type(parameter, model->parameter))
        return true;
    return type.record
               ? type_bytes(type) == parameter->element_bytes
               : parameter->any_sign && type_bytes(type) == chipd_dtype_size(parameter->dtype);
}

struct element_type bare_output_type(const chipd_parameter *parameter,
                                     const struct model_input *model) {
    if (!parameter || !parameter->dtype)
        return model->array ? model->array->type : (struct element_type){0};
    if (model->array) {
        /* A record that has been cast may lack some of the struct's members. */
        struct element_type type =
            model->cast_to.record ? model->array->type : type_on_device(model);
        if (keeps_type(parameter, model, type))
            return type;
    }
    return (struct element_type){parameter->dtype, parameter->record};
}

/* add_axis() adds a last axis. If there is no room for one, the last axis grows instead. */
static void add_axis(struct array *array, size_t size) {
    if (size < 2)
        return;
    if (array->rank == CHIPD_MAX_RANK)
        array->shape[array->rank - 1] *= (int64_t)size;
    else
        array->shape[array->rank++] = (int64_t)size;
}

/* merge_elements() makes one element of each `group` that follow each other. It drops an axis
 * that is used up. */
static void merge_elements(struct array *array, size_t group) {
    while (group > 1 && array->rank) {
        int64_t *last = &array->shape[array->rank - 1];
        if (*last && group % (size_t)*last == 0) {
            group /= (size_t)*last;
            array->rank--;
        } else if ((size_t)*last % group == 0) {
            *last /= (int64_t)group;
            return;
        } else if (array->rank > 1) {
            last[-1] *= *last;
            array->rank--;
        } else {
            return; /* The run refuses a model that ends within an element. */
        }
    }
}

void bare_output_shape(struct array *output, const chipd_parameter *parameter,
                       const struct model_input *model) {
    const struct array *input = model->array;
    output->rank = input->rank;
    memcpy(output->shape, input->shape, sizeof output->shape);
    if (is_image(parameter))
        return;
    /* An item is an element of a tensor, and an element here is one of the kernel's. */
    size_t item = type_bytes(type_on_device(model));
    size_t element = kernel_element_bytes(model->parameter, type_on_device(model));
    if (is_image(model->parameter)) {
        uint32_t axes = model->parameter->kind == CHIPD_IMAGE_2D ? 2 : 3;
        element = input->rank > axes ? item * (size_t)input->shape[axes] : item;
    }
    size_t own_item = type_bytes(output->type),
           own_element = kernel_element_bytes(parameter, output->type);
    if (!element || item * own_element == own_item * element)
        return;
    /* The shape goes from the model's items to the kernel's elements, and then to the output's
     * items. Of each pair of calls, at most one has an effect. */
    add_axis(output, item / element);
    merge_elements(output, element / item);
    add_axis(output, own_element / own_item);
    merge_elements(output, own_item / own_element);
}
