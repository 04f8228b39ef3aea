/* What the command says, and how it ends. It gathers its results as JSON and prints them as text as
 * it goes; --json decides which of the two reaches stdout. */
#pragma once

#include "core/base/printable.h"
#include "memory.h"

#include <chipd/chipd.h>
#include <json-c/json_object.h>

void outcome_use_json(void);
bool outcome_is_json(void);
/* A file is to be written there, so text goes to stderr, and JSON is refused. */
void outcome_leave_stdout(const char *path);
/* The object that --json prints. */
json_object *outcome_json(void);

/* Releases it when the command ends. Accepts NULL. */
json_object *json_for_command(json_object *object);

/* These take the value. Each returns it, for filling. */
json_object *put(json_object *object, const char *key, json_object *value);
json_object *append(json_object *array, json_object *value);
void put_text(json_object *object, const char *key, const char *text);
void put_count(json_object *object, const char *key, uint64_t count);
void put_flag(json_object *object, const char *key, bool flag);
/* To six digits. */
void put_number(json_object *object, const char *key, double number);

/* All the functions below show their text through make_printable(). A newline or a tab in a value
 * becomes '?' too, so that a name or a path cannot add a line. */

/* say() writes to stdout, unless --json was given. */
PRINTF_LIKE(1) void say(const char *pattern, ...);
/* The same in colour, if that goes to a terminal. */
enum colour {
    RED = 31,
    GREEN = 32
};
PRINTF_LIKE(2) void say_in(enum colour colour, const char *pattern, ...);
/* say_lines() writes a text that has lines of its own, and ends the last one. */
void say_lines(const char *text);
/* A line of a description, and the same in the JSON. Nothing if the value is empty. */
void say_field(json_object *json, const char *indent, const char *key, const char *value);
/* note() writes a line on stderr. Here and in fail(), a pattern with a newline lets the values have
 * lines too. */
PRINTF_LIKE(1) void note(const char *pattern, ...);

#define EXIT_BAD_INPUT 2
int exit_status_of(chipd_status status);
_Noreturn void finish(void);
_Noreturn void finish_with_difference(const char *message);
_Noreturn PRINTF_LIKE(2) void fail(chipd_status status, const char *pattern, ...);
/* fail_with() ends the command with a finished message, which may have several lines. */
_Noreturn void fail_with(chipd_status status, const char *message);
#define fail_usage(...) fail(CHIPD_ERR_ARGUMENT, __VA_ARGS__)

/* From now on, no failure may pass for one in which nothing has run. */
void outcome_note_run(void);

struct failure {
    chipd_status status;
    const char *message;
};
/* Returns what the work would have ended the command with, or CHIPD_OK. */
struct failure attempt(void (*work)(void *), void *data);

/* Any thread: the command is to fail with this, whatever it fails on next. */
void outcome_overrule(chipd_status status, const char *message);
/* CHIPD_OK if it has not been overruled. */
struct failure outcome_overruling(void);
/* Fails now if it is to. */
void outcome_check_overruled(void);

/* Ends the command with the library's error, if there is one. */
static inline void check(chipd_status status) {
    if (status)
        fail_with(status, chipd_error());
}

static inline void check_in(const char *what, chipd_status status) {
    if (status)
        fail(status, "%s: %s", what, chipd_error());
}
