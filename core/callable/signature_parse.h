/* Parsing a signature's text. Pure. */
#pragma once

#include "core/callable/signature.h"

/* signature_parse() makes a signature in the arena from text such as
 * "in a: f32[M,K], alpha: f32". */
chipd_status signature_parse(struct arena *arena, const char *text, const chipd_signature **out);
