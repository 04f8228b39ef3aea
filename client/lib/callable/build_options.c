/* Splitting build options, and picking out -I and -D. */
#include "client/lib/callable/build_options.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/tensor/parser.h"

#include <string.h>

#define SPACES " \t\r\n"
/* These characters must not reach a driver. Drivers split their options at spaces, and each has its
 * own idea of quotes. */
#define AWKWARD SPACES "\"'\\"

/* take_word() unquotes the word at `*at` where it lies, and moves `*at` past it. */
static chipd_status take_word(char **at, char **word) {
    char *from = *at + strspn(*at, SPACES);
    char *to = from;
    char quote = 0; /* the one that is open */
    *word = from;
    for (; *from && (quote || !strchr(SPACES, *from)); from++) {
        if (quote && *from == quote) {
            quote = 0;
        } else if (!quote && (*from == '"' || *from == '\'')) {
            quote = *from;
        } else {
            if (*from == '\\' && quote != '\'' && from[1])
                from++;
            *to++ = *from;
        }
    }
    *at = *from ? from + 1 : from;
    *to = '\0';
    return quote ? FAIL(CHIPD_ERR_ARGUMENT, "a quote is not closed") : CHIPD_OK;
}

/* add_define() takes the NAME or NAME=VALUE of a -D. */
static chipd_status add_define(struct arena *arena, char *macro, struct text *for_compiler,
                               struct build_options *out) {
    if (!word_length(macro) || !strchr("=(", macro[word_length(macro)]) || strpbrk(macro, "\r\n"))
        return FAIL(CHIPD_ERR_ARGUMENT, "-D takes NAME or NAME=VALUE on one line, not '%s'", macro);
    char *equals = strchr(macro, '=');
    bool is_awkward = equals && (strpbrk(macro, AWKWARD "(<") || !equals[1]);
    if (!is_awkward)
        text_add(for_compiler, "%s-D%s", for_compiler->length ? " " : "", macro);
    size_t size = strlen(macro) + sizeof " 1";
    struct text text = {.buffer = arena_alloc(arena, size), .capacity = size};
    if (!text.buffer)
        return FAIL_NO_MEMORY();
    text_add(&text, "%.*s %s", (int)strcspn(macro, "="), macro, equals ? equals + 1 : "1");
    out->defines[out->define_count++] =
        (struct build_define){.text = text.buffer, .goes_in_source = is_awkward};
    return CHIPD_OK;
}

/* add_option() takes the option at `*at`, and moves `*at` past it. */
static chipd_status add_option(struct arena *arena, char **at, struct text *for_compiler,
                               struct build_options *out) {
    char *word;
    TRY(take_word(at, &word));
    if (strncmp(word, "-I", 2) != 0 && strncmp(word, "-D", 2) != 0) {
        if (strpbrk(word, AWKWARD))
            return FAIL(CHIPD_ERR_ARGUMENT, "'%s' has spaces or quotes, which only -D and -I can",
                        word);
        text_add(for_compiler, "%s%s", for_compiler->length ? " " : "", word);
        return CHIPD_OK;
    }
    char *value = word + 2;
    if (!*value)
        TRY(take_word(at, &value));
    if (word[1] == 'D')
        return add_define(arena, value, for_compiler, out);
    out->folders[out->folder_count++] = value;
    return *value ? CHIPD_OK : FAIL(CHIPD_ERR_ARGUMENT, "-I needs a folder");
}

chipd_status build_options_parse(struct arena *arena, const char *text, struct build_options *out) {
    size_t size = strlen(text) + 1;
    char *at = arena_string(arena, text);
    /* A text keeps room for the "..." that would end it if it were cut. */
    size_t capacity = size + sizeof "...";
    struct text for_compiler = {.buffer = arena_array(arena, capacity, 1), .capacity = capacity};
    /* Every option takes at least two characters. */
    size_t max_options = size / 2;
    *out = (struct build_options){.for_compiler = for_compiler.buffer,
                                  .folders = arena_array(arena, max_options, sizeof(void *)),
                                  .defines = arena_array(arena, max_options, sizeof *out->defines)};
    if (!at || !for_compiler.buffer || !out->folders || !out->defines)
        return FAIL_NO_MEMORY();
    while (at[strspn(at, SPACES)])
        TRY_IN(add_option(arena, &at, &for_compiler, out), "build options");
    return CHIPD_OK;
}
