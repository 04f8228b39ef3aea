/* What every fuzz target has. A target has one thread, and the same input takes the same path. */
#pragma once

#include <chipd/chipd.h>

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
#define MUST(call) REQUIRE((call) == CHIPD_OK)
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* The part of an input that has yet to be used. */
struct input {
    const uint8_t *data;
    size_t size;
};

/* Zeros once the input has run out. */
uint64_t take_number(struct input *input, size_t bytes);
/* Up to the next zero byte. It has an allocation of its own, which the caller frees. */
char *take_text(struct input *input);
/* Reads the input as a message whose fields are all of bytes. False at the first that is not. */
bool take_field(struct input *input, uint64_t *number, struct input *content);
bool take_varint(struct input *input, uint64_t *value);

/* Reads every byte, so that the sanitizer sees whether they are there. */
void touch(const void *bytes, size_t size);
/* Whether a message could not disturb a terminal. */
bool is_printable(const char *text);
/* True for CHIPD_OK. Any other status must be a known one, and have a message that is printable. */
bool accepted(chipd_status status);
/* It must come through a message unchanged. Accepts NULL. */
void check_signature(const chipd_signature *signature);

/* A folder of this process's own, in $TMPDIR, which goes when it exits. */
const char *fuzz_folder(void);
/* Of a file in that. It is never freed. */
const char *fuzz_path(const char *name);
