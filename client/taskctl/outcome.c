#include "outcome.h"

#include "progress.h"

#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXIT_DIFFERS 1

static bool use_json, stdout_is_taken;

void outcome_use_json(void) {
    use_json = true;
}

bool outcome_is_json(void) {
    return use_json;
}

void outcome_leave_stdout(const char *path) {
    if (use_json)
        fail_usage("%s is stdout, which --json needs", path);
    stdout_is_taken = true;
}

static void release_json(void *object) {
    json_object_put(object);
}

json_object *json_for_command(json_object *object) {
    at_end(release_json, object);
    return object;
}

json_object *outcome_json(void) {
    static json_object *root;
    if (!root) {
        root = json_for_command(json_object_new_object());
        put_flag(root, "ok", true);
    }
    return root;
}

json_object *put(json_object *object, const char *key, json_object *value) {
    json_object_object_add(object, key, value);
    return value;
}

json_object *append(json_object *array, json_object *value) {
    json_object_array_add(array, value);
    return value;
}

void put_text(json_object *object, const char *key, const char *text) {
    put(object, key,
        json_object_new_string(is_utf8(text) ? text : make_printable(format("%s", text))));
}

void put_count(json_object *object, const char *key, uint64_t count) {
    put(object, key, json_object_new_uint64(count));
}

void put_flag(json_object *object, const char *key, bool flag) {
    put(object, key, json_object_new_boolean(flag));
}

void put_number(json_object *object, const char *key, double number) {
    put(object, key,
        isfinite(number) ? json_object_new_double_s(number, format("%.6g", number)) : NULL);
}

/* With no colour, it is plain. */
static void write_text(FILE *out, enum colour colour, char *text) {
    const char *off = getenv("NO_COLOR"), *terminal = getenv("TERM");
    if (colour && !(off && *off) && !(terminal && strcmp(terminal, "dumb") == 0) &&
        isatty(fileno(out)))
        fprintf(out, "\033[%dm%s\033[0m", (int)colour, make_printable(text));
    else
        fputs(make_printable(text), out);
}

/* Formats a text in which only the pattern can end a line. To tell whose a newline is, it formats
 * the values a second time, with a pattern that has none. */
__attribute__((format(printf, 1, 0))) static char *format_guarded(const char *pattern,
                                                                  va_list values) {
    char *flat_pattern = format("%s", pattern);
    for (char *at = flat_pattern; (at = strchr(at, '\n'));)
        *at = ' ';
    va_list again;
    va_copy(again, values);
    char *text = format_list(pattern, values);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* It has the conversions of the pattern. */
    const char *flat = format_list(flat_pattern, again);
#pragma GCC diagnostic pop
    va_end(again);
    for (const char *at = flat; (at = strpbrk(at, "\n\t")); at++)
        text[at - flat] = '?';
    return text;
}

/* A message whose pattern has several lines quotes what another program printed. */
__attribute__((format(printf, 1, 0))) static char *format_message(const char *pattern,
                                                                  va_list values) {
    return strchr(pattern, '\n') ? format_list(pattern, values) : format_guarded(pattern, values);
}

static void write_result(enum colour colour, char *text) {
    if (!use_json)
        write_text(stdout_is_taken ? stderr : stdout, colour, text);
}

void say(const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    write_result(0, format_guarded(pattern, values));
    va_end(values);
}

void say_in(enum colour colour, const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    write_result(colour, format_guarded(pattern, values));
    va_end(values);
}

void say_lines(const char *text) {
    write_result(0, format("%s%s", text, *text && text[strlen(text) - 1] == '\n' ? "" : "\n"));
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
    write_text(stderr, 0, format(" %s\n", text));
}

void note(const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    write_note(0, format_message(pattern, values));
    va_end(values);
}

