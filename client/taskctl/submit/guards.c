/* Putting tensors between guard zones, and finding what a run has changed there. */
#include "client/taskctl/submit/guards.h"

#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/operands/resident.h"
#include "client/taskctl/submit/arguments.h"
#include "client/taskctl/submit/bindings.h"
#include "client/taskctl/submit/cast.h"
#include "client/taskctl/submit/launch.h"
#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/variant.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/type.h"

#include <string.h>

/* A zone is as large as its tensor, within these limits. Both are multiples of any device's
 * alignment. */
#define MIN_ZONE_BYTES ((size_t)64 << 10)
#define MAX_ZONE_BYTES ((size_t)16 << 20)

struct guarded {
    struct array whole;  /* The resident bytes: a zone, the tensor, and another zone. */
    struct array tensor; /* The view of `whole` that the kernel gets. */
    struct array before; /* What `whole` held before the run. */
    size_t zone;         /* The bytes of each zone. It is 0 for a binding that is not guarded. */
};

/* fill_zone() writes random bytes, so that no two zones are alike. They are tiny as floats of
 * any width, so that adding to them shows. */
static void fill_zone(uint8_t *bytes, size_t size) {
    static uint64_t state = 1;
    for (size_t i = 0; i < size; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        bytes[i] = (uint8_t)(0x21 + (state >> 62));
    }
}

static void copy_tensors(chipd_tensor to, chipd_tensor from, const char *what) {
    check_in(what, chipd_copy(&to, &from));
}

/* guard() copies a binding's tensor to the device, between two zones. */
static struct guarded guard(chipd_worker *worker, const struct binding *binding) {
    struct guarded made = {.tensor = binding->array};
    made.tensor.type = type_native(binding->cast_to.dtype ? binding->cast_to : binding->array.type);
    made.tensor.big_endian = false;
    array_set_strides(&made.tensor, false);
    size_t size = array_measure(&made.tensor, binding->label);
    made.zone =
        size < MAX_ZONE_BYTES ? (size / MIN_ZONE_BYTES + 1) * MIN_ZONE_BYTES : MAX_ZONE_BYTES;
    made.before =
        (struct array){.type = {CHIPD_U8}, .rank = 1, .shape = {(int64_t)(size + 2 * made.zone)}};
    array_allocate(&made.before, binding->label);
    fill_zone(made.before.data, made.zone);
    fill_zone(made.before.data + made.zone + size, made.zone);
    made.tensor.resident = NULL;
    made.tensor.offset = 0;
    made.tensor.data = made.before.data + made.zone;
    if (binding->option != OPTION_OUT)
        copy_tensors(array_as_tensor(&made.tensor), binding_tensor(binding), binding->label);
    made.whole = resident_create_like(worker, &made.before, false);
    array_copy(&made.whole, &made.before, binding->label);
    made.tensor.data = NULL;
    made.tensor.resident = made.whole.resident;
    made.tensor.offset = made.zone;
    return made;
}

/* The elements that a run has changed. The indices count from the tensor's first element, and
 * are negative before it. */
struct damage {
    size_t count;
    int64_t first, last;
};

/* find_damage() compares the bytes of `whole` from `start` to `end` with what they were. */
static struct damage find_damage(const struct guarded *guarded, const uint8_t *after, size_t start,
                                 size_t end) {
    struct damage damage = {0};
    int64_t element = (int64_t)type_bytes(guarded->tensor.type);
    if (memcmp(after + start, guarded->before.data + start, end - start) == 0)
        return damage;
    for (size_t at = start; at < end; at++) {
        int64_t offset = (int64_t)at - (int64_t)guarded->zone;
        /* This rounds down, also before the tensor's start. */
        int64_t index = (offset < 0 ? offset - element + 1 : offset) / element;
        if (after[at] == guarded->before.data[at] || (damage.count && index == damage.last))
            continue;
        if (!damage.count)
            damage.first = index;
        damage.count++;
        damage.last = index;
    }
    return damage;
}

/* A part of `whole`, as the JSON and the message name it. */
struct place {
    const char *key, *phrase;
};

static const struct place before_start = {"before", "out of bounds, before the start of"};
static const struct place within_input = {"input", "to the input"};
static const struct place past_end = {"after", "out of bounds, past the end of"};

