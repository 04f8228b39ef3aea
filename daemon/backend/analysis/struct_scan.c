/* A loose parser of struct definitions. It understands only enough of a declaration to find its
 * name. */
#include "daemon/backend/analysis/struct_scan.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "daemon/backend/analysis/tokens.h"
#include "daemon/backend/analysis/type_reach.h"

#include <string.h>

#define NO_STRUCT SIZE_MAX
#define MAX_NESTING 32

struct scanner {
    const char *at; /* after the current token */
    struct token token;
    bool is_over_limit;
    const struct map *wanted;
    struct arena *arena;
    struct struct_scan *found;
};

/* What stands between two commas or semicolons. */
struct declarator {
    struct token name;
    unsigned words; /* a member's first declarator has at least two: a type and a name */
    bool is_pointer;
    struct token keyword; /* `struct` or `union`, if it has one */
};

static void advance(struct scanner *scanner) {
    scanner->token = token_next(&scanner->at);
}

static bool at_any(const struct scanner *scanner, const char *punctuation) {
    return token_is_punctuation(scanner->token, punctuation);
}

/* Skips one token, or a whole group in any brackets. */
static void skip(struct scanner *scanner) {
    long depth = 0;
    do {
        if (at_any(scanner, "([{"))
            depth++;
        else if (at_any(scanner, ")]}"))
            depth--;
        advance(scanner);
    } while (depth > 0 && scanner->token.kind);
}