int exit_status_of(chipd_status status) {
    switch (status) {
    case CHIPD_ERR_ARGUMENT:
    case CHIPD_ERR_CALLABLE:
    case CHIPD_ERR_NOT_FOUND:
    case CHIPD_ERR_LIMIT:
    case CHIPD_ERR_UNSUPPORTED:
    case CHIPD_ERR_FILE:
        return EXIT_BAD_INPUT;
    case CHIPD_ERR_BUILD:
        return 3;
    case CHIPD_ERR_CANCELLED:
    case CHIPD_ERR_DEADLINE:
        return 5;
    case CHIPD_ERR_OUTCOME_UNKNOWN:
    case CHIPD_ERR_UNREACHABLE:
    case CHIPD_ERR_BUSY:
    case CHIPD_ERR_DENIED:
    case CHIPD_ERR_PROTOCOL:
    case CHIPD_ERR_NO_DEVICE:
        return 6;
    default:
        return 4;
    }
}

/* json-c escapes only the controls of ASCII. The other characters that must not reach a terminal
 * are escaped here, so that a program still reads every name exactly. */
static void write_json(const char *text) {
    while (*text) {
        struct character next = character_at(text);
        if (!next.length)
            putchar('?');
        else if (!character_is_control(next.point) && !character_is_invisible(next.point))
            fwrite(text, 1, next.length, stdout);
        else if (next.point < 0x10000)
            printf("\\u%04x", next.point);
        else
            printf("\\u%04x\\u%04x", 0xd7c0 + (next.point >> 10), 0xdc00 + (next.point & 0x3ff));
        text += next.length ? next.length : 1;
    }
    putchar('\n');
}

static _Noreturn void leave(int status) {
    progress_hide();
    if (use_json)
        write_json(json_object_to_json_string_ext(outcome_json(), JSON_C_TO_STRING_NOSLASHESCAPE));
    if (fflush(stdout) || ferror(stdout)) {
        note("cannot write to stdout: %s", strerror(errno));
        status = status ? status : exit_status_of(CHIPD_ERR_FILE);
    }
    exit(status);
}

static _Noreturn void leave_with_error(int status, const char *code, const char *message) {
    put_flag(outcome_json(), "ok", false);
    json_object *error = put(outcome_json(), "error", json_object_new_object());
    put_text(error, "code", code);
    put_text(error, "message", make_printable(format("%s", message)));
    if (!use_json)
        write_note(RED, message);
    leave(status);
}

void finish(void) {
    leave(EXIT_SUCCESS);
}

void finish_with_difference(const char *message) {
    leave_with_error(EXIT_DIFFERS, "differs", message);
}

static bool has_run;

void outcome_note_run(void) {
    has_run = true;
}

static jmp_buf *rescue;
static struct failure rescued;
static const char *overruling_message;
static _Atomic chipd_status overruling;

struct failure attempt(void (*work)(void *), void *data) {
    jmp_buf here;
    rescued = (struct failure){CHIPD_OK, NULL};
    rescue = &here;
    if (!setjmp(here))
        work(data);
    rescue = NULL;
    return rescued;
}

void outcome_overrule(chipd_status status, const char *message) {
    overruling_message = message;
    overruling = status;
}

struct failure outcome_overruling(void) {
    chipd_status status = overruling;
    return (struct failure){status, status ? overruling_message : NULL};
}

void outcome_check_overruled(void) {
    if (overruling)
        leave_with_error(exit_status_of(overruling), chipd_status_name(overruling),
                         overruling_message);
}

void fail(chipd_status status, const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    const char *message = format_message(pattern, values);
    va_end(values);
    fail_with(status, message);
}

void fail_with(chipd_status status, const char *message) {
    message = format("%s", message);
    if (rescue) {
        rescued = (struct failure){status, message};
        longjmp(*rescue, 1);
    }
    outcome_check_overruled();
    if (has_run && status == CHIPD_ERR_UNREACHABLE) {
        status = CHIPD_ERR_DELIVERY;
        message = format("the run has succeeded, and what came after it has not: %s", message);
    }
    leave_with_error(exit_status_of(status), chipd_status_name(status), message);
}
