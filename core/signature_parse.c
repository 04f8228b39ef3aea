/* signature = [parameter {"," parameter}]
 * parameter = [direction] NAME ":" (TYPE | "any") ["[" [axis {"," axis}] "]"]
 * axis      = NUMBER | "_" | NAME | [NAME] "..." */
#include "core/error.h"
#include "core/signature.h"

#include <errno.h>
#include <string.h>

#define DIGITS "0123456789"
#define WORD_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

struct parser {
    const char *at;
    struct arena scratch;
};

static void skip_space(struct parser *parser) {
    parser->at += strspn(parser->at, " \t\r\n");
}

static bool accept(struct parser *parser, const char *token) {
    skip_space(parser);
    if (strncmp(parser->at, token, strlen(token)) != 0)
        return false;
    parser->at += strlen(token);
    return true;
}

static chipd_status expected(const struct parser *parser, const char *what) {
    if (!*parser->at)
        return FAIL(CHIPD_ERR_ARGUMENT, "expected %s at the end", what);
    return FAIL(CHIPD_ERR_ARGUMENT, "expected %s at '%.24s'", what, parser->at);
}

static chipd_status parse_word(struct parser *parser, const char *what, const char **word) {
    skip_space(parser);
    size_t length = strspn(parser->at, WORD_BYTES);
    if (!length || strspn(parser->at, DIGITS))
        return expected(parser, what);
    *word = arena_substring(&parser->scratch, parser->at, length);
    parser->at += length;
    return *word ? CHIPD_OK : FAIL_NO_MEMORY();
}

static chipd_status parse_axis(struct parser *parser, chipd_dimension *axis) {
    *axis = (chipd_dimension){.size = -1, .variadic = accept(parser, "...")};
    if (axis->variadic)
        return CHIPD_OK;
    if (strspn(parser->at, DIGITS)) {
        char *end;
        errno = 0;
        axis->size = strtoll(parser->at, &end, 10);
        if (errno)
            return expected(parser, "a size that fits in 63 bits");
        parser->at = end;
        return CHIPD_OK;
    }
    const char *name = "";
    TRY(parse_word(parser, "a size or its name", &name));
    axis->name = strcmp(name, "_") == 0 ? NULL : name;
    axis->variadic = accept(parser, "...");
    return CHIPD_OK;
}

static chipd_status parse_shape(struct parser *parser, chipd_parameter *parameter) {
    chipd_dimension *shape = arena_array(&parser->scratch, CHIPD_MAX_RANK, sizeof *shape);
    if (!shape)
        return FAIL_NO_MEMORY();
    parameter->shape = shape;
    parameter->rank = 0;
    if (accept(parser, "]"))
        return CHIPD_OK;
    do {
        if (parameter->rank == CHIPD_MAX_RANK)
            return FAIL(CHIPD_ERR_LIMIT, "the rank of '%s' is over the limit of %d",
                        parameter->name, CHIPD_MAX_RANK);
        TRY(parse_axis(parser, &shape[parameter->rank++]));
    } while (accept(parser, ","));
    return accept(parser, "]") ? CHIPD_OK : expected(parser, "',' or ']'");
}

static chipd_status parse_parameter(struct parser *parser, chipd_parameter *parameter) {
    *parameter = (chipd_parameter){.name = "", .direction = CHIPD_SCALAR, .rank = -1};
    TRY(parse_word(parser, "a parameter", &parameter->name));
    if (!accept(parser, ":")) {
        while (direction_name(parameter->direction) &&
               strcmp(direction_name(parameter->direction), parameter->name) != 0)
            parameter->direction++;
        if (!direction_name(parameter->direction))
            return FAIL(CHIPD_ERR_ARGUMENT,
                        "'%s' is not in, out, inout or local, and no ':' follows", parameter->name);
        TRY(parse_word(parser, "a parameter's name", &parameter->name));
        if (!accept(parser, ":"))
            return expected(parser, "':'");
    }
    const char *type = "";
    TRY(parse_word(parser, "an element type", &type));
    parameter->dtype = chipd_dtype_parse(type);
    if (!parameter->dtype && strcmp(type, "any") != 0)
        return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not an element type such as f32 or i64", type);
    return accept(parser, "[") ? parse_shape(parser, parameter) : CHIPD_OK;
}

static chipd_status parse_all(struct parser *parser, struct arena *arena,
                              const chipd_signature **out) {
    chipd_parameter *parameters = arena_array(&parser->scratch, MAX_PARAMETERS, sizeof *parameters);
    if (!parameters)
        return FAIL_NO_MEMORY();
    size_t count = 0;
    for (skip_space(parser); *parser->at; skip_space(parser)) {
        if (count && !accept(parser, ","))
            return expected(parser, "','");
        if (count == MAX_PARAMETERS)
            return FAIL(CHIPD_ERR_LIMIT, "it is over the limit of %d tensors and %d scalars",
                        CHIPD_MAX_TENSORS, CHIPD_MAX_SCALARS);
        TRY(parse_parameter(parser, &parameters[count++]));
    }
    return signature_create(arena, parameters, count, out);
}

chipd_status signature_parse(struct arena *arena, const char *text, const chipd_signature **out) {
    struct parser parser = {.at = text};
    chipd_status status = parse_all(&parser, arena, out);
    arena_release(&parser.scratch);
    if (status)
        error_prepend("signature");
    return status;
}
