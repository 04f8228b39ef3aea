/* A .npy, .npz or .safetensors file. Each tensor in it is shown, saved in the same format, and must
 * then read as the same. */
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/formats/tensor_file.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/type.h"
#include "tests/fuzz/support/taskctl.h"

#define MAX_TENSORS 4

static void read_file(struct input *input) {
    struct bytes content = {memcpy(allocate(input->size), input->data, input->size), input->size};
    struct tensor_file *file = tensor_file_from("input", content);
    for (size_t i = 0; i < file->count && i < MAX_TENSORS; i++) {
        struct array header = tensor_file_read(file, i, READ_HEADER);
        struct array array = array_load(tensor_file_read(file, i, READ_ELEMENTS), file->keys[i]);
        REQUIRE(shapes_agree(&header, &array) && types_agree(header.type, array.type));
        touch(array.data, array.count * type_bytes(array.type));
        show_array(&array);
        check_saves_as_it_is(&array, file->format);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    run_as_command(read_file, data, size);
    return 0;
}
