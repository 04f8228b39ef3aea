/* Which declarations of preprocessed C some types can depend on, judged by the words in them. It
 * errs on the side of more. Pure. */
#pragma once

#include "core/base/map.h"
#include "core/source/c_tokens.h"

/* A set of words. Zeroed, it is empty; map_release() frees it. */
void words_add_all(struct map *words, const char *text);
bool words_have(const struct map *words, struct token word);
/* starts_struct() says whether the token is `struct` or `union`. */
bool starts_struct(struct token token);

/* Adds all the words of each typedef, struct and union that one of the words names, and so on. */
void words_follow(struct map *words, const char *source);
