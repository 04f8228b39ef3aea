/* A device's selector, and a worker's address. Nothing is opened. */
#include "core/base/base.h"
#include "core/callable/selector.h"
#include "proto/net/endpoint.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const chipd_device_info *devices[] = {
        &(chipd_device_info){"opencl:gpu:0", "a", .uuid = "01234567-89ab-cdef-0123-456789abcdef"},
        &(chipd_device_info){"opencl:gpu:1", "b", .uuid = ""},
        &(chipd_device_info){"opencl:cpu:0", "c", .uuid = ""}};
    char *text = take_text(&(struct input){data, size});
    size_t chosen;
    chipd_status status = selector_choose(text, devices, COUNT_OF(devices), &chosen);
    REQUIRE(accepted(selector_check(text)) == (!status || status == CHIPD_ERR_NO_DEVICE));
    for (size_t i = 0; !status && i <= chosen; i++) {
        bool allowed;
        MUST(selector_allows(text, devices, i, &allowed));
        REQUIRE(allowed == (i == chosen));
    }

    struct endpoint endpoint, again;
    if (accepted(endpoint_parse(text, &endpoint))) {
        MUST(endpoint_parse(endpoint.url, &again));
        REQUIRE(strcmp(endpoint.path, again.path) == 0 && strcmp(endpoint.url, again.url) == 0);
    }
    free(text);
    return 0;
}
