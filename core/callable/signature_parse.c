/* A recursive-descent parser of this grammar. record_parse.h has that of a record.
 *
 * signature = [parameter {"," parameter}]
 * parameter = [direction] NAME ":" (TYPE | record | "any") ["[" [axis {"," axis}] "]"]
 * axis      = NUMBER | "_" | NAME | [NAME] "..." */
#include "core/callable/signature_parse.h"

#include "core/base/error.h"
#include "core/tensor/record_parse.h"

#include <string.h>

static chipd_status parse_axis(struct parser *parser, chipd_dimension *axis) {
    *axis = (chipd_dimension){.size = -1, .variadic = parser_accept(parser, "...")};
    if (axis->variadic)
        return CHIPD_OK;
    if (parser_at_number(parser))
        return parser_number(parser, &axis->size);
    const char *name = "";
    TRY(parser_word(parser, "a size or its name", &name));
    axis->name = strcmp(name, "_") == 0 ? NULL : name;
    axis->variadic = parser_accept(parser, "...");
    return CHIPD_OK;
}

static chipd_status parse_shape(struct parser *parser, chipd_parameter *parameter) {
    chipd_dimension *shape = arena_array(parser->arena, CHIPD_MAX_RANK, sizeof *shape);
    if (!shape)
        return FAIL_NO_MEMORY();
    parameter->shape = shape;
    parameter->rank = 0;
    if (parser_accept(parser, "]"))
        return CHIPD_OK;
    do {
        if (parameter->rank == CHIPD_MAX_RANK)
            return FAIL(CHIPD_ERR_LIMIT, "the rank of '%s' is over the limit of %d",
                        parameter->name, CHIPD_MAX_RANK);
        TRY(parse_axis(parser, &shape[parameter->rank++]));
    } while (parser_accept(parser, ","));
    return parser_accept(parser, "]") ? CHIPD_OK : parser_expected(parser, "',' or ']'");
}

static chipd_status parse_type(struct parser *parser, chipd_parameter *parameter) {
    if (parser_at_record(parser)) {
        parameter->dtype = CHIPD_RECORD;
        return record_parse_at(parser, &parameter->record);
    }
    const char *type = "";
    TRY(parser_word(parser, "an element type", &type));
    parameter->dtype = chipd_dtype_parse(type);
    if (!parameter->dtype && strcmp(type, "any") != 0)
        return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not an element type such as f32 or i64", type);
    return CHIPD_OK;
}

static chipd_status parse_parameter(struct parser *parser, chipd_parameter *parameter) {
    *parameter = (chipd_parameter){.name = "", .direction = CHIPD_SCALAR, .rank = -1};
    TRY(parser_word(parser, "a parameter", &parameter->name));
    /* Without a colon after it, the first word was the direction. */
    if (!parser_accept(parser, ":")) {
        while (direction_name(parameter->direction) &&
               strcmp(direction_name(parameter->direction), parameter->name) != 0)
            parameter->direction++;
        if (!direction_name(parameter->direction))
            return FAIL(CHIPD_ERR_ARGUMENT,
                        "'%s' is not in, out, inout or local, and no ':' follows", parameter->name);
        TRY(parser_word(parser, "a parameter's name", &parameter->name));
        if (!parser_accept(parser, ":"))
            return parser_expected(parser, "':'");
    }
    TRY(parse_type(parser, parameter));
    return parser_accept(parser, "[") ? parse_shape(parser, parameter) : CHIPD_OK;
}

static chipd_status parse_all(struct parser *parser, struct arena *arena,
                              const chipd_signature **out) {
    chipd_parameter *parameters = arena_array(parser->arena, MAX_PARAMETERS, sizeof *parameters);
    if (!parameters)
        return FAIL_NO_MEMORY();
    size_t count = 0;
    while (parser_peek(parser)) {
        if (count && !parser_accept(parser, ","))
            return parser_expected(parser, "','");
        if (count == MAX_PARAMETERS)
            return FAIL(CHIPD_ERR_LIMIT, "it is over the limit of %d tensors and %d scalars",
                        CHIPD_MAX_TENSORS, CHIPD_MAX_SCALARS);
        TRY(parse_parameter(parser, &parameters[count++]));
    }
    return signature_create(arena, parameters, count, out);
}

chipd_status signature_parse(struct arena *arena, const char *text, const chipd_signature **out) {
    CLEANUP(arena_release) struct arena scratch = {0};
    TRY_IN(parse_all(&(struct parser){text, &scratch}, arena, out), "signature");
    return CHIPD_OK;
}
