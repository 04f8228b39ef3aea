/* The lists of a command's inputs and outputs, and the checks between them. */
#include "client/taskctl/base/overwrite.h"

#include "client/taskctl/base/file_type.h"
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/path.h"
#include "client/taskctl/base/text.h"

#include <string.h>
#include <unistd.h>

struct file_use {
    const char *path;
    const char *label; /* Names an output in messages. It is NULL for an input. */
    enum content content;
    bool is_header; /* `path` is only the name that an #include gave. */
    struct file_use *earlier;
};

static struct file_use *inputs, *outputs;

static bool would_replace(const struct file_use *output, const struct file_use *other) {
    if (output->content & CONTENT_TENSORS && other->content & CONTENT_TENSORS)
        return false;
    if (!other->is_header)
        return files_are_same(output->path, other->path);
    const char *name = path_base_name(other->path);
    return path_exists(output->path) &&
           (strcmp(path_base_name(output->path), name) == 0 ||
            strcmp(path_base_name(path_follow_links(output->path)), name) == 0);
}

static const char *describe_use(const struct file_use *use) {
    if (use->label)
        return format("the file of %s", use->label);
    return use->is_header ? "an input, the header" : "an input";
}

static void check_apart(const struct file_use *output, const struct file_use *other) {
    if (would_replace(output, other))
        fail_usage("%s %s would overwrite %s, %s; name another file", output->label, output->path,
                   describe_use(other), other->path);
}

static void drop_latest(void *data) {
    struct file_use **list = data;
    *list = (*list)->earlier;
}

static void add_use(struct file_use **list, struct file_use use) {
    struct file_use *kept = allocate(sizeof *kept);
    *kept = use;
    kept->earlier = *list;
    *list = kept;
    at_end(drop_latest, list);
}

static void add_input(struct file_use input) {
    for (const struct file_use *output = outputs; output; output = output->earlier)
        check_apart(output, &input);
    add_use(&inputs, input);
}

void overwrite_note_input(const char *path, enum content content) {
    add_input((struct file_use){path, .content = content});
}

void overwrite_note_header(const char *name) {
    add_input((struct file_use){name, .content = CONTENT_SOURCE, .is_header = true});
}

/* suitable_names() ends a message that says how to name a file of this content. */
static const char *suitable_names(enum content content) {
    switch (content) {
    case CONTENT_CALLABLE:
        return "a callable, as in app.call";
    case CONTENT_RECORDING:
        return "a recording, as in run.rec";
    case CONTENT_TRACE:
        return "JSON, as in trace.json";
    case CONTENT_TIMELINE:
        return "SVG, as in timeline.svg";
    case CONTENT_GRAPH:
        return "text for Graphviz, as in graph.dot";
    default:
        return "tensors as .npy, .npz or .safetensors";
    }
}

/* check_extension() refuses a name that stands for other content. `name` is the output's own, or
 * that of the file which it is a link to. */
static void check_extension(const struct file_use *output, const char *name) {
    const struct file_type *file_type = file_type_of(name);
    if (!file_type || file_type->contents & output->content)
        return;
    fail_usage("%s %s%s is named like %s%s, and taskctl writes %s", output->label, output->path,
               name == output->path ? "" : format(" leads to %s, which", name),
               file_type->contents == CONTENT_SOURCE ? "an input, " : "", file_type->description,
               suitable_names(output->content));
}

void overwrite_check_output(const char *label, const char *path, enum content content) {
    struct file_use output = {path, label, content};
    for (const struct file_use *other = inputs; other; other = other->earlier)
        check_apart(&output, other);
    for (const struct file_use *other = outputs; other; other = other->earlier)
        check_apart(&output, other);
    check_extension(&output, path);
    if (!path_is_stdout(path))
        check_extension(&output, path_follow_links(path));
    add_use(&outputs, output);
}
