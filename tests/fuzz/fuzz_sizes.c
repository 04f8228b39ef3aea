/* The sizes of a --grid and, after a zero byte each, two definitions by -D. */
#include "client/taskctl/base/memory.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/submit/sizes.h"
#include "tests/fuzz/support/taskctl.h"

static void read_sizes(struct input *input) {
    const char *text = take_word(input);
    struct given_option defines[2];
    for (size_t i = 0; i < COUNT_OF(defines); i++)
        defines[i] = (struct given_option){OPTION_DEFINE, take_word(input)};
    struct command command = {.given = defines, .given_count = COUNT_OF(defines)};
    uint64_t sizes[3];
    uint32_t rank = sizes_parse(&command, NULL, OPTION_GRID, text, 1, sizes, COUNT_OF(sizes));
    REQUIRE(rank >= 1 && rank <= COUNT_OF(sizes));
    for (uint32_t i = 0; i < rank; i++)
        REQUIRE(sizes[i] >= 1 && sizes[i] <= INT64_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    run_as_command(read_sizes, data, size);
    return 0;
}
