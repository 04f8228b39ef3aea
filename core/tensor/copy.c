/* The checks of a copy, and its splitting into plans, which know only plain types. */
#include "core/tensor/copy.h"

#include "core/base/error.h"
#include "core/tensor/record.h"

#include <inttypes.h>
#include <string.h>

// NOLINTBEGIN(misc-no-recursion): as deep as records nest

/* format_shape() writes a field's shape, with its lanes as a last axis. */
static const char *format_shape(struct text text, const chipd_field *field) {
    for (uint32_t i = 0; i < field->rank; i++)
        text_add(&text, "%s%" PRId64, i ? "," : "", field->shape[i]);
    if (field->lanes > 1)
        text_add(&text, "%s%u", field->rank ? "," : "", field->lanes);
    return text.buffer;
}

static chipd_status check_field(const chipd_field *to, const chipd_field *from) {
    if (!from)
        return FAIL(CHIPD_ERR_ARGUMENT, "the source has none of that name");
    const char *own = format_shape(TEXT_ON_STACK(256), from),
               *wanted = format_shape(TEXT_ON_STACK(256), to);
    if (strcmp(own, wanted) != 0)
        return FAIL(CHIPD_ERR_ARGUMENT, "its shape differs: [%s] cannot become [%s]", own, wanted);
    return copy_check_types(field_type(to), field_type(from));
}

chipd_status copy_check_types(struct type to, struct type from) {
    if (!to.record && !from.record)
        return cast_choose(&(struct cast){.parts = 0}, to.dtype, from.dtype, ISA_PORTABLE);
    if (to.record && from.record && chipd_record_equal(to.record, from.record))
        return CHIPD_OK;
    if (!to.record || !from.record || !to.record->info.field_count)
        return FAIL(CHIPD_ERR_ARGUMENT, "%s cannot be cast to %s%s", type_label(from),
                    type_label(to), to.record ? "" : "; take one field of it");
    for (size_t i = 0; i < to.record->info.field_count; i++) {
        const chipd_field *field = &to.record->info.fields[i];
        TRY_IN(check_field(field, record_find(from.record, field->name, i)), "field '%s'",
               field->name);
    }
    return CHIPD_OK;
}

chipd_status copy_check(const struct view *to, const struct view *from) {
    if (to->rank == from->rank &&
        (!to->rank || memcmp(to->shape, from->shape, to->rank * sizeof *to->shape) == 0))
        return copy_check_types(to->type, from->type);
    struct text shapes = TEXT_ON_STACK(1024);
    text_add_tensor(&shapes, from->type, from->rank, from->shape);
    text_add(&shapes, " to ");
    text_add_tensor(&shapes, to->type, to->rank, to->shape);
    return FAIL(CHIPD_ERR_ARGUMENT, "cannot copy %s: the shapes differ", shapes.buffer);
}

bool copy_keeps_bytes(const struct view *to, const struct view *from) {
    return type_equal(to->type, from->type) &&
           (to->swapped == from->swapped || type_size(to->type) == 1);
}

bool copy_is_flat(const struct view *to, const struct view *from) {
    return type_equal(to->type, from->type) && view_is_plain(to) && view_is_plain(from);
}

/* The planner holds the axes that both views point to. Entering a field adds axes at the end. */
struct planner {
    int64_t shape[MAX_VIEW_RANK], to_strides[MAX_VIEW_RANK], from_strides[MAX_VIEW_RANK];
    chipd_status (*run)(const struct copy_plan *, void *data);
    void *data;
};

static void add_axis(struct planner *planner, struct view *to, struct view *from,
                     struct copy_axis axis) {
    assert(to->rank < MAX_VIEW_RANK);
    planner->shape[to->rank] = axis.size;
    planner->to_strides[to->rank++] = axis.to;
    planner->from_strides[from->rank++] = axis.from;
}

static chipd_status plan_plain(const struct planner *planner, const struct view *to,
                               const struct view *from) {
    struct copy_plan made;
    TRY(copy_plan_make(&made, to, from, isa_of_host()));
    return planner->run(&made, planner->data);
}

/* plan_whole_records() copies each record as a row of the widest plain type that divides its
 * size. */
static chipd_status plan_whole_records(struct planner *planner, struct view to, struct view from) {
    static const chipd_dtype units[] = {CHIPD_U8, CHIPD_U16, CHIPD_U32, CHIPD_U64, CHIPD_C128};
    int64_t bytes = (int64_t)type_size(to.type);
    int power = __builtin_ctzll((uint64_t)bytes | 16);
    to.type = from.type = (struct type){units[power], NULL};
    add_axis(planner, &to, &from, (struct copy_axis){bytes >> power, 1 << power, 1 << power});
    return plan_plain(planner, &to, &from);
}

static struct view field_view(struct view view, const chipd_field *field) {
    view.data += field->offset;
    view.type = field_type(field);
    view.swapped |= (field->flags & CHIPD_BIG_ENDIAN) != 0;
    return view;
}

/* field_stride() returns the bytes from one group of `lanes` elements of the field to the next. */
static int64_t field_stride(const chipd_field *field, uint32_t lanes) {
    return (int64_t)field_item_bytes(field) * (lanes / field->lanes);
}

/* plan_copy() runs the plans of a copy, and calls itself for each field of records that differ. */
static chipd_status plan_copy(struct planner *planner, const struct view *to,
                              const struct view *from) {
    if (!to->type.record)
        return plan_plain(planner, to, from);
    if (copy_keeps_bytes(to, from) || !to->type.record->info.field_count)
        return plan_whole_records(planner, *to, *from);
    for (size_t i = 0; i < to->type.record->info.field_count; i++) {
        const chipd_field *a = &to->type.record->info.fields[i];
        const chipd_field *b = record_find(from->type.record, a->name, i);
        struct view inner_to = field_view(*to, a), inner_from = field_view(*from, b);
        uint32_t lanes = a->lanes > b->lanes ? a->lanes : b->lanes;
        add_axis(planner, &inner_to, &inner_from,
                 (struct copy_axis){(int64_t)(field_items(a) * a->lanes / lanes),
                                    field_stride(a, lanes), field_stride(b, lanes)});
        if (lanes > 1)
            add_axis(planner, &inner_to, &inner_from,
                     (struct copy_axis){a->lanes == b->lanes ? lanes_room(lanes) : lanes,
                                        (int64_t)chipd_dtype_size(a->dtype),
                                        (int64_t)chipd_dtype_size(b->dtype)});
        TRY(plan_copy(planner, &inner_to, &inner_from));
    }
    return CHIPD_OK;
}

// NOLINTEND(misc-no-recursion)

chipd_status copy_each_plan(const struct view *to, const struct view *from,
                            chipd_status (*run)(const struct copy_plan *, void *data), void *data) {
    if (!view_count(to))
        return CHIPD_OK;
    struct planner planner = {.run = run, .data = data};
    struct view a = *to, b = *from;
    view_strides(to, planner.to_strides);
    view_strides(from, planner.from_strides);
    for (uint32_t i = 0; i < to->rank; i++)
        planner.shape[i] = to->shape[i];
    a.shape = b.shape = planner.shape;
    a.strides = planner.to_strides;
    b.strides = planner.from_strides;
    return plan_copy(&planner, &a, &b);
}

static chipd_status run_plan(const struct copy_plan *plan, void *outlook) {
    copy_plan_run(plan, *(enum copy_outlook *)outlook);
    return CHIPD_OK;
}

void copy_views(const struct view *to, const struct view *from, enum copy_outlook outlook) {
    copy_each_plan(to, from, run_plan, &outlook);
}
