/* The file of --timeline: an SVG picture, with a row for each queue. Its size does not grow with
 * the number of spans. Those that are too thin to see share a bar, whose height shows how busy
 * they are. */
#include "client/taskctl/profile/timeline.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/profile/profile.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* These sizes are in pixels. */
#define WIDTH 1200
#define LEFT 104
#define RIGHT (WIDTH - 24)
#define TOP 44
#define ROW 26
#define BAR 18
#define LETTER 6.6
#define THINNEST 1.0
#define LOWEST 2.0
#define LEGEND_LINE 20

#define MAX_LEGEND_LETTERS 40
#define MAX_LEGEND_ENTRIES 40

struct picture {
    const struct profile *profile;
    FILE *file;
    double scale; /* Pixels for each nanosecond. */
    const struct span_group *groups;
    size_t group_count;
    const char *row_names[ROW_COUNT];
    int tops[ROW_COUNT], bottom;
};

/* starts_letter() is false for the later bytes of a character in UTF-8. */
static bool starts_letter(char byte) {
    return (byte & 0xc0) != 0x80;
}

static size_t count_letters(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        if (starts_letter(*text))
            count++;
    return count;
}

/* put_xml() writes a text with XML's escapes. An ellipsis stands for letters beyond
 * `most_letters`. */
static void put_xml(FILE *file, const char *text, size_t most_letters) {
    for (size_t letters = 0; *text; text++) {
        if (starts_letter(*text))
            letters++;
        if (letters > most_letters) {
            fputs("\u2026", file);
            return;
        }
        /* XML has no way to say the controls, or U+FFFE and U+FFFF. */
        bool is_no_letter = strncmp(text, "\xef\xbf", 2) == 0 && (unsigned char)text[2] >= 0xbe;
        if (is_no_letter)
            text += 2;
        if (is_no_letter || (unsigned char)*text < ' ')
            fputc('?', file);
        else if (strchr("<>&", *text))
            fprintf(file, "&#%d;", *text);
        else
            fputc(*text, file);
    }
}

/* colour_of() returns the colour of a span's group. Kernels take the bright colours in turn, and
 * other spans the pale ones. Transfers have two of their own. */
static const char *colour_of(const struct picture *picture, const chipd_span *span) {
    static const char *const bright[] = {"#6ea8dc", "#f2a65a", "#7cc48b", "#c99be0", "#e8d060",
                                         "#ee8f9a", "#62c6c6", "#c2a383", "#a9c95b", "#9d9df0"};
    static const char *const pale[] = {"#9fb0c0", "#d6c8a0", "#afcdb6", "#d3b4c8", "#e3e6ea",
                                       "#a9d0e6", "#e8bfa8", "#c2bce8", "#d5dca6", "#b9b0a6",
                                       "#a8dad6", "#f0d3da", "#f1e6bd", "#c9c9c9", "#d8ecd9"};
    if (span->kind == CHIPD_SPAN_TRANSFER)
        return strcmp(span->name, "upload") == 0 ? "#55697d" : "#8a6d8f";
    bool is_kernel = span->kind == CHIPD_SPAN_KERNEL;
    size_t earlier = 0;
    for (size_t i = 0; i < picture->group_count; i++) {
        const chipd_span *model = picture->groups[i].model;
        if (model->kind == span->kind && strcmp(model->name, span->name) == 0)
            break;
        if (model->kind != CHIPD_SPAN_TRANSFER && (model->kind == CHIPD_SPAN_KERNEL) == is_kernel)
            earlier++;
    }
    return is_kernel ? bright[earlier % COUNT_OF(bright)] : pale[earlier % COUNT_OF(pale)];
}

static double x_of(const struct picture *picture, uint64_t ns) {
    return LEFT + picture->scale * (double)ns;
}

/* draw_axis() draws the ticks of time. They are 1, 2 or 5 times a power of ten apart. */
static void draw_axis(const struct picture *picture) {
    double total = (RIGHT - LEFT) / picture->scale;
    double power = pow(10, floor(log10(total / 5)));
    double step = power;
    if (total / power > 25)
        step = 5 * power;
    else if (total / power > 10)
        step = 2 * power;
    for (int i = 0; i * step <= total; i++) {
        double x = LEFT + picture->scale * i * step;
        fprintf(
            picture->file,
            "<path d='M%.1f %dV%d' stroke='#e4e4e4'/><text x='%.1f' y='%d' text-anchor='middle'>",
            x, TOP - 4, picture->bottom, x, picture->bottom + 14);
        profile_write_duration(picture->file, i * step);
        fputs("</text>\n", picture->file);
    }
}

/* A rectangle for one span, or for several thin ones, of which `span` is the longest. The
 * numbers are in pixels, and `busy` is the width that the spans cover. */
struct bar {
    const chipd_span *span;
    double left, right, busy;
};

