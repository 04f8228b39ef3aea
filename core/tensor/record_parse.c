/* A recursive-descent parser, which lays each field out as it reads it. */
#include "core/tensor/record_parse.h"

#include "core/base/error.h"
#include "core/tensor/record.h"

#include <inttypes.h>
#include <string.h>

// NOLINTBEGIN(misc-no-recursion): as deep as records may nest

/* The builder holds the layout so far of one record that is being read. */
struct builder {
    struct parser *parser;
    size_t *fields_left; /* until the limit; nested records share the count */
    unsigned depth;
    bool packed;
    uint64_t end;       /* of the latest field */
    uint64_t reach;     /* the furthest end of any field */
    uint64_t alignment; /* the largest of any field */
};

static chipd_status parse_record(struct builder outer, const chipd_record **out,
                                 uint64_t *alignment);

static chipd_status parse_name(struct parser *parser, const char **out) {
    if (!parser_accept(parser, "\""))
        return parser_word(parser, "a field's name", out);
    char name[CHIPD_MAX_NAME + 2];
    size_t length = 0;
    for (; *parser->at != '"'; parser->at++) {
        if (*parser->at == '\\')
            parser->at++;
        if (!*parser->at)
            return parser_expected(parser, "'\"'");
        if (length < sizeof name)
            name[length++] = *parser->at;
    }
    parser->at++;
    *out = arena_substring(parser->arena, name, length);
    return *out ? CHIPD_OK : FAIL_NO_MEMORY();
}

static chipd_status parse_plain_type(struct parser *parser, chipd_field *field) {
    field->flags = parser_accept(parser, ">") ? CHIPD_BIG_ENDIAN : 0;
    const char *word = "";
    TRY(parser_word(parser, "an element type", &word));
    if (strcmp(word, "text") == 0) {
        field->dtype = CHIPD_I8;
        field->flags |= CHIPD_TEXT;
        return CHIPD_OK;
    }
    /* The lanes follow the last x, unless that is the x of complex64. */
    const char *times = chipd_dtype_parse(word) ? NULL : strrchr(word, 'x');
    size_t length = times ? (size_t)(times - word) : strlen(word);
    char name[16] = "", *rest = "";
    memcpy(name, word, min_u64(length, sizeof name - 1));
    field->dtype = chipd_dtype_parse(name);
    uint64_t lanes = word[length] ? strtoull(word + length + 1, &rest, 10) : 1;
    if (!field->dtype || *rest || !lanes || lanes > UINT32_MAX)
        return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not a type such as i16, f32 or f32x3", word);
    field->lanes = (uint32_t)lanes;
    return CHIPD_OK;
}

static chipd_status parse_sub_array(struct parser *parser, chipd_field *field) {
    int64_t shape[CHIPD_MAX_RANK];
    do {
        if (field->rank == CHIPD_MAX_RANK)
            return FAIL(CHIPD_ERR_LIMIT, "its rank is over the limit of %d", CHIPD_MAX_RANK);
        TRY(parser_number(parser, &shape[field->rank++]));
    } while (parser_accept(parser, ","));
    field->shape = arena_copy(parser->arena, shape, field->rank * sizeof *shape);
    if (!field->shape)
        return FAIL_NO_MEMORY();
    return parser_accept(parser, "]") ? CHIPD_OK : parser_expected(parser, "',' or ']'");
}

bool parser_at_record(struct parser *parser) {
    return parser_peek(parser) == '{' || strncmp(parser->at, "packed", strlen("packed")) == 0;
}

