/* Reading the --sweep options, and finding out whether each name is a macro, a scalar or a size. */
#include "client/taskctl/submit/sweep_axes.h"

#include "client/taskctl/base/files.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/operands/callable.h"
#include "client/taskctl/operands/sweep_point.h"
#include "client/taskctl/submit/bindings.h"
#include "client/taskctl/submit/submission.h"
#include "core/base/nearest.h"

#include <ctype.h>
#include <string.h>

#define MAX_VARIANTS 4096
/* At most so many builds are tried in search of one that shows the kernel's parameters. */
#define MAX_PROBES 32

/* ---- Values ---- */

static bool is_launch_shape(const char *name) {
    return strcmp(name, "grid") == 0 || strcmp(name, "block") == 0;
}

static struct axis read_axis(const char *text) {
    char *rest = format("%s", text);
    struct axis axis = {.name = strsep(&rest, "="),
                        .values = allocate(strlen(text) * sizeof(void *))};
    /* With semicolons between them, values may hold commas. */
    const char *separator = strchr(text, ';') ? ";" : ",";
    while (rest) {
        const char *value = strsep(&rest, separator);
        if (*value)
            axis.values[axis.count++] = value;
    }
    if (!*axis.name || !axis.count)
        fail_usage("--sweep takes NAME=A,B,C, for a macro, a scalar, grid or block; not '%s'",
                   text);
    axis.kind = is_launch_shape(axis.name) ? SETTING_SIZE : SETTING_MACRO;
    return axis;
}

static void add_axis(struct axes *axes, const struct command *command, struct axis axis) {
    for (size_t i = 0; i < axes->count; i++)
        if (strcmp(axes->all[i].name, axis.name) == 0)
            fail_usage("--sweep names %s twice", axis.name);
    enum option_id shape_option = strcmp(axis.name, "grid") == 0 ? OPTION_GRID : OPTION_BLOCK;
    if (is_launch_shape(axis.name) && command->values[shape_option])
        fail_usage("give --%s or --sweep %s=..., not both", axis.name, axis.name);
    axes->point_count *= axis.count;
    if (axes->point_count > MAX_VARIANTS)
        fail(CHIPD_ERR_LIMIT, "--sweep has over %d combinations", MAX_VARIANTS);
    axes->all[axes->count++] = axis;
}

struct sweep_point axes_point(const struct axes *axes, size_t index) {
    struct sweep_point point = {allocate(axes->count * sizeof *point.settings), axes->count};
    for (size_t i = 0; i < axes->count; i++) {
        const struct axis *axis = &axes->all[i];
        point.settings[i] =
            (struct setting){axis->name, axis->values[index % axis->count], axis->kind};
        index /= axis->count;
    }
    return point;
}

/* ---- Names in a text ---- */

/* find_word() returns the first place from `at` on where the text has this whole word, or NULL. */
static const char *find_word(const char *text, const char *at, const char *word) {
    for (at = strstr(at, word); at; at = strstr(at + 1, word))
        if ((at == text || !is_name_byte(at[-1])) && !is_name_byte(at[strlen(word)]))
            return at;
    return NULL;
}

/* looks_like_parameter() says whether the name is used as in "int n,", "int n)" or "int n
 * MORE_PARAMETERS". */
static bool looks_like_parameter(const char *text, const char *name) {
    for (const char *at = find_word(text, text, name); at; at = find_word(text, at + 1, name)) {
        const char *before = at, *after = at + strlen(name);
        while (before > text && isspace((unsigned char)before[-1]))
            before--;
        after += strspn(after, " \t\r\n");
        if (before > text && is_name_byte(before[-1]) &&
            (*after == ',' || *after == ')' || isalpha((unsigned char)*after) ||
             (after[0] == '/' && (after[1] == '*' || after[1] == '/'))))
            return true;
    }
    return false;
}

/* nearest_word() looks among the text's identifiers for the one that a misspelt name may mean. */
static struct nearest nearest_word(const char *text, const char *name) {
    struct nearest nearest = {name};
    nearest_consider(&nearest, "grid");
    nearest_consider(&nearest, "block");
    while (*text) {
        size_t length = 0;
        while (is_name_byte(text[length]))
            length++;
        if (length && !isdigit((unsigned char)*text) && length <= 2 * strlen(name))
            nearest_consider(&nearest, format("%.*s", (int)length, text));
        text += length ? length : 1;
    }
    return nearest;
}

/* ---- What the names stand for ---- */

/* The file whose swept names are being looked up, and the axes as they are known so far. */
struct probe {
    const struct submission *submission;
    const char *path;
    struct bytes content;
    struct axes axes;
    const char *source; /* With its headers. It is NULL if no macro can change the callable. */
};

static const chipd_callable *callable_of(const struct probe *probe,
                                         const struct sweep_point *point) {
    return callable_load_with_options(probe->submission->command, probe->path, probe->content,
                                      point);
}

static const char *source_of(const chipd_callable *callable) {
    const chipd_callable_info *info = chipd_callable_inspect(callable);
    return info->format == CHIPD_OPENCL_C || info->format == CHIPD_CUDA_C
               ? format("%.*s", (int)info->binary_size, (const char *)info->binary)
               : NULL;
}

/* with_wrong_guesses() returns a copy of the axes, in which each bit of `wrong` has turned one
 * guessed scalar into a macro. */
static struct axes with_wrong_guesses(struct axes axes, size_t wrong) {
    size_t size = axes.count * sizeof *axes.all;
    axes.all = memcpy(allocate(size), axes.all, size);
    for (struct axis *axis = axes.all; axis < axes.all + axes.count; axis++) {
        if (axis->kind != SETTING_SCALAR)
            continue;
        axis->kind = wrong & 1 ? SETTING_MACRO : SETTING_SCALAR;
        wrong >>= 1;
    }
    return axes;
}

