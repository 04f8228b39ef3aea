#include "memory.h"

#include "outcome.h"

#include <stdio.h>
#include <stdlib.h>

struct holding {
    struct holding *earlier;
    void (*destroy)(void *);
    void *object;
};

static struct holding *latest;

const void *memory_mark(void) {
    return latest;
}

void memory_rewind(const void *mark) {
    while (latest != mark) {
        struct holding *holding = latest;
        latest = holding->earlier;
        holding->destroy(holding->object);
        free(holding);
    }
}

static void release_all(void) {
    memory_rewind(NULL);
}

void at_end(void (*destroy)(void *), void *object) {
    struct holding *holding = malloc(sizeof *holding);
    if (!holding || (!latest && atexit(release_all))) {
        fputs("taskctl: out of memory\n", stderr);
        _Exit(exit_status_of(CHIPD_ERR_NO_MEMORY));
    }
    *holding = (struct holding){latest, destroy, object};
    latest = holding;
}

void *allocate(size_t size) {
    void *bytes = calloc(1, size ? size : 1);
    if (!bytes)
        fail(CHIPD_ERR_NO_MEMORY, "cannot get %zu bytes of memory", size);
    at_end(free, bytes);
    return bytes;
}

void release(void *bytes) {
    for (struct holding *holding = latest; bytes && holding; holding = holding->earlier) {
        if (holding->object == bytes) {
            free(bytes);
            holding->object = bytes = NULL;
        }
    }
}

char *format_list(const char *pattern, va_list values) {
    char *text;
    if (vasprintf(&text, pattern, values) < 0)
        abort();
    at_end(free, text);
    return text;
}

char *format(const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    char *text = format_list(pattern, values);
    va_end(values);
    return text;
}

void text_begin(struct growing_text *text) {
    text->out = open_memstream(&text->text, &text->size);
    if (!text->out)
        fail(CHIPD_ERR_NO_MEMORY, "out of memory");
}

const char *text_end(struct growing_text *text) {
    if (fclose(text->out))
        fail(CHIPD_ERR_NO_MEMORY, "out of memory");
    at_end(free, text->text);
    return text->text;
}
