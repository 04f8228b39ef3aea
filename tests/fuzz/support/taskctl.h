/* taskctl's code, which ends the process at a mistake, run many times over. */
#pragma once

#include "client/taskctl/formats/format.h"
#include "client/taskctl/values/array.h"
#include "tests/fuzz/support/fuzz.h"

/* Runs the work as one command, whose memory is freed at the end. The work may be refused. */
void run_as_command(void (*work)(struct input *), const uint8_t *data, size_t size);
/* While this is set, a refusal is a finding, unless it is for a limit or for memory. */
extern bool must_succeed;

/* As take_text(), for as long as the command lasts. */
const char *take_word(struct input *input);
/* Puts an array into words in each way that taskctl can, which reads its elements. */
void show_array(const struct array *array);
/* Saves it, and reads it back. */
void check_saves_as_it_is(const struct array *array, enum file_format format);
