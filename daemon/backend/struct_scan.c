#include "daemon/backend/struct_scan.h"

#include "core/error.h"
#include "core/text.h"
#include "daemon/backend/type_reach.h"

#include <string.h>

#define NO_STRUCT SIZE_MAX
#define MAX_NESTING 32

struct scanner {
    const char *at;
    struct token token;
    size_t region;
    struct map macros;
    const struct map *wanted;
    struct arena *arena;
    struct struct_scan *found;
};

/* What stands between two commas or semicolons. */
struct declarator {
    struct token name;
    size_t region;
    unsigned words, rank;
    bool is_pointer;
};

static void advance(struct scanner *scanner) {
    for (;;) {
        scanner->token = token_next(&scanner->at);
        if (scanner->token.kind == TOKEN_CONDITIONAL)
            scanner->region++;
        else if (scanner->token.kind == TOKEN_DEFINE)
            words_add(&scanner->macros, scanner->token);
        else if (scanner->token.kind != TOKEN_DIRECTIVE)
            return;
    }
}

static bool at_any(const struct scanner *scanner, const char *punctuation) {
    return scanner->token.kind == TOKEN_OTHER && strchr(punctuation, *scanner->token.start);
}

/* One token, or a whole group in any brackets. */
static void skip(struct scanner *scanner) {
    long depth = 0;
    do {
        depth += at_any(scanner, "([{") - at_any(scanner, ")]}");
        advance(scanner);
    } while (depth > 0 && scanner->token.kind);
}

/* The name is the last word that is neither a macro nor an attribute. */
static struct declarator read_declarator(struct scanner *scanner, const char *stops) {
    struct declarator found = {.words = 0};
    while (scanner->token.kind && !at_any(scanner, stops)) {
        struct token token = scanner->token;
        size_t region = scanner->region;
        found.rank += at_any(scanner, "[");
        found.is_pointer |= at_any(scanner, "*");
        skip(scanner);
        if (token.kind != TOKEN_WORD || at_any(scanner, "("))
            continue;
        if (!words_have(&scanner->macros, token)) {
            found.name = token;
            found.region = region;
        }
        found.words++;
    }
    return found;
}

static const char *spell(struct scanner *scanner, const char *prefix, struct token name) {
    struct text text = TEXT_ON_STACK(2 * CHIPD_MAX_NAME);
    text_add(&text, "%s%.*s", prefix, (int)min_u64(name.length, CHIPD_MAX_NAME), name.start);
    return name.length && name.length <= CHIPD_MAX_NAME ? arena_string(scanner->arena, text.buffer)
                                                        : NULL;
}

static const struct scanned_member *add_member(struct scanner *scanner, size_t owner,
                                               struct declarator declarator) {
    struct struct_scan *found = scanner->found;
    const char *name = spell(scanner, "", declarator.name);
    if (!name || owner == NO_STRUCT || found->member_count == MAX_SCANNED_MEMBERS)
        return NULL;
    found->members[found->member_count] = (struct scanned_member){
        name, owner, declarator.region, declarator.rank, declarator.is_pointer};
    return &found->members[found->member_count++];
}

// NOLINTBEGIN(misc-no-recursion): at most MAX_NESTING deep

static size_t read_body(struct scanner *scanner, unsigned depth);

/* The members of a struct or union without a name belong to the one around it. */
static void adopt_members(struct struct_scan *found, size_t owner, size_t inner, bool is_union) {
    for (size_t i = 0; inner != NO_STRUCT && owner != NO_STRUCT && i < found->member_count; i++) {
        if (found->members[i].owner == inner) {
            found->members[i].owner = owner;
            found->members[i].in_union |= is_union;
        }
    }
}

static void read_declaration(struct scanner *scanner, size_t owner, unsigned depth) {
    bool is_struct = token_is(scanner->token, "struct"),
         is_union = token_is(scanner->token, "union");
    struct declarator declarator = read_declarator(scanner, "{,;}");
    size_t inner = NO_STRUCT;
    if (at_any(scanner, "{")) {
        if ((is_struct || is_union) && depth < MAX_NESTING)
            inner = read_body(scanner, depth + 1);
        else
            skip(scanner);
        declarator = read_declarator(scanner, ",;}");
        if (!declarator.name.length)
            adopt_members(scanner->found, owner, inner, is_union);
    } else if (declarator.words < 2) {
        declarator.name.length = 0;
    }
    for (;; declarator = read_declarator(scanner, ",;}")) {
        const struct scanned_member *member = add_member(scanner, owner, declarator);
        if (member && !member->is_pointer && is_struct && inner != NO_STRUCT)
            scanner->found->structs[inner].holder = member;
        bool more = at_any(scanner, ",");
        if (!at_any(scanner, "}"))
            advance(scanner);
        if (!more)
            return;
    }
}

/* From the opening brace to past the closing one. */
static size_t read_body(struct scanner *scanner, unsigned depth) {
    struct struct_scan *found = scanner->found;
    size_t index = found->struct_count < MAX_SCANNED_STRUCTS ? found->struct_count++ : NO_STRUCT;
    if (index != NO_STRUCT)
        found->structs[index] = (struct scanned_struct){NULL};
    for (advance(scanner); scanner->token.kind && !at_any(scanner, "}");)
        read_declaration(scanner, index, depth);
    advance(scanner);
    return index;
}

// NOLINTEND(misc-no-recursion)

static void read_struct(struct scanner *scanner, bool in_typedef) {
    advance(scanner);
    struct declarator name = read_declarator(scanner, "{;=,");
    /* A function that returns a struct has a brace too, but parentheses after the tag. */
    if (!at_any(scanner, "{") ||
        (name.name.length &&
         memchr(name.name.start, '(', (size_t)(scanner->token.start - name.name.start))))
        return;
    const char *prefix = "struct ";
    struct struct_scan before = *scanner->found;
    size_t index = read_body(scanner, 0);
    if (!name.name.length && in_typedef) {
        prefix = "";
        do {
            if (at_any(scanner, ","))
                advance(scanner);
            name = read_declarator(scanner, ",;");
        } while ((name.is_pointer || name.rank) && at_any(scanner, ","));
    }
    if (!words_have(scanner->wanted, name.name))
        *scanner->found = before;
    else if (index != NO_STRUCT && !name.is_pointer && !name.rank)
        scanner->found->structs[index] =
            (struct scanned_struct){spell(scanner, prefix, name.name), name.region, NULL};
}

chipd_status struct_scan(const char *source, const struct map *wanted, struct arena *arena,
                         struct struct_scan *out) {
    *out = (struct struct_scan){
        .structs = arena_array(arena, MAX_SCANNED_STRUCTS, sizeof *out->structs),
        .members = arena_array(arena, MAX_SCANNED_MEMBERS, sizeof *out->members)};
    if (!out->structs || !out->members)
        return FAIL_NO_MEMORY();
    struct scanner scanner = {.at = source, .wanted = wanted, .arena = arena, .found = out};
    bool in_typedef = false;
    for (advance(&scanner); scanner.token.kind;) {
        in_typedef = token_is(scanner.token, "typedef") || (in_typedef && !at_any(&scanner, ";"));
        if (token_is(scanner.token, "struct"))
            read_struct(&scanner, in_typedef);
        else
            skip(&scanner);
    }
    map_release(&scanner.macros);
    return CHIPD_OK;
}
