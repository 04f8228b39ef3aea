/* Reading the bindings of a command line, and checking them against each other. */
#include "client/taskctl/submit/bindings.h"

#include "client/taskctl/base/files.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/path.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/operands/destination.h"
#include "client/taskctl/operands/resident.h"
#include "client/taskctl/operands/sweep_point.h"
#include "client/taskctl/operands/tensor.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/literal.h"
#include "core/base/nearest.h"

#include <string.h>

struct binding *bindings_find(const struct bindings *bindings, const char *name,
                              enum option_id option) {
    for (struct binding *at = bindings->all; at < bindings->all + bindings->count; at++)
        if (at->option == option && strcmp(at->name, name) == 0)
            return at;
    return NULL;
}

struct binding *bindings_find_if(const struct bindings *bindings, const char *name,
                                 bool (*test)(enum option_id)) {
    for (struct binding *at = bindings->all; at < bindings->all + bindings->count; at++)
        if (test(at->option) && strcmp(at->name, name) == 0)
            return at;
    return NULL;
}

/* holds_tensor() says whether the binding's value names a tensor to read. */
static bool holds_tensor(const struct binding *binding) {
    return option_is_input(binding->option) || binding->option == OPTION_EXPECT;
}

bool binding_is_literal(const struct binding *binding) {
    return holds_tensor(binding) && !binding->array.type.dtype &&
           operand_starts_with(binding->value, '[');
}

static void read_tensor(const struct command *command, struct binding *binding) {
    if (binding_is_literal(binding))
        return;
    struct array array =
        tensor_operand_open(command, binding->value, binding->label, &binding->origin);
    array = array_load(array, binding->label);
    binding->array = array;
    /* A run must change neither a file's own bytes nor what is expected, so those are copied. */
    bool needs_copy =
        array.resident ? binding->option == OPTION_EXPECT : binding->option == OPTION_INOUT;
    if (needs_copy) {
        array_allocate(&binding->array, binding->label);
        array_copy(&binding->array, &array, binding->label);
    }
}

static void read_output(const struct command *command, struct binding *binding) {
    if (*binding->value == '@') {
        binding->is_new = !resident_find(connection_get(command), binding->value, &binding->array);
        if (binding->is_new)
            resident_check_new(connection_get(command), binding->value);
    } else if (!layout_parse(binding->value, &binding->array, binding->label)) {
        fail_usage("%s: '%s' is not a shape such as f32:4x8 or 4x8, nor @NAME; to write a file, "
                   "use --save",
                   binding->label, binding->value);
    }
}

const char *binding_key(const struct binding *save) {
    return save->destination.key ? save->destination.key : save->name;
}

bool bindings_share_file(const struct binding *a, const struct binding *b) {
    return a->option == OPTION_SAVE && b->option == OPTION_SAVE && a->destination.path &&
           b->destination.path && files_are_same(a->destination.path, b->destination.path);
}

/* saves_collide() says whether a --save would overwrite what an earlier binding saves. */
static bool saves_collide(const struct binding *earlier, const struct binding *save) {
    if (bindings_share_file(earlier, save))
        return save->destination.format == FORMAT_NPY ||
               strcmp(binding_key(earlier), binding_key(save)) == 0;
    return earlier->destination.worker && strcmp(earlier->value, save->value) == 0;
}

static void read_save(const struct bindings *bindings, struct binding *binding) {
    binding->destination =
        destination_parse(binding->value, binding->label, bindings->command, connection_get);
    for (const struct binding *at = bindings->all; at < bindings->all + bindings->count; at++)
        if (saves_collide(at, binding))
            fail_usage("%s and %s name the same %s", at->label, binding->label,
                       binding->destination.format == FORMAT_NPY ? "file" : "tensor");
}

/* split_given() returns a binding with only the option's name and value. Only --out may lack a
 * value. */
static struct binding split_given(const struct given_option *given) {
    const char *equals = strchr(given->value, '=');
    int length = (int)strcspn(given->value, "=");
    struct binding binding = {.option = given->option,
                              .name = format("%.*s", length, given->value),
                              .value = equals ? equals + 1 : NULL};
    binding.label = format("%s %s", option_name(given->option), binding.name);
    if (given->option == OPTION_LOCAL && !equals)
        fail_usage("--local takes NAME=BYTES of work-group memory; for the size of a work-group, "
                   "give --block %s",
                   given->value);
    bool lacks_value = equals ? !equals[1] : given->option != OPTION_OUT;
    if (!length || lacks_value)
        fail_usage("%s takes NAME=VALUE, not '%s'", option_name(given->option), given->value);
    return binding;
}

/* command_expects() says whether the command line has an --expect of this name. */
static bool command_expects(const struct command *command, const char *name) {
    for (size_t i = 0; i < command->given_count; i++)
        if (command->given[i].option == OPTION_EXPECT &&
            strcmp(split_given(&command->given[i]).name, name) == 0)
            return true;
    return false;
}

/* take_recorded() adds the recorded bindings. What the command line expects takes the place of what
 * the recording expects. */
static void take_recorded(struct bindings *bindings, const struct bindings *recorded) {
    for (const struct binding *at = recorded->all; at < recorded->all + recorded->count; at++)
        if (at->option != OPTION_EXPECT || !command_expects(bindings->command, at->name))
            bindings->all[bindings->count++] = *at;
    bindings->cast = recorded->cast;
}

