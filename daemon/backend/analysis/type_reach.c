/* A set holds only the hashes of its words, since a collision merely lets more declarations count.
 */
#include "daemon/backend/analysis/type_reach.h"

#include "core/base/base.h"
#include "core/tensor/parser.h"
#include "daemon/backend/analysis/tokens.h"

#include <string.h>

/* Each pass follows the types at least one level deeper. */
#define MAX_PASSES 32

/* Returns the FNV-1a hash of the token's text. */
static uint64_t hash_of(struct token token) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < token.length; i++)
        hash = (hash ^ (uint8_t)token.start[i]) * 0x100000001b3;
    return hash;
}

bool words_have(const struct map *words, struct token word) {
    return map_get(words, hash_of(word));
}

/* Says whether the word is in so many declarations that it would tie them all together. */
static bool is_everywhere(struct token word) {
    static const char *const everywhere[] = {"typedef", "struct",        "union",  "enum",
                                             "const",   "__attribute__", "global", "__global"};
    for (size_t i = 0; i < COUNT_OF(everywhere); i++)
        if (token_is(word, everywhere[i]))
            return true;
    return false;
}

static void add_between(struct map *words, const char *start, const char *end) {
    while (start < end) {
        struct token word = {TOKEN_WORD, start, word_length(start)};
        if (word.length && !is_everywhere(word))
            map_put(words, hash_of(word), words);
        start += word.length ? word.length : 1;
    }
}

void words_add_all(struct map *words, const char *text) {
    add_between(words, text, text + strlen(text));
}

/* Adds the words of each declaration of a type that names a word of the set. */
static void follow_once(struct map *words, const char *source) {
    const char *start = source; /* of the declaration, if it is one of a type */
    bool is_type = false, is_named = false;
    long depth = 0;
    struct token before = {TOKEN_END, source};
    for (struct token token = token_next(&source); token.kind; token = token_next(&source)) {
        if (!is_type && !depth && (token_is(token, "typedef") || token_starts_struct(token))) {
            start = token.start;
            is_type = true;
        }
        bool may_name_type = token.kind == TOKEN_WORD && (!depth || token_starts_struct(before));
        if (is_type && may_name_type && words_have(words, token))
            is_named = true;
        if (token_is_punctuation(token, "({[")) {
            depth++;
        } else if (depth && token_is_punctuation(token, ")}]")) {
            depth--;
        } else if (!depth && token_is_punctuation(token, ";")) {
            if (is_named)
                add_between(words, start, token.start);
            is_type = false;
            is_named = false;
        }
        before = token;
    }
}

void words_follow(struct map *words, const char *source) {
    size_t before = 0;
    for (size_t pass = 0; pass < MAX_PASSES && words->count > before; pass++) {
        before = words->count;
        follow_once(words, source);
    }
}
