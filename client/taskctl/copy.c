/* taskctl copy */
#include "array.h"
#include "command.h"
#include "outcome.h"

void verb_copy(const struct command *command) {
    const char *source = command->operands[0], *path = command->operands[1];
    const char *type = command->values[OPTION_DTYPE];
    chipd_dtype dtype = chipd_dtype_parse(type);
    if (type && !dtype)
        fail_usage("--dtype: '%s' is not an element type such as f32 or i64", type);
    if (*path == '@')
        fail_usage("%s: the destination is a file; write ./%s for one of that name", path, path);
    struct array from = array_named(source, source), to = from;
    to.dtype = dtype ? dtype : from.dtype;
    npy_check_savable(&to, path);
    to = array_plain(&from, to.dtype, source);
    npy_save(&to, path);
    array_put_layout(outcome_json(), &to);
    put_text(outcome_json(), "saved", path);
}
