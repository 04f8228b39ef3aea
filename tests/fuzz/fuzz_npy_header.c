/* The header of a .npy file, in a file whose lengths are right, and which has elements enough. */
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/formats/npy.h"
#include "client/taskctl/formats/tensor_file.h"
#include "tests/fuzz/support/taskctl.h"

#define ELEMENT_BYTES 256

static void read_header(struct input *input) {
    uint32_t length = (uint32_t)input->size;
    size_t size = NPY_PREFIX_BYTES + length + ELEMENT_BYTES;
    char *file = allocate(size);
    /* The later version is in UTF-8. */
    memcpy(file, length % 2 ? NPY_MAGIC "\2" : NPY_MAGIC "\3", sizeof NPY_MAGIC);
    memcpy(file + 8, &length, sizeof length);
    memcpy(file + NPY_PREFIX_BYTES, input->data, length);
    for (size_t i = 1; i <= ELEMENT_BYTES; i++)
        file[size - i] = (char)(i * 37);
    struct array array =
        tensor_file_read(tensor_file_from("input", (struct bytes){file, size}), 0, READ_ELEMENTS);
    must_succeed = true;
    show_array(&array);
    check_saves_as_it_is(&array, FORMAT_NPY);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    run_as_command(read_header, data, size);
    return 0;
}