/* confirm_scalars() builds one variant, and keeps as scalars only the names that its signature
 * has. It returns false if the variant does not build. */
static bool confirm_scalars(struct probe *probe, struct axes axes, size_t index) {
    struct sweep_point point = axes_point(&axes, index);
    const chipd_signature *signature = NULL;
    if (chipd_register(probe->submission->worker, callable_of(probe, &point), &signature))
        return false;
    const chipd_parameter *parameter;
    for (struct axis *axis = axes.all; signature && axis < axes.all + axes.count; axis++)
        if (axis->kind == SETTING_SCALAR && chipd_signature_find(signature, axis->name, &parameter))
            axis->kind = SETTING_MACRO;
    probe->axes = axes;
    return true;
}

/* find_scalars() decides which names are scalars. A macro of a parameter's name breaks the
 * build, and so may the lack of a macro. So the text gives guesses, and the compiler says which
 * are right. */
static void find_scalars(struct probe *probe) {
    struct axes axes = probe->axes;
    size_t ways = 1; /* The number of ways in which the guesses can be right or wrong. */
    for (struct axis *axis = axes.all; axis < axes.all + axes.count; axis++) {
        if (axis->kind == SETTING_MACRO &&
            (!probe->source || looks_like_parameter(probe->source, axis->name) ||
             bindings_find(&probe->submission->bindings, axis->name, OPTION_SET))) {
            axis->kind = SETTING_SCALAR;
            if (ways < MAX_PROBES)
                ways *= 2;
        }
    }
    if (!probe->source) {
        confirm_scalars(probe, axes, 0);
        return;
    }
    for (size_t i = 0; ways > 1 && i < MAX_PROBES && i / ways < axes.point_count; i++)
        if (confirm_scalars(probe, with_wrong_guesses(axes, i % ways), i / ways))
            return;
}

/* uses_in_options() returns all text of the command line that may use a macro. */
static const char *uses_in_options(const struct command *command) {
    const char *text = "";
    for (const struct given_option *at = command->given; at < command->given + command->given_count;
         at++) {
        bool has_name =
            at->option == OPTION_LOCAL || at->option == OPTION_DEFINE || at->option == OPTION_SWEEP;
        bool is_size =
            at->option == OPTION_GRID || at->option == OPTION_BLOCK || at->option == OPTION_OFFSET;
        if (has_name || is_size || at->option == OPTION_OPTIONS)
            text = format("%s %s", text, at->value + (has_name ? strcspn(at->value, "=") : 0));
    }
    return text;
}

/* is_in_a_variant() says whether any variant's source has the axis's name. Other swept macros
 * may choose the headers. */
static bool is_in_a_variant(const struct probe *probe, const struct axis *axis) {
    struct axis *others = allocate(probe->axes.count * sizeof *others);
    struct axes axes = {.all = others, .point_count = 1};
    for (const struct axis *at = probe->axes.all; at < probe->axes.all + probe->axes.count; at++) {
        if (at != axis && at->kind == SETTING_MACRO) {
            others[axes.count++] = *at;
            axes.point_count *= at->count;
        }
    }
    for (size_t i = 0; axes.count && i < axes.point_count; i++) {
        struct sweep_point point = axes_point(&axes, i);
        const char *source = source_of(callable_of(probe, &point));
        if (find_word(source, source, axis->name))
            return true;
    }
    return false;
}

/* check_macro() refuses a name that nothing uses, since all its variants would be the same. */
static void check_macro(const struct probe *probe, struct axis *axis) {
    const char *options = uses_in_options(probe->submission->command), *source = probe->source;
    if (find_word(options, options, axis->name)) {
        axis->kind = source ? SETTING_MACRO : SETTING_SIZE;
        return;
    }
    if (!source)
        fail_usage("--sweep %s: %s has no scalar of that name, and its macros are fixed",
                   axis->name, probe->path);
    /* An #include that has been replaced may have used it. */
    if (find_word(source, source, axis->name) ||
        find_word(probe->content.data, probe->content.data, axis->name) ||
        is_in_a_variant(probe, axis))
        return;
    struct nearest nearest = nearest_word(format("%s %s", source, options), axis->name);
    const char *problem =
        format("--sweep %s: that name is nowhere in %s, its headers or the sizes%s%s%s", axis->name,
               probe->path, NEAREST_HINT(nearest));
    if (!strstr(source, "##"))
        fail_usage("%s", problem);
    note("%s (it is swept anyway, since ## may put it together)", problem);
}

struct axes axes_read(const struct submission *submission, const char *path, struct bytes content) {
    const struct command *command = submission->command;
    struct probe probe = {
        .submission = submission,
        .path = path,
        .content = content,
        .axes = {.all = allocate(command->given_count * sizeof(struct axis)), .point_count = 1}};
    for (size_t i = 0; i < command->given_count; i++)
        if (command->given[i].option == OPTION_SWEEP)
            add_axis(&probe.axes, command, read_axis(command->given[i].value));
    const chipd_callable *plain = callable_of(&probe, NULL);
    probe.source = callable_is_packed(path, content) ? NULL : source_of(plain);
    find_scalars(&probe);
    for (size_t i = 0; i < probe.axes.count; i++)
        if (probe.axes.all[i].kind == SETTING_MACRO)
            check_macro(&probe, &probe.axes.all[i]);
    return probe.axes;
}
