/* The text of a record, or of a signature and of another that it is declared for. What is read must
 * print as text that reads as the same. */
#include "core/callable/signature.h"
#include "core/callable/signature_parse.h"
#include "core/tensor/record.h"
#include "core/tensor/record_match.h"
#include "core/tensor/record_parse.h"
#include "tests/fuzz/support/fuzz.h"

static void read_record(struct arena *arena, const char *text) {
    const chipd_record *record, *again;
    if (!accepted(record_parse(arena, text, &record)))
        return;
    uint64_t end = 0;
    for (size_t i = 0; i < record->info.field_count; i++) {
        const chipd_field *field = &record->info.fields[i];
        REQUIRE(field->offset >= end);
        end = field->offset + field_bytes(field);
    }
    REQUIRE(end <= record->info.bytes && record->info.bytes <= CHIPD_MAX_RECORD_BYTES);
    MUST(record_parse(arena, record->info.text, &again));
    REQUIRE(record_identical(record, again) && strcmp(record->info.text, again->info.text) == 0);
    MUST(record_copy(arena, record, RECORD_NATIVE, &again));
    REQUIRE(chipd_record_equal(record, again) && !again->has_big_endian);
    MUST(record_check_layout(again, again));
}

static const chipd_signature *read_signature(struct arena *arena, const char *text) {
    const chipd_signature *signature, *again;
    if (!accepted(signature_parse(arena, text, &signature)))
        return NULL;
    check_signature(signature);
    MUST(signature_parse(arena, signature->text, &again));
    REQUIRE(strcmp(signature->text, again->text) == 0);
    return signature;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(arena_release) struct arena arena = {0};
    struct input input = {data, size};
    char *first = take_text(&input), *second = take_text(&input);
    read_record(&arena, first);
    const chipd_signature *declared = read_signature(&arena, first),
                          *compiled = *second ? read_signature(&arena, second) : NULL, *merged;
    if (declared && compiled && accepted(signature_merge(&arena, compiled, declared, &merged)))
        check_signature(merged);
    free(first);
    free(second);
    return 0;
}
