/* The Python literals that the header of a .npy file is made of. */
#pragma once

#include <json-c/json_object.h>
#include <stdbool.h>

/* python_literal_parse() returns a literal as JSON, in which a tuple is a list. The result lasts as
 * long as the command. It is NULL if the text is no literal. */
json_object *python_literal_parse(const char *text, bool is_latin1);
