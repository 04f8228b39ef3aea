/* Zeros with slices, fields and transposes after them, such as f32:4x8[::-1].T. The view must lie
 * inside the tensor. */
#include "client/taskctl/base/text.h"
#include "client/taskctl/values/literal.h"
#include "client/taskctl/values/type.h"
#include "client/taskctl/values/view.h"
#include "tests/fuzz/support/taskctl.h"

static void check_inside(const struct array *view, const struct array *whole) {
    int64_t first = view->data - whole->data, end = first + (int64_t)type_bytes(view->type);
    for (uint32_t i = 0; i < view->rank; i++) {
        int64_t reach = (view->shape[i] - 1) * view->strides[i];
        *(reach < 0 ? &first : &end) += reach;
    }
    REQUIRE(first >= 0 && (size_t)end <= whole->count * type_bytes(whole->type));
}

static void read_view(struct input *input) {
    const char *text = take_word(input);
    char *base = format("%s", text);
    while (view_strip_last(base))
        continue;
    struct array whole;
    if (!layout_parse(base, &whole, "zeros") || !whole.type.dtype)
        return;
    array_allocate(&whole, "zeros");
    struct array view = array_view(whole, text + strlen(base), "view");
    if (view.count)
        check_inside(&view, &whole);
    must_succeed = true;
    show_array(&view);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    run_as_command(read_view, data, size);
    return 0;
}
