/* Parsing the value of one setting. */
#include "daemon/settings/values.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/callable/selector.h"
#include "daemon/settings/patterns.h"
#include "daemon/settings/settings.h"

#include <grp.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* This defines a value_parse_fn. Most of them need neither the type nor the arena. */
#define PARSER(name)                                                                             \
    chipd_status name(__attribute__((unused)) const struct setting_type *type, const char *text, \
                      void *field, __attribute__((unused)) struct arena *arena)

#define MAX_INSTANCE_NAME 48
#define INSTANCE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:-"

PARSER(value_parse_text) {
    *(const char **)field = text;
    return CHIPD_OK;
}

PARSER(value_parse_instance) {
    size_t length = strlen(text);
    if (!length || length > MAX_INSTANCE_NAME || *text == '.' ||
        strspn(text, INSTANCE_CHARACTERS) != length)
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "'%s' cannot name an instance; use up to %d letters, digits and _ . : -", text,
                    MAX_INSTANCE_NAME);
    return value_parse_text(type, text, field, arena);
}

PARSER(value_parse_selector) {
    TRY(selector_check(text));
    return value_parse_text(type, text, field, arena);
}

PARSER(value_parse_group) {
    if (!getgrnam(text))
        return FAIL(CHIPD_ERR_ARGUMENT, "there is no group '%s'", text);
    return value_parse_text(type, text, field, arena);
}

PARSER(value_parse_item) {
    const char **list = field;
    if (!*list)
        return value_parse_text(type, text, field, arena);
    size_t size = strlen(*list) + strlen(text) + 2;
    char *longer = arena_alloc(arena, size);
    if (!longer)
        return FAIL_NO_MEMORY();
    snprintf(longer, size, "%s%c%s", *list, type->separator, text);
    *list = longer;
    return CHIPD_OK;
}

static bool are_all_absolute(const char *paths) {
    for (const char *colon = strchr(paths, ':'); colon; colon = strchr(colon + 1, ':'))
        if (colon[1] != '/')
            return false;
    return *paths == '/';
}

PARSER(value_parse_paths) {
    if (!are_all_absolute(text))
        return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not an absolute path", text);
    return value_parse_item(type, text, field, arena);
}

PARSER(value_parse_patterns) {
    TRY(patterns_check(text));
    return value_parse_item(type, text, field, arena);
}

PARSER(value_parse_endpoint) {
    struct endpoints *endpoints = field;
    if (endpoints->count == MAX_ENDPOINTS)
        return FAIL(CHIPD_ERR_LIMIT, "a worker listens on at most %d addresses", MAX_ENDPOINTS);
    return endpoint_parse(text, &endpoints->all[endpoints->count++]);
}

PARSER(value_parse_http_address) {
    struct endpoints *endpoints = field;
    endpoints->count = 0;
    if (strcmp(text, "off") == 0)
        return CHIPD_OK;
    const char *address = strncmp(text, "http://", 7) == 0 ? text + 7 : text;
    struct text url = TEXT_ON_STACK(4 * MAX_ENDPOINT_HOST);
    text_add(&url, "tcp://%s", address);
    if (endpoint_parse(url.buffer, &endpoints->all[0]))
        return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not off, or an address such as 127.0.0.1:9400",
                    text);
    endpoints->count = 1;
    return CHIPD_OK;
}

PARSER(value_parse_switch) {
    static const struct {
        const char *word;
        bool value;
    } words[] = {{"no", false},    {"yes", true},  {"0", false},   {"1", true},
                 {"false", false}, {"true", true}, {"off", false}, {"on", true}};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i].word) == 0) {
            *(bool *)field = words[i].value;
            return CHIPD_OK;
        }
    }
    return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not yes or no", text);
}

PARSER(value_parse_count) {
    size_t digits = strspn(text, "0123456789");
    uint64_t count = strtoull(text, NULL, 10);
    if (!digits || text[digits] || count < type->min || count > type->max)
        return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not a number from %" PRIu64 " to %" PRIu64, text,
                    type->min, type->max);
    *(uint64_t *)field = count;
    return CHIPD_OK;
}

/* Returns the milliseconds in one unit, or 0 if there is no such unit. */
static double unit_in_ms(const char *unit) {
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"min", 6e4}, {"h", 36e5}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(unit, units[i].name) == 0)
            return units[i].ms;
    return 0;
}

PARSER(value_parse_time) {
    char *rest;
    double number = strtod(text, &rest);
    double unit_ms = unit_in_ms(rest + strspn(rest, " "));
    double ms = number * unit_ms;
    bool is_in_range = ms >= 0 && ms < 1e12; /* That is false for NaN too. */
    if (rest == text || unit_ms == 0 || !is_in_range)
        return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not a time such as 500ms, 5s or 2m", text);
    if (ms < (double)type->min)
        return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is less than %" PRIu64 "ms", text, type->min);
    *(uint64_t *)field = (uint64_t)ms;
    return CHIPD_OK;
}
