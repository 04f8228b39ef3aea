/* What the command prints, as text or as JSON. */
#include "client/taskctl/base/output.h"

#include "client/taskctl/base/json.h"
#include "client/taskctl/base/progress.h"
#include "client/taskctl/base/text.h"
#include "core/base/printable.h"

#include <json-c/json.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool use_json;
static bool stdout_is_reserved;

void output_use_json(void) {
    use_json = true;
}

bool output_is_json(void) {
    return use_json;
}

void output_reserve_stdout(void) {
    stdout_is_reserved = true;
}

json_object *outcome_json(void) {
    static json_object *root;
    if (!root) {
        root = json_for_command(json_object_new_object());
        put_flag(root, "ok", true);
    }
    return root;
}

static bool wants_colour(FILE *out) {
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    if (no_colour && *no_colour)
        return false;
    if (terminal && strcmp(terminal, "dumb") == 0)
        return false;
    return isatty(fileno(out));
}

/* write_text() prints a text made printable. It uses the colour only on a terminal that wants
 * colours. */
static void write_text(FILE *out, enum colour colour, char *text) {
    if (colour != NO_COLOUR && wants_colour(out))
        fprintf(out, "\033[%dm%s\033[0m", (int)colour, make_printable(text));
    else
        fputs(make_printable(text), out);
}

/* format_guarded() formats a text in which only the pattern can end a line. To tell the values'
 * newlines from the pattern's, it formats the values again with a pattern that has none. */
__attribute__((format(printf, 1, 0))) static char *format_guarded(const char *pattern,
                                                                  va_list values) {
    char *flat_pattern = format("%s", pattern);
    for (char *at = flat_pattern; *at; at++)
        if (*at == '\n')
            *at = ' ';
    va_list again;
    va_copy(again, values);
    char *text = format_list(pattern, values);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* It has the conversions of the pattern. */
    const char *flat = format_list(flat_pattern, again);
#pragma GCC diagnostic pop
    va_end(again);
    for (size_t i = 0; flat[i]; i++)
        if (flat[i] == '\n' || flat[i] == '\t')
            text[i] = '?';
    return text;
}

char *output_format_message(const char *pattern, va_list values) {
    return strchr(pattern, '\n') ? format_list(pattern, values) : format_guarded(pattern, values);
}

static void write_result(enum colour colour, char *text) {
    if (!use_json)
        write_text(stdout_is_reserved ? stderr : stdout, colour, text);
}

void say(const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    write_result(NO_COLOUR, format_guarded(pattern, values));
    va_end(values);
}

void say_in(enum colour colour, const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    write_result(colour, format_guarded(pattern, values));
    va_end(values);
}

void say_lines(const char *text) {
    write_result(NO_COLOUR, format("%s%s", text, ends_with(text, "\n") ? "" : "\n"));
}

void say_field(json_object *json, const char *indent, const char *key, const char *value) {
    if (!*value)
        return;
    put_text(json, key, value);
    say("%s%-11s%s\n", indent, key, value);
}

static void write_note(enum colour colour, const char *text) {
    progress_hide();
    fflush(stdout);
    write_text(stderr, colour, format("taskctl:"));
    write_text(stderr, NO_COLOUR, format(" %s\n", text));
}

void note(const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    write_note(NO_COLOUR, output_format_message(pattern, values));
    va_end(values);
}

void output_print_error(const char *message) {
    write_note(RED, message);
}

/* write_json() prints JSON, and escapes the characters that must not reach a terminal. json-c
 * escapes only the controls of ASCII. Escaping the others here lets a program still read every
 * name exactly. */
static void write_json(const char *text) {
    while (*text) {
        struct character next = character_at(text);
        if (!next.length)
            putchar('?');
        else if (!character_is_control(next.point) && !character_is_invisible(next.point))
            fwrite(text, 1, next.length, stdout);
        else if (next.point < 0x10000)
            printf("\\u%04x", next.point);
        else /* JSON wants a surrogate pair of UTF-16. */
            printf("\\u%04x\\u%04x", 0xd7c0 + (next.point >> 10), 0xdc00 + (next.point & 0x3ff));
        text += next.length ? next.length : 1;
    }
    putchar('\n');
}

void output_print_json(void) {
    write_json(json_object_to_json_string_ext(outcome_json(), JSON_C_TO_STRING_NOSLASHESCAPE));
}
