/* The config file: "key = value" lines, first for all instances and then under each one's [NAME].
 */
#include "core/base/error.h"
#include "core/base/text.h"
#include "daemon/settings/table.h"

#include <ini.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define MAX_LINES 10000
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reading {
    const char *path;
    FILE *file;
    int line;
    struct arena *arena;
    struct assignment **first, **end;
    chipd_status status;
};

static void drop_comment(char *line) {
    bool is_quoted = false;
    for (char *at = line; *at; at++) {
        is_quoted ^= *at == '"';
        if (!is_quoted && *at == '#' && at > line && (at[-1] == ' ' || at[-1] == '\t'))
            *at-- = '\0';
    }
}

/* inih counts no lines for us, cuts long ones silently, and joins an indented one to the last. */
static char *next_line(char *line, int room, void *data) {
    struct reading *reading = data;
    int length = 0, byte = reading->status ? EOF : getc(reading->file);
    if (byte == EOF)
        return NULL;
    if (++reading->line > MAX_LINES)
        reading->status = FAIL(CHIPD_ERR_LIMIT, "a file has at most %d lines", MAX_LINES);
    for (; byte != EOF && byte != '\n' && !reading->status; byte = getc(reading->file)) {
        bool is_comment = length && (*line == '#' || *line == ';');
        if (!byte)
            reading->status = FAIL(CHIPD_ERR_FILE, "it holds a zero byte; save the file as UTF-8");
        else if (length == room - 3)
            reading->status = FAIL(CHIPD_ERR_LIMIT, "a line has at most %d bytes", length);
        else if (!is_comment && (length || (byte != ' ' && byte != '\t')))
            line[length++] = (char)byte;
        if (length == 3 && memcmp(line, BYTE_ORDER_MARK, 3) == 0)
            length = 0;
    }
    line[length] = '\0';
    drop_comment(line);
    const char *closed = *line == '[' ? strchr(line, ']') : NULL;
    if (!reading->status && closed && closed[1 + strspn(closed + 1, " \t\r")])
        reading->status = FAIL(CHIPD_ERR_ARGUMENT, "a section's name must be alone on its line");
    return reading->status ? NULL : line;
}

static chipd_status check_place(const struct reading *reading, const struct setting *setting,
                                const char *section) {
    if (setting->scope > SETTING_FIXED)
        return FAIL(CHIPD_ERR_ARGUMENT, "%s cannot be set in a file", setting->name);
    for (const struct assignment *at = *reading->first; at && !setting->type->separator;
         at = at->next)
        if (at->setting == setting && strcmp(at->section, section) == 0)
            return FAIL(CHIPD_ERR_ARGUMENT, "%s is set already", at->origin);
    return CHIPD_OK;
}

static chipd_status take_pair(struct reading *reading, const char *section, const char *key,
                              const char *value) {
    const struct setting *setting;
    TRY(setting_find(key, &setting));
    TRY(check_place(reading, setting, section));
    int length = (int)strlen(value);
    if (length >= 2 && *value == '"' && value[length - 1] == '"')
        value++, length -= 2;
    if (!length)
        return FAIL(CHIPD_ERR_ARGUMENT, "%s has no value", key);
    struct text text = TEXT_ON_STACK(2 * PATH_MAX), origin = TEXT_ON_STACK(PATH_MAX + 64);
    const char *slash = strrchr(reading->path, '/');
    if (slash && setting->type->is_path && *value != '/' && !strstr(value, "://"))
        text_add(&text, "%.*s/", (int)(slash - reading->path), reading->path);
    text_add(&text, "%.*s", length, value);
    text_add(&origin, "%s:%d: %s", reading->path, reading->line, key);
    return assignment_append(&reading->end,
                             (struct assignment){setting, text.buffer, origin.buffer, section},
                             reading->arena);
}

static int on_pair(void *data, const char *section, const char *key, const char *value) {
    struct reading *reading = data;
    reading->status = take_pair(reading, section, key, value);
    return !reading->status;
}

static void close_file(FILE **file) {
    if (*file)
        fclose(*file);
}

chipd_status config_file_read(const char *path, struct arena *arena, struct assignment **out) {
    *out = NULL;
    CLEANUP(close_file) FILE *file = fopen(path, "re");
    struct reading reading = {path, file, .arena = arena, out, out};
    int bad_line = file ? ini_parse_stream(next_line, &reading, on_pair, &reading) : 0;
    if (!file || ferror(file) || bad_line < 0)
        return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot read %s", path);
    if (bad_line && (!reading.status || bad_line < reading.line))
        return FAIL(CHIPD_ERR_ARGUMENT, "%s:%d: this is neither 'key = value' nor '[instance]'",
                    path, bad_line);
    TRY_IN(reading.status, "%s:%d", path, reading.line);
    return CHIPD_OK;
}
