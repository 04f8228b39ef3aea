/* Parsing the config file with inih. */
#include "daemon/settings/file.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <ini.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define MAX_LINES 10000
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct file_reader {
    const char *path;
    FILE *file;
    int line_number;
    struct arena *arena;
    struct assignments *assignments;
    chipd_status status; /* It is the first error that a callback has met. */
};

/* A comment after a value begins with a blank and a #, outside quotes. */
static void drop_trailing_comment(char *line) {
    bool is_quoted = false;
    for (char *at = line; *at; at++) {
        if (*at == '"')
            is_quoted = !is_quoted;
        if (!is_quoted && *at == '#' && at > line && (at[-1] == ' ' || at[-1] == '\t')) {
            *at = '\0';
            return;
        }
    }
}

/* Reads one line, whose first byte is given, without its indentation and any byte order mark. Of a
 * line that is a comment it keeps only the first byte, so that may have any length. */
static chipd_status read_line(FILE *file, int first_byte, char *line, int max_length) {
    int length = 0;
    for (int byte = first_byte; byte != EOF && byte != '\n'; byte = getc(file)) {
        if (!byte)
            return FAIL(CHIPD_ERR_FILE, "it holds a zero byte; save the file as UTF-8");
        if (length == max_length)
            return FAIL(CHIPD_ERR_LIMIT, "a line has at most %d bytes", length);
        bool is_comment = length && (*line == '#' || *line == ';');
        bool is_indentation = !length && (byte == ' ' || byte == '\t');
        if (!is_comment && !is_indentation)
            line[length++] = (char)byte;
        if (length == 3 && memcmp(line, BYTE_ORDER_MARK, 3) == 0)
            length = 0;
    }
    line[length] = '\0';
    return CHIPD_OK;
}

static chipd_status prepare_line(struct file_reader *reader, int first_byte, char *line, int room) {
    reader->line_number++;
    if (reader->line_number > MAX_LINES)
        return FAIL(CHIPD_ERR_LIMIT, "a file has at most %d lines", MAX_LINES);
    /* inih reckons three bytes of its buffer for the line's end and the zero. */
    TRY(read_line(reader->file, first_byte, line, room - 3));
    drop_trailing_comment(line);
    const char *bracket = *line == '[' ? strchr(line, ']') : NULL;
    if (bracket && bracket[1 + strspn(bracket + 1, " \t\r")])
        return FAIL(CHIPD_ERR_ARGUMENT, "a section's name must be alone on its line");
    return CHIPD_OK;
}

/* inih calls this in place of fgets(). Left to itself, it would not tell the number of a line,
 * would cut long lines silently, and would join an indented line to the one before. */
static char *next_line(char *line, int room, void *context) {
    struct file_reader *reader = context;
    if (reader->status)
        return NULL;
    int first_byte = getc(reader->file);
    if (first_byte == EOF)
        return NULL;
    reader->status = prepare_line(reader, first_byte, line, room);
    return reader->status ? NULL : line;
}

static chipd_status check_may_set(const struct file_reader *reader, const struct setting *setting,
                                  const char *section) {
    if (setting_is_read_early(setting))
        return FAIL(CHIPD_ERR_ARGUMENT, "%s cannot be set in a file", setting->name);
    bool is_list = setting->type->separator != '\0';
    if (is_list)
        return CHIPD_OK;
    for (const struct assignment *at = reader->assignments->first; at; at = at->next)
        if (at->setting == setting && strcmp(at->section, section) == 0)
            return FAIL(CHIPD_ERR_ARGUMENT, "%s is set already", at->origin);
    return CHIPD_OK;
}

static chipd_status add_pair(struct file_reader *reader, const char *section, const char *key,
                             const char *value) {
    const struct setting *setting;
    TRY(setting_find(key, &setting));
    TRY(check_may_set(reader, setting, section));
    int length = (int)strlen(value);
    if (length >= 2 && *value == '"' && value[length - 1] == '"') {
        value++;
        length -= 2;
    }
    if (!length)
        return FAIL(CHIPD_ERR_ARGUMENT, "%s has no value", key);
    struct text text = TEXT_ON_STACK(2 * PATH_MAX), origin = TEXT_ON_STACK(PATH_MAX + 64);
    const char *slash = strrchr(reader->path, '/');
    bool is_relative_path = setting->type->is_path && *value != '/' && !strstr(value, "://");
    if (slash && is_relative_path)
        text_add(&text, "%.*s/", (int)(slash - reader->path), reader->path);
    text_add(&text, "%.*s", length, value);
    text_add(&origin, "%s:%d: %s", reader->path, reader->line_number, key);
    return assignments_add(reader->assignments, reader->arena, setting, text.buffer, origin.buffer,
                           section);
}

static int on_pair(void *context, const char *section, const char *key, const char *value) {
    struct file_reader *reader = context;
    reader->status = add_pair(reader, section, key, value);
    return reader->status == CHIPD_OK;
}

static void close_file(FILE **file) {
    if (*file)
        fclose(*file);
}

chipd_status config_file_read(const char *path, struct arena *arena, struct assignments *out) {
    CLEANUP(close_file) FILE *file = fopen(path, "re");
    if (!file)
        return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot read %s", path);
    struct file_reader reader = {.path = path, .file = file, .arena = arena, .assignments = out};
    int bad_line = ini_parse_stream(next_line, &reader, on_pair, &reader);
    if (ferror(file) || bad_line < 0)
        return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot read %s", path);
    /* inih goes on after a line that it cannot parse. The error that is reported is the first. */
    if (bad_line && (!reader.status || bad_line < reader.line_number))
        return FAIL(CHIPD_ERR_ARGUMENT, "%s:%d: this is neither 'key = value' nor '[instance]'",
                    path, bad_line);
    TRY_IN(reader.status, "%s:%d", path, reader.line_number);
    return CHIPD_OK;
}
