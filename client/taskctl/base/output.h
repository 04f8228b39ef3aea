/* What the command prints.
 *
 * A verb reports each result twice: it adds it to outcome_json(), and prints it with say(). --json
 * decides which of the two reaches stdout.
 *
 * All text passes through make_printable(). A newline or a tab in a formatted value becomes '?'
 * too, so that a name or a path cannot add a line. */
#pragma once

#include "client/taskctl/base/text.h"

#include <json-c/json_object.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

/* The values are those of the terminal's escape sequences. */
enum colour {
    NO_COLOUR = 0,
    RED = 31,
    GREEN = 32
};

/* output_use_json() silences say(), so that stdout gets only the JSON. */
void output_use_json(void);
/* output_is_json() says whether --json was given. */
bool output_is_json(void);
/* output_reserve_stdout() sends say() to stderr, because a file is to be written to stdout. */
void output_reserve_stdout(void);

/* outcome_json() returns the object that --json prints when the command ends. */
json_object *outcome_json(void);
/* output_print_json() prints that object on one line of stdout. */
void output_print_json(void);

/* say() prints a result, unless --json was given. It adds no newline. */
PRINTF_LIKE(1) void say(const char *pattern, ...);
/* say_in() is say() in a colour, if the text goes to a terminal. */
PRINTF_LIKE(2) void say_in(enum colour colour, const char *pattern, ...);
/* say_lines() prints a text that has lines of its own, and ends the last one. */
void say_lines(const char *text);
/* say_field() prints one line of a description, and stores the same value in `json`. It does
 * nothing if the value is empty. */
void say_field(json_object *json, const char *indent, const char *key, const char *value);

/* note() prints a line on stderr, with or without --json. It formats as output_format_message(). */
PRINTF_LIKE(1) void note(const char *pattern, ...);
/* output_print_error() prints the message of a failure on stderr. */
void output_print_error(const char *message);
/* output_format_message() formats a note or an error. The values may have several lines only if the
 * pattern has: such a message quotes what another program printed. */
__attribute__((format(printf, 1, 0))) char *output_format_message(const char *pattern,
                                                                  va_list values);
