#include "client/lib/callable/source.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/tensor/parser.h"

#include <string.h>

#define SPACES " \t\r\n"
/* Drivers split their options at spaces, and each has its own idea of quotes. */
#define AWKWARD SPACES "\"'\\"

/* Unquotes the word at `*at` where it lies, and moves past it. */
static chipd_status take_word(char **at, char **word) {
    char *from = *at + strspn(*at, SPACES), *to = *word = from, quote = 0;
    for (; *from && (quote || !strchr(SPACES, *from)); from++) {
        if (quote ? *from == quote : *from == '"' || *from == '\'')
            quote = (char)(quote ? 0 : *from);
        else if (*from == '\\' && quote != '\'' && from[1])
            *to++ = *++from;
        else
            *to++ = *from;
    }
    *at = from + (*from != '\0');
    *to = '\0';
    return quote ? FAIL(CHIPD_ERR_ARGUMENT, "a quote is not closed") : CHIPD_OK;
}

static chipd_status add_define(struct arena *arena, char *macro, struct text *kept,
                               struct build_options *out) {
    if (!word_length(macro) || !strchr("=(", macro[word_length(macro)]) || strpbrk(macro, "\r\n"))
        return FAIL(CHIPD_ERR_ARGUMENT, "-D takes NAME or NAME=VALUE on one line, not '%s'", macro);
    char *equals = strchr(macro, '=');
    bool is_awkward = equals && (strpbrk(macro, AWKWARD "(<") || !equals[1]);
    if (!is_awkward)
        text_add(kept, "%s-D%s", kept->length ? " " : "", macro);
    size_t size = strlen(macro) + sizeof " 1";
    struct text text = {arena_alloc(arena, size), size, 0};
    if (!text.buffer)
        return FAIL_NO_MEMORY();
    text_add(&text, "%.*s %s", (int)strcspn(macro, "="), macro, equals ? equals + 1 : "1");
    out->defines[out->define_count++] = (struct build_define){text.buffer, is_awkward};
    return CHIPD_OK;
}

static chipd_status add_option(struct arena *arena, char **at, struct text *kept,
                               struct build_options *out) {
    char *word, *value;
    TRY(take_word(at, &word));
    if (strncmp(word, "-I", 2) != 0 && strncmp(word, "-D", 2) != 0) {
        if (strpbrk(word, AWKWARD))
            return FAIL(CHIPD_ERR_ARGUMENT, "'%s' has spaces or quotes, which only -D and -I can",
                        word);
        text_add(kept, "%s%s", kept->length ? " " : "", word);
        return CHIPD_OK;
    }
    value = word + 2;
    if (!*value)
        TRY(take_word(at, &value));
    if (word[1] == 'D')
        return add_define(arena, value, kept, out);
    out->folders[out->folder_count++] = value;
    return *value ? CHIPD_OK : FAIL(CHIPD_ERR_ARGUMENT, "-I needs a folder");
}

chipd_status build_options_parse(struct arena *arena, const char *text, struct build_options *out) {
    size_t size = strlen(text) + 1;
    char *at = arena_string(arena, text);
    struct text kept = {arena_array(arena, size + sizeof "...", 1), size + sizeof "...", 0};
    *out = (struct build_options){kept.buffer, arena_array(arena, size / 2, sizeof(void *)), 0,
                                  arena_array(arena, size / 2, sizeof *out->defines), 0};
    if (!at || !kept.buffer || !out->folders || !out->defines)
        return FAIL_NO_MEMORY();
    while (at[strspn(at, SPACES)])
        TRY_IN(add_option(arena, &at, &kept, out), "build options");
    return CHIPD_OK;
}