static void draw_bar(const struct picture *picture, const struct bar *bar) {
    FILE *file = picture->file;
    const chipd_span *span = bar->span;
    double left = bar->left, width = bar->right - left;
    int top = picture->tops[span_row(span)];
    double height = fmin(BAR, fmax(BAR * bar->busy / width, LOWEST));
    fprintf(file, "<rect x='%.2f' y='%.1f' width='%.2f' height='%.1f' fill='%s'%s><title>", left,
            top + BAR - height, width, height, colour_of(picture, span),
            width > 3 ? " stroke='#fff' stroke-width='0.5'" : "");
    put_xml(file, span->name, SIZE_MAX);
    if (span->task >= 0)
        fprintf(file, ", task %" PRId64, span->task);
    fputs(", ", file);
    profile_write_duration(file, (double)(span->end_ns - span->start_ns));
    fputs("</title></rect>\n", file);
    if (profile_task(picture->profile, span->task)->is_critical)
        fprintf(file, "<path d='M%.2f %dh%.2f' stroke='#c0392b' stroke-width='2'/>\n", left,
                top + BAR + 2, width);
    if (width < LETTER * (double)count_letters(span->name) + 4)
        return;
    fprintf(file, "<text x='%.1f' y='%d' text-anchor='middle'%s>", left + width / 2, top + BAR - 5,
            span->kind == CHIPD_SPAN_TRANSFER ? " fill='#fff'" : "");
    put_xml(file, span->name, SIZE_MAX);
    fputs("</text>\n", file);
}

/* draw_spans() keeps one bar open in each row, and draws it when a span reaches past it. */
static void draw_spans(const struct picture *picture) {
    const chipd_profile_info *info = picture->profile->info;
    struct bar bars[ROW_COUNT] = {{NULL}};
    for (const chipd_span *span = info->spans; span < info->spans + info->span_count; span++) {
        struct bar *bar = &bars[span_row(span)];
        double left = x_of(picture, span->start_ns), right = x_of(picture, span->end_ns);
        if (bar->span && left < bar->right) {
            bar->busy += fmin(right, bar->right) - left;
            if (right <= bar->right &&
                span->end_ns - span->start_ns > bar->span->end_ns - bar->span->start_ns)
                bar->span = span;
            left = bar->right;
        }
        if (bar->span && right <= bar->right)
            continue;
        if (bar->span)
            draw_bar(picture, bar);
        *bar = (struct bar){span, left, fmax(right, left + THINNEST), right - left};
    }
    for (unsigned row = 0; row < ROW_COUNT; row++)
        if (bars[row].span)
            draw_bar(picture, &bars[row]);
}

/* draw_legend() returns the top of the legend's last line. If `file` is NULL, it draws nothing. */
static int draw_legend(const struct picture *picture, FILE *file) {
    size_t count =
        picture->group_count < MAX_LEGEND_ENTRIES ? picture->group_count : MAX_LEGEND_ENTRIES;
    double x = LEFT;
    int y = picture->bottom + 30;
    for (size_t i = 0; i <= count; i++) {
        const chipd_span *model = i < count ? picture->groups[i].model : NULL;
        const char *name = model ? model->name : "critical path";
        double width = 32 + LETTER * fmin((double)count_letters(name), MAX_LEGEND_LETTERS + 1);
        if (x + width > RIGHT) {
            x = LEFT;
            y += LEGEND_LINE;
        }
        if (file) {
            fprintf(
                file,
                "<rect x='%.0f' y='%d' width='12' height='%d' fill='%s'/><text x='%.0f' y='%d'>", x,
                model ? y : y + 5, model ? 12 : 2, model ? colour_of(picture, model) : "#c0392b",
                x + 17, y + 10);
            put_xml(file, name, MAX_LEGEND_LETTERS);
            fputs("</text>\n", file);
        }
        x += width;
    }
    return y;
}

void profile_write_timeline(const struct profile *profile, FILE *file) {
    struct picture picture = {.profile = profile,
                              .file = file,
                              .scale = (RIGHT - LEFT) / fmax((double)profile->info->total_ns, 1),
                              .bottom = TOP};
    picture.groups = profile_groups(profile, &picture.group_count);
    profile_name_rows(profile, picture.row_names);
    for (unsigned row = 0; row < ROW_COUNT; row++) {
        picture.tops[row] = picture.bottom;
        if (picture.row_names[row])
            picture.bottom += ROW;
    }
    int height = draw_legend(&picture, NULL) + LEGEND_LINE + 6;
    fprintf(file,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='sans-serif' font-size='11' fill='#222'>\n"
            "<rect width='100%%' height='100%%' fill='#fff'/>\n<text x='%d' y='24' font-size='14'>",
            WIDTH, height, WIDTH, height, LEFT);
    put_xml(file, profile->title, 120);
    fprintf(file, "%s</text>\n", profile->info->is_cut ? " (cut)" : "");
    draw_axis(&picture);
    for (unsigned row = 0; row < ROW_COUNT; row++)
        if (picture.row_names[row])
            fprintf(file, "<text x='%d' y='%d' text-anchor='end'>%s</text>\n", LEFT - 8,
                    picture.tops[row] + BAR - 5, picture.row_names[row]);
    draw_spans(&picture);
    draw_legend(&picture, file);
    fputs("</svg>\n", file);
}
