/* The shape of a launch, from the command line. */
#include "outcome.h"
#include "sizes.h"
#include "submission.h"

#include <string.h>

static uint32_t read_axes(const struct command *command, const struct variant *variant,
                          enum option option, uint64_t least, uint64_t sizes[3]) {
    const struct setting *swept =
        option == OPTION_OFFSET ? NULL : variant_find(variant, option_name(option) + strlen("--"));
    const char *text = swept ? swept->value : command->values[option];
    return text ? sizes_parse(command, variant, option, text, least, sizes, 3) : 0;
}

chipd_launch launch_from(const struct command *command, const struct variant *variant) {
    chipd_launch launch = {0};
    launch.rank = read_axes(command, variant, OPTION_GRID, 0, launch.grid);
    read_axes(command, variant, OPTION_BLOCK, 1, launch.block);
    read_axes(command, variant, OPTION_OFFSET, 0, launch.offset);
    const char *groups = command->values[OPTION_BLOCK_DIM];
    if (groups && launch.rank)
        fail_usage("give --grid or --block-dim, not both");
    if (groups)
        launch.block_dim = (uint32_t)parse_count(OPTION_BLOCK_DIM, groups, 1, UINT32_MAX);
    return launch;
}

/* NULL unless the run writes through this parameter. */
static const struct binding *written_through(const struct bindings *bindings,
                                             const chipd_parameter *parameter) {
    const struct binding *same = bindings_find(bindings, parameter->name, OPTION_SAME, OPTION_SAME),
                         *binding = bindings_find(bindings, same ? same->value : parameter->name,
                                                  OPTION_INOUT, OPTION_OUT);
    return binding && binding_is_result(binding) && parameter->direction != CHIPD_IN ? binding
                                                                                     : NULL;
}

static const char *grid_over(const struct binding *binding, const chipd_parameter *parameter) {
    const struct array *array = &binding->array;
    if (parameter->kind) {
        const char *text = "";
        for (uint32_t i = parameter->kind == CHIPD_IMAGE_2D ? 2 : 3; i--;)
            text = format("%s%s%lld", text, *text ? "," : "", (long long)array->shape[i]);
        return text;
    }
    struct element_type type = binding->cast_to.dtype ? binding->cast_to : array->type;
    return format("%zu", array->count * type_bytes(type) / kernel_element_bytes(parameter, type));
}

const char *launch_default_grid(const struct submission *submission, const struct trial *trial) {
    if (trial->launch.rank || trial->launch.block_dim ||
        chipd_callable_inspect(trial->callable)->format == CHIPD_SHARED_OBJECT)
        return NULL;
    const chipd_parameter *parameter;
    for (size_t i = 0; (parameter = chipd_signature_parameter(trial->signature, i)); i++) {
        const struct binding *binding = written_through(&submission->bindings, parameter);
        if (binding)
            return grid_over(binding, parameter);
    }
    return NULL;
}
