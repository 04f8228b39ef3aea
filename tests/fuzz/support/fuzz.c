#include "tests/fuzz/support/fuzz.h"

#include "core/base/error.h"
#include "core/callable/signature.h"
#include "proto/convert.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>

/* libFuzzer keeps the sanitizers' reports when it silences a target. */
void __sanitizer_report_error_summary(const char *summary);

void fuzz_fail(const char *file, int line, const char *condition) {
    struct text text = TEXT_ON_STACK(2048);
    text_add(&text, "%s:%d: not true: %s\nthe latest error: %s", file, line, condition,
             chipd_error());
    __sanitizer_report_error_summary(text.buffer);
    abort();
}

static void skip(struct input *input, size_t size) {
    input->data += size;
    input->size -= size;
}

uint64_t take_number(struct input *input, size_t bytes) {
    uint64_t number = 0;
    bytes = min_u64(bytes, input->size);
    memcpy(&number, input->data, bytes);
    skip(input, bytes);
    return number;
}

char *take_text(struct input *input) {
    char *text = strndup((const char *)input->data, input->size);
    REQUIRE(text);
    skip(input, min_u64(strlen(text) + 1, input->size));
    return text;
}

bool take_varint(struct input *input, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; shift < 64 && input->size; shift += 7) {
        uint64_t byte = take_number(input, 1);
        *value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

bool take_field(struct input *input, uint64_t *number, struct input *content) {
    uint64_t tag, size;
    if (!take_varint(input, &tag) || tag % 8 != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED ||
        !take_varint(input, &size) || size > input->size) {
        input->size = 0;
        return false;
    }
    *number = tag / 8;
    *content = (struct input){input->data, size};
    skip(input, size);
    return true;
}

void touch(const void *bytes, size_t size) {
    static char sink[64 * KIB];
    for (size_t done = 0; done < size; done += sizeof sink)
        memcpy(sink, (const char *)bytes + done, min_u64(size - done, sizeof sink));
    __asm__ volatile("" : : "r"(sink) : "memory");
}

bool is_printable(const char *text) {
    for (; *text; text++)
        if (((uint8_t)*text < ' ' && *text != '\n' && *text != '\t') || *text == 0x7f)
            return false;
    return true;
}

bool accepted(chipd_status status) {
    REQUIRE(!status ||
            (error_code_from_wire((int)status) == status && is_printable(chipd_error())));
    return !status;
}

void check_signature(const chipd_signature *signature) {
    if (!signature)
        return;
    CLEANUP(arena_release) struct arena arena = {0};
    Chipd__Signature *message;
    const chipd_signature *again;
    MUST(signature_to_message(&arena, signature, &message));
    MUST(signature_from_message(&arena, message, &again));
    REQUIRE(strcmp(signature->text, again->text) == 0);
    REQUIRE(is_printable(signature->text));
    for (size_t i = 0; i < signature->count; i++)
        REQUIRE(signature_find(signature, signature->parameters[i].name) == (int)i);
}

static int remove_entry(const char *path, const struct stat *metadata, int kind, struct FTW *walk) {
    (void)metadata, (void)kind, (void)walk;
    return remove(path);
}

static char folder[PATH_MAX];

static void remove_folder(void) {
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_folder(void) {
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/chipd-fuzz-XXXXXX",
                 parent && *parent ? parent : "/tmp");
        REQUIRE(mkdtemp(folder) && atexit(remove_folder) == 0);
    }
    return folder;
}

const char *fuzz_path(const char *name) {
    static struct arena paths;
    struct text path = TEXT_ON_STACK(PATH_MAX);
    text_add(&path, "%s/%s", fuzz_folder(), name);
    return arena_string(&paths, path.buffer);
}