/* add_finding() reports any damage in the JSON, and returns `findings` with a line about it. */
static const char *add_finding(const char *findings, const struct binding *binding,
                               struct place place, struct damage damage) {
    if (!damage.count)
        return findings;
    json_object *json =
        append(json_object_object_get(outcome_json(), "check"), json_object_new_object());
    put_text(json, "name", binding->name);
    put_text(json, "where", place.key);
    put_count(json, "elements", damage.count);
    put(json, "first", json_object_new_int64(damage.first));
    put(json, "last", json_object_new_int64(damage.last));

    return format("%s%sthe kernel wrote %s '%s' (%s): %s", findings, *findings ? "\n" : "",
                  place.phrase, binding->name, array_describe(&binding->array),
                  damage.count == 1
                      ? format("the element at flat index %lld", (long long)damage.first)
                      : format("%zu elements at flat indices %lld to %lld", damage.count,
                               (long long)damage.first, (long long)damage.last));
}

static const char *inspect_zones(const char *findings, const struct binding *binding,
                                 const struct guarded *guarded) {
    struct array after = array_to_contiguous(&guarded->whole, binding->label);
    size_t end = after.count - guarded->zone;
    findings = add_finding(findings, binding, before_start,
                           find_damage(guarded, after.data, 0, guarded->zone));
    if (binding->option == OPTION_IN)
        findings = add_finding(findings, binding, within_input,
                               find_damage(guarded, after.data, guarded->zone, end));
    findings = add_finding(findings, binding, past_end,
                           find_damage(guarded, after.data, end, after.count));
    memory_release(after.data);
    return findings;
}

static void close_guards(struct guarded *all, size_t count) {
    for (size_t i = 0; i < count; i++) {
        chipd_resident_close(all[i].whole.resident);
        memory_release(all[i].before.data);
    }
}

static bool is_same_as(const struct binding *binding, const struct binding *other) {
    return binding->option == OPTION_SAME && strcmp(binding->value, other->name) == 0;
}

/* expose_input() passes an input as --inout, through the parameter that can write it. Otherwise
 * the kernel would get a private copy, which would hide what it does to the input and its zones. */
static void expose_input(struct bindings *inside, struct binding *input,
                         const chipd_signature *signature) {
    struct binding *end = inside->all + inside->count, *writer = NULL;
    for (struct binding *at = inside->all; at < end && writer != input; at++) {
        const chipd_parameter *parameter;
        if ((at == input || is_same_as(at, input)) &&
            !chipd_signature_find(signature, at->name, &parameter) &&
            parameter->direction == CHIPD_ANY_TAG)
            writer = at;
    }
    if (!writer)
        return;
    for (struct binding *at = inside->all; at < end; at++)
        if (is_same_as(at, input))
            at->value = writer->name;
    input->option = OPTION_SAME;
    input->value = writer->name;
    writer->option = OPTION_INOUT;
    writer->array = input->array;
}

void guards_run(struct submission *submission, struct variant *variant,
                void (*run)(const struct submission *, struct variant *, const chipd_args *,
                            const chipd_launch *)) {
    const struct bindings *given = &submission->bindings;
    /* The run gets a copy of the bindings, whose tensors lie between the zones. */
    struct bindings inside = *given;
    inside.all = memcpy(allocate(given->count * sizeof *inside.all), given->all,
                        given->count * sizeof *inside.all);
    struct guarded *all = allocate(given->count * sizeof *all);
    for (size_t i = 0; i < given->count; i++) {
        if (!option_is_tensor(given->all[i].option) || !given->all[i].array.count)
            continue;
        all[i] = guard(submission->worker, &given->all[i]);
        inside.all[i].array = all[i].tensor;
        inside.all[i].cast_to = (struct element_type){0};
    }
    /* The default grid follows the first written tensor, so it is fixed before inputs count as
     * such. A run that is going to be refused goes as it is. */
    chipd_launch launch = variant->launch;
    if (!variant_is_composite(variant) && !launch_lacks_grid(submission, variant)) {
        launch = launch_with_grid(submission, variant);
        for (size_t i = 0; i < given->count; i++)
            if (all[i].zone && given->all[i].option == OPTION_IN)
                expose_input(&inside, &inside.all[i], variant->signature);
    }
    run(submission, variant, bindings_to_args(&inside, variant->signature), &launch);

    const char *findings = "";
    /* A sweep gathers the findings of all its variants. */
    if (!json_object_object_get(outcome_json(), "check"))
        put(outcome_json(), "check", json_object_new_array());
    for (size_t i = 0; i < given->count; i++)
        if (all[i].zone)
            findings = inspect_zones(findings, &given->all[i], &all[i]);
    for (size_t i = 0; !*findings && i < given->count; i++)
        if (all[i].zone && binding_is_result(&given->all[i]))
            copy_tensors(binding_tensor(&given->all[i]), array_as_tensor(&all[i].tensor),
                         given->all[i].label);
    close_guards(all, given->count);
    if (*findings)
        fail_with(CHIPD_ERR_RUN, findings);
}