/* spells_null() says whether a value is the word null, and not a file of that name. */
static bool spells_null(const char *value) {
    return value && strcasecmp(value, "null") == 0 && !path_exists(value);
}

static void add_given(struct bindings *bindings, const struct given_option *given) {
    struct binding binding = split_given(given);
    const struct binding *earlier =
        option_is_argument(binding.option)
            ? bindings_find_if(bindings, binding.name, option_is_argument)
            : bindings_find(bindings, binding.name, binding.option);
    if (earlier)
        fail_usage("%s: '%s' is given already, by %s", binding.label, binding.name,
                   option_name(earlier->option));
    if (option_is_tensor(binding.option) && spells_null(binding.value))
        binding.is_null = true;
    else if (holds_tensor(&binding))
        read_tensor(bindings->command, &binding);
    else if (binding.option == OPTION_OUT && binding.value)
        read_output(bindings->command, &binding);
    else if (binding.option == OPTION_SAVE)
        read_save(bindings, &binding);
    bindings->all[bindings->count++] = binding;
}

static void check_names_a_result(const struct bindings *bindings, const struct binding *binding) {
    struct nearest nearest = {binding->name};
    for (const struct binding *at = bindings->all; at < bindings->all + bindings->count; at++) {
        if (!binding_is_result(at))
            continue;
        if (strcmp(at->name, binding->name) == 0)
            return;
        nearest_consider(&nearest, at->name);
    }
    fail_usage("%s: no --out or --inout has that name%s%s%s", binding->label,
               NEAREST_HINT(nearest));
}

/* check_spares_expected() refuses a --save onto the tensor of an --expect. A wrong result would
 * become the expected one, and pass from then on. */
static void check_spares_expected(const struct bindings *bindings, const struct binding *save) {
    const struct destination *to = &save->destination;
    for (const struct binding *at = bindings->all; at < bindings->all + bindings->count; at++) {
        if (at->option != OPTION_EXPECT)
            continue;
        bool is_replaced = to->worker
                               ? strcmp(at->value, save->value) == 0
                               : at->origin.path && files_are_same(at->origin.path, to->path) &&
                                     (!to->key || strcmp(to->key, at->origin.key) == 0);
        if (is_replaced)
            fail_usage("%s would overwrite an input, the tensor of %s; name another", save->label,
                       at->label);
    }
}

/* check_spares_archives() refuses a --save that would drop tensors of an archive which the run
 * reads. */
static void check_spares_archives(const struct bindings *bindings, struct binding *save) {
    const char **keys = allocate(bindings->count * sizeof *keys);
    size_t count = 0;
    for (const struct binding *at = bindings->all; at < bindings->all + bindings->count; at++) {
        if (at != save && !bindings_share_file(at, save))
            continue;
        keys[count++] = binding_key(at);
        if (at->destination.keeps_rest)
            save->destination.keeps_rest = true;
    }
    destination_protect_source(&save->destination, keys, count);
}

/* check_spares_residents() refuses two results that are to have one name on the device. Only the
 * later one would be left. */
static void check_spares_residents(const struct bindings *bindings, const struct binding *binding) {
    for (const struct binding *at = bindings->all; at < bindings->all + bindings->count; at++)
        if (binding_is_result(at) && at->value && strcmp(at->name, binding->name) != 0 &&
            strcmp(at->value, binding->value) == 0)
            fail_usage("%s and %s name the same tensor", at->label, binding->label);
}

struct bindings bindings_read(const struct command *command, const struct bindings *recorded) {
    struct bindings bindings = {
        .command = command,
        .all = allocate((command->given_count + (recorded ? recorded->count : 0)) *
                        sizeof *bindings.all),
        .cast = command->values[OPTION_CAST]};
    if (recorded)
        take_recorded(&bindings, recorded);
    for (size_t i = 0; i < command->given_count; i++)
        if (option_is_binding(command->given[i].option))
            add_given(&bindings, &command->given[i]);
    for (struct binding *at = bindings.all; at < bindings.all + bindings.count; at++) {
        if (!option_is_argument(at->option))
            check_names_a_result(&bindings, at);
        if (at->option == OPTION_SAVE) {
            check_spares_expected(&bindings, at);
            check_spares_archives(&bindings, at);
        }
        if (at->is_new || at->destination.worker)
            check_spares_residents(&bindings, at);
    }
    return bindings;
}

void bindings_apply(struct bindings *bindings, const struct sweep_point *point) {
    bindings->point = point;
    for (const struct setting *at = point->settings; at < point->settings + point->count; at++) {
        if (at->kind != SETTING_SCALAR)
            continue;
        struct binding *binding = bindings_find(bindings, at->name, OPTION_SET);
        /* There is room for a binding for each option, and so for each --sweep. */
        if (!binding)
            binding = &bindings->all[bindings->count++];
        *binding = (struct binding){.option = OPTION_SET,
                                    .name = at->name,
                                    .value = at->value,
                                    .label = format("--sweep %s", at->name)};
    }
}

bool bindings_have(const struct bindings *bindings, enum option_id option) {
    for (size_t i = 0; i < bindings->count; i++)
        if (bindings->all[i].option == option)
            return true;
    return false;
}
