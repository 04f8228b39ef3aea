/* Parsing a record's text, which is also its form in messages and in callable files. Pure.
 *
 * record = ["packed"] "{" [field {"," field}] "}" ["size" NUMBER | "align" NUMBER]
 * field  = (NAME | QUOTED) ":" type ["[" NUMBER {"," NUMBER} "]"] ["@" NUMBER]
 * type   = [">"] TYPE ["x" LANES] | "text" | record
 *
 * A field without an offset follows the one before it, at its own alignment unless the record is
 * packed. The size is rounded up to the largest alignment. */
#pragma once

#include "core/tensor/parser.h"
#include "core/tensor/record.h"

/* record_parse() makes a record in the arena from a text that holds nothing else. */
chipd_status record_parse(struct arena *arena, const char *text, const chipd_record **out);
/* parser_at_record() says whether a record starts at the parser's next token. */
bool parser_at_record(struct parser *parser);
/* record_parse_at() reads a record within a longer text, and makes it in the parser's arena. */
chipd_status record_parse_at(struct parser *parser, const chipd_record **out);
