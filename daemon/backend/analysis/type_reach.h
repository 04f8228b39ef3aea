/* Finding which declarations of preprocessed C some types can depend on, judged by the words in
 * them. It errs on the side of more. This module is pure.
 *
 * A set of words is a struct map. A zeroed one is empty, and map_release() frees it. */
#pragma once

#include "core/base/map.h"
#include "core/source/c_tokens.h"

/* words_add_all() adds the text's words to the set, except for the commonest keywords. */
void words_add_all(struct map *words, const char *text);
/* words_have() says whether the word is in the set. */
bool words_have(const struct map *words, struct token word);
/* words_follow() adds all the words of each typedef, struct and union that a word of the set names.
 * It repeats that until nothing is added. */
void words_follow(struct map *words, const char *source);