static chipd_status parse_field_type(struct builder *builder, chipd_field *field) {
    struct parser *parser = builder->parser;
    uint64_t alignment = 0;
    if (parser_at_record(parser)) {
        field->dtype = CHIPD_RECORD;
        TRY(parse_record(*builder, &field->record, &alignment));
    } else {
        TRY(parse_plain_type(parser, field));
    }
    if (parser_accept(parser, "["))
        TRY(parse_sub_array(parser, field));
    TRY(field_check(field));
    if (builder->packed)
        alignment = 1;
    else if (!field->record)
        alignment = field_alignment(field);
    int64_t offset = (int64_t)align_up(builder->end, alignment);
    if (parser_accept(parser, "@"))
        TRY(parser_number(parser, &offset));
    field->offset = (uint64_t)offset;
    builder->end = min_u64(field->offset, UINT32_MAX) + field_bytes(field);
    builder->reach = max_u64(builder->reach, builder->end);
    builder->alignment = max_u64(builder->alignment, alignment);
    return CHIPD_OK;
}

static chipd_status parse_fields(struct builder *builder, chipd_field **fields, size_t *count) {
    struct parser *parser = builder->parser;
    for (size_t room = 0; !parser_accept(parser, "}"); ++*count) {
        if (*count && !parser_accept(parser, ","))
            return parser_expected(parser, "',' or '}'");
        if (!*builder->fields_left)
            return FAIL(CHIPD_ERR_LIMIT, "the fields are over the limit of %d",
                        CHIPD_MAX_RECORD_FIELDS);
        --*builder->fields_left;
        if (*count == room) {
            room = 2 * room + 4;
            chipd_field *larger = arena_array(parser->arena, room, sizeof *larger);
            if (!larger)
                return FAIL_NO_MEMORY();
            if (*count)
                memcpy(larger, *fields, *count * sizeof *larger);
            *fields = larger;
        }
        chipd_field *field = &(*fields)[*count];
        TRY(parse_name(parser, &field->name));
        if (!parser_accept(parser, ":"))
            return parser_expected(parser, "':'");
        TRY_IN(parse_field_type(builder, field), "field '%.64s'", field->name);
    }
    return CHIPD_OK;
}

static chipd_status parse_record(struct builder outer, const chipd_record **out,
                                 uint64_t *alignment) {
    struct parser *parser = outer.parser;
    struct builder builder = {
        .parser = parser,
        .fields_left = outer.fields_left,
        .depth = outer.depth + 1,
        .packed = parser_accept(parser, "packed"),
        .alignment = 1,
    };
    if (builder.depth > CHIPD_MAX_RECORD_DEPTH)
        return FAIL(CHIPD_ERR_LIMIT, "records nest deeper than the limit of %d",
                    CHIPD_MAX_RECORD_DEPTH);
    if (!parser_accept(parser, "{"))
        return parser_expected(parser, "'{'");
    chipd_field *fields = NULL;
    size_t count = 0;
    TRY(parse_fields(&builder, &fields, &count));
    int64_t number = 0;
    *alignment = builder.alignment;
    if (parser_accept(parser, "size")) {
        TRY(parser_number(parser, &number));
        return record_make(parser->arena, fields, count, (uint64_t)number, out);
    }
    if (parser_accept(parser, "align")) {
        TRY(parser_number(parser, &number));
        if (!number || number & (number - 1))
            return FAIL(CHIPD_ERR_ARGUMENT, "an alignment is a power of two, not %" PRId64, number);
    }
    *alignment = max_u64(builder.alignment, (uint64_t)number);
    return record_make(parser->arena, fields, count, align_up(builder.reach, *alignment), out);
}

// NOLINTEND(misc-no-recursion)

chipd_status record_parse_at(struct parser *parser, const chipd_record **out) {
    size_t fields_left = CHIPD_MAX_RECORD_FIELDS;
    struct builder outer = {.parser = parser, .fields_left = &fields_left};
    uint64_t alignment = 0;
    return parse_record(outer, out, &alignment);
}

chipd_status record_parse(struct arena *arena, const char *text, const chipd_record **out) {
    struct parser parser = {text, arena};
    TRY_IN(record_parse_at(&parser, out), "record");
    if (parser_peek(&parser))
        TRY_IN(parser_expected(&parser, "the end"), "record");
    return CHIPD_OK;
}
