#include "daemon/backend/analysis/type_reach.h"

#include "core/tensor/parser.h"

#include <string.h>

/* Each goes one level deeper at least. */
#define MAX_PASSES 32

static uint64_t hash_of(struct token token) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < token.length; i++)
        hash = (hash ^ (uint8_t)token.start[i]) * 0x100000001b3;
    return hash;
}

bool words_have(const struct map *words, struct token word) {
    return map_get(words, hash_of(word));
}

bool starts_struct(struct token token) {
    return token_is(token, "struct") || token_is(token, "union");
}

static void add_between(struct map *words, const char *start, const char *end) {
    static const char *const everywhere[] = {"typedef", "struct",        "union",  "enum",
                                             "const",   "__attribute__", "global", "__global"};
    for (size_t length; start < end; start += length + !length) {
        struct token word = {TOKEN_WORD, start, length = word_length(start)};
        for (size_t i = 0; i < sizeof everywhere / sizeof *everywhere; i++)
            word.length = token_is(word, everywhere[i]) ? 0 : word.length;
        if (word.length)
            map_put(words, hash_of(word), words);
    }
}

void words_add_all(struct map *words, const char *text) {
    add_between(words, text, text + strlen(text));
}

static void follow_once(struct map *words, const char *source) {
    const char *start = source; /* of the declaration, if it is one of a type */
    bool is_type = false, is_named = false;
    long depth = 0;
    struct token before = {TOKEN_END, source};
    for (struct token token; (token = token_next(&source)).kind; before = token) {
        if (!is_type && !depth && (token_is(token, "typedef") || starts_struct(token))) {
            start = token.start;
            is_type = true;
        }
        if (is_type && token.kind == TOKEN_WORD && (!depth || starts_struct(before)))
            is_named |= words_have(words, token);
        if (token.kind != TOKEN_OTHER)
            continue;
        depth += (strchr("({[", *token.start) != NULL) - (depth && strchr(")}]", *token.start));
        if (depth || *token.start != ';')
            continue;
        if (is_named)
            add_between(words, start, token.start);
        is_type = is_named = false;
    }
}

void words_follow(struct map *words, const char *source) {
    for (size_t pass = 0, before = 0; pass < MAX_PASSES && words->count > before; pass++) {
        before = words->count;
        follow_once(words, source);
    }
}
