/* The public functions for records that a caller owns. Each such record has an arena of its own. */
#include "core/base/error.h"
#include "core/tensor/record.h"
#include "core/tensor/record_parse.h"

struct owned_record {
    chipd_record record;
    struct arena arena;
};

static chipd_status copy_for_caller(const chipd_record *made, chipd_record **out) {
    struct owned_record *owned = calloc(1, sizeof *owned);
    if (!owned)
        return FAIL_NO_MEMORY();
    chipd_status status = record_copy(&owned->arena, made, RECORD_AS_IT_IS, &made);
    if (!made) {
        chipd_record_destroy(&owned->record);
        return status;
    }
    owned->record = *made;
    *out = &owned->record;
    return CHIPD_OK;
}

chipd_status chipd_record_create(const chipd_field *fields, size_t count, size_t bytes,
                                 chipd_record **out) {
    if (!out || (count && !fields))
        return FAIL(CHIPD_ERR_ARGUMENT, "a record needs its fields, and somewhere to be put");
    *out = NULL;
    CLEANUP(arena_release) struct arena scratch = {0};
    const chipd_record *made = NULL;
    TRY(record_make(&scratch, fields, count, bytes, &made));
    return copy_for_caller(made, out);
}

chipd_status chipd_record_parse(const char *text, chipd_record **out) {
    if (!out || !text)
        return FAIL(CHIPD_ERR_ARGUMENT, "a record needs its text, and somewhere to be put");
    *out = NULL;
    CLEANUP(arena_release) struct arena scratch = {0};
    const chipd_record *made = NULL;
    TRY(record_parse(&scratch, text, &made));
    return copy_for_caller(made, out);
}

const chipd_record_info *chipd_record_inspect(const chipd_record *record) {
    return record ? &record->info : NULL;
}

void chipd_record_destroy(chipd_record *record) {
    if (!record)
        return;
    struct owned_record *owned = CONTAINER_OF(record, struct owned_record, record);
    arena_release(&owned->arena);
    free(owned);
}