/* Says whether the parentheses after this word belong to it, and hold no declarator. */
static bool takes_parentheses(struct token word) {
    static const char *const words[] = {"__attribute__", "__attribute",   "__typeof__",
                                        "__typeof",      "typeof",        "_Alignas",
                                        "_Atomic",       "_Static_assert"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (token_is(word, words[i]))
            return true;
    return false;
}

/* Reads up to one of the characters in `stops`. The name is the last word outside attributes and
 * square brackets. */
static struct declarator read_declarator(struct scanner *scanner, const char *stops) {
    struct declarator found = {.words = 0};
    while (scanner->token.kind && !at_any(scanner, stops)) {
        struct token token = scanner->token;
        if (at_any(scanner, "*"))
            found.is_pointer = true;
        if (at_any(scanner, "("))
            advance(scanner);
        else
            skip(scanner);
        if (token.kind != TOKEN_WORD)
            continue;
        found.words++;
        if (takes_parentheses(token) && at_any(scanner, "("))
            skip(scanner);
        else if (token_starts_struct(token))
            found = (struct declarator){.words = found.words, .keyword = token};
        else
            found.name = token;
    }
    return found;
}

/* Returns the prefix and the name as a string, or NULL if the name is empty or too long. */
static const char *spell(struct scanner *scanner, const char *prefix, struct token name) {
    if (!name.length || name.length > CHIPD_MAX_NAME)
        return NULL;
    struct text text = TEXT_ON_STACK(2 * CHIPD_MAX_NAME);
    text_add(&text, "%s%.*s", prefix, (int)name.length, name.start);
    return arena_string(scanner->arena, text.buffer);
}

/* Returns the new member, or NULL if the declarator has no name or a limit has been passed. */
static const struct scanned_member *add_member(struct scanner *scanner, size_t owner,
                                               struct declarator declarator) {
    struct struct_scan *found = scanner->found;
    const char *name = spell(scanner, "", declarator.name);
    if (found->member_count == MAX_SCANNED_MEMBERS || (declarator.name.length && !name))
        scanner->is_over_limit = true;
    if (!name || owner == NO_STRUCT || scanner->is_over_limit)
        return NULL;
    struct scanned_member *member = &found->members[found->member_count++];
    *member =
        (struct scanned_member){.name = name, .owner = owner, .is_pointer = declarator.is_pointer};
    return member;
}

// NOLINTBEGIN(misc-no-recursion): at most MAX_NESTING deep

static size_t read_body(struct scanner *scanner, struct declarator head, unsigned depth);

/* The members of a struct or union without a name belong to the one around it. */
static void adopt_members(struct struct_scan *found, size_t owner, size_t inner, bool is_union) {
    if (inner == NO_STRUCT || owner == NO_STRUCT)
        return;
    for (size_t i = 0; i < found->member_count; i++) {
        if (found->members[i].owner == inner) {
            found->members[i].owner = owner;
            if (is_union)
                found->members[i].in_union = true;
        }
    }
}

/* Reads one declaration in a struct's body, which may define another struct and several members. */
static void read_declaration(struct scanner *scanner, size_t owner, unsigned depth) {
    struct declarator declarator = read_declarator(scanner, "{,;}");
    size_t unnamed = NO_STRUCT; /* a struct without a tag that this declaration defines */
    if (at_any(scanner, "{")) {
        struct declarator head = declarator;
        if (depth == MAX_NESTING)
            scanner->is_over_limit = true;
        size_t inner = NO_STRUCT;
        if (head.keyword.kind && depth < MAX_NESTING)
            inner = read_body(scanner, head, depth + 1);
        else
            skip(scanner);
        if (inner != NO_STRUCT && !scanner->found->structs[inner].type)
            unnamed = inner;
        declarator = read_declarator(scanner, ",;}");
        if (!declarator.name.length)
            adopt_members(scanner->found, owner, unnamed, token_is(head.keyword, "union"));
    } else if (declarator.words < 2) {
        declarator.name.length = 0;
    }
    for (;;) {
        const struct scanned_member *member = add_member(scanner, owner, declarator);
        if (member && !member->is_pointer && unnamed != NO_STRUCT)
            scanner->found->structs[unnamed].holder = member;
        bool more = at_any(scanner, ",");
        if (!at_any(scanner, "}"))
            advance(scanner);
        if (!more)
            return;
        declarator = read_declarator(scanner, ",;}");
    }
}

/* Reads from the opening brace to past the closing one, and returns the struct's index or
 * NO_STRUCT. `head` has the keyword and the tag. */
static size_t read_body(struct scanner *scanner, struct declarator head, unsigned depth) {
    struct struct_scan *found = scanner->found;
    size_t index = NO_STRUCT;
    if (found->struct_count < MAX_SCANNED_STRUCTS) {
        bool is_union = token_is(head.keyword, "union");
        const char *type = spell(scanner, is_union ? "union " : "struct ", head.name);
        index = found->struct_count++;
        found->structs[index] = (struct scanned_struct){.type = type, .is_union = is_union};
    } else {
        scanner->is_over_limit = true;
    }
    advance(scanner);
    while (scanner->token.kind && !at_any(scanner, "}"))
        read_declaration(scanner, index, depth);
    advance(scanner);
    return index;
}

// NOLINTEND(misc-no-recursion)

/* Reads a struct or union at the top level of the source, and forgets it again unless it is wanted.
 */
static void read_struct(struct scanner *scanner, bool in_typedef) {
    /* A function that returns a struct has a brace too, but a parenthesis before that. */
    struct declarator name = read_declarator(scanner, "{;=,(");
    if (!at_any(scanner, "{"))
        return;
    struct struct_scan before = *scanner->found;
    bool was_over_limit = scanner->is_over_limit;
    size_t index = read_body(scanner, name, 0);
    if (!name.name.length && in_typedef) {
        do {
            if (at_any(scanner, ","))
                advance(scanner);
            name = read_declarator(scanner, ",;");
        } while (name.is_pointer && at_any(scanner, ","));
        if (index != NO_STRUCT && !name.is_pointer)
            scanner->found->structs[index].type = spell(scanner, "", name.name);
    }
    if (!words_have(scanner->wanted, name.name)) {
        *scanner->found = before;
        scanner->is_over_limit = was_over_limit;
    }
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
    advance(&scanner);
    while (scanner.token.kind) {
        if (token_is(scanner.token, "typedef"))
            in_typedef = true;
        else if (at_any(&scanner, ";"))
            in_typedef = false;
        if (token_starts_struct(scanner.token))
            read_struct(&scanner, in_typedef);
        else
            skip(&scanner);
    }
    if (scanner.is_over_limit)
        return FAIL(CHIPD_ERR_LIMIT, "the source's structs are too many or too deep");
    return CHIPD_OK;
}
