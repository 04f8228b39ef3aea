/* Finding functions and names in PTX, and the alignment that their instructions need. */
#include "daemon/backend/analysis/ptx_code.h"

#include "daemon/backend/analysis/tokens.h"

#include <ctype.h>
#include <string.h>

size_t ptx_name_length(const char *at) {
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_' || at[length] == '$')
        length++;
    return length;
}

const char *ptx_past_space(const char *at) {
    return at + strspn(at, " \t\r\n");
}

const char *ptx_after_directive(const char *at, const char *name) {
    const char *start = at;
    for (struct token token = token_next(&at); token.kind; token = token_next(&at))
        if (token_is(token, name) && token.start > start && token.start[-1] == '.')
            return ptx_past_space(at);
    return NULL;
}

/* Returns the range from after a function's name to the brace that closes it, or to the semicolon
 * of a declaration. */
static struct ptx_range function_at(const char *at) {
    struct ptx_range function = {at};
    int depth = 0;
    bool in_pragma = false; /* one may stand before the body, and it ends with a semicolon */
    for (struct token token = token_next(&at); token.kind; token = token_next(&at)) {
        depth += token_nesting(token, "{", "}");
        if (!depth && (token_is(token, "}") || (token_is(token, ";") && !in_pragma)))
            break;
        if (token_is(token, "pragma"))
            in_pragma = true;
        else if (token_is(token, ";"))
            in_pragma = false;
    }
    function.end = at;
    return function;
}

struct ptx_range ptx_find_kernel(const char *ptx, const char *symbol) {
    size_t length = strlen(symbol);
    for (const char *at = ptx_after_directive(ptx, "entry"); at;
         at = ptx_after_directive(at, "entry")) {
        if (ptx_name_length(at) != length || strncmp(at, symbol, length) != 0)
            continue;
        struct ptx_range kernel = function_at(at + length);
        if (kernel.end[-1] != ';') /* that would be a declaration */
            return kernel;
        at = kernel.end;
    }
    return (struct ptx_range){ptx, ptx};
}

const char *ptx_find_name(struct ptx_range in, const char *name, size_t length) {
    for (const char *at = in.start; at < in.end; at++) {
        at = memmem(at, (size_t)(in.end - at), name, length);
        if (!at)
            break;
        if (ptx_name_length(at) == length && (at == in.start || !ptx_name_length(at - 1)))
            return at;
    }
    return NULL;
}

/* Returns where the first function that the kernel may call starts, or NULL. If the kernel calls
 * any function, all of the module's count. */
static const char *first_callee(const char *ptx, struct ptx_range kernel) {
    return ptx_find_name(kernel, "call", strlen("call")) ? ptx_after_directive(ptx, "func") : NULL;
}

bool ptx_reaches(const char *ptx, struct ptx_range kernel, const char *name, size_t length) {
    if (ptx_find_name(kernel, name, length))
        return true;
    const char *at = first_callee(ptx, kernel);
    while (at) {
        struct ptx_range function = function_at(at);
        if (ptx_find_name(function, name, length))
            return true;
        at = ptx_after_directive(function.end, "func");
    }
    return false;
}

/* ---- Alignment ---- */

/* Says whether the token is one of the words, which end with a NULL. */
static bool is_any_of(struct token token, const char *const *words) {
    for (; *words; words++)
        if (token_is(token, *words))
            return true;
    return false;
}
#define IS_ANY_OF(token, ...) is_any_of(token, (const char *const[]){__VA_ARGS__, NULL})

/* Returns the size of a type such as f32 or bf16x2, or 0 if the word is not a type. */
static uint64_t type_bytes(struct token word) {
    size_t letters = strncmp(word.start, "bf", 2) == 0 ? 2 : 1;
    if (!strchr("bfsu", *word.start) || !isdigit((unsigned char)word.start[letters]))
        return 0;
    char *rest;
    uint64_t bytes = strtoul(word.start + letters, &rest, 10) / 8;
    return strncmp(rest, "x2", 2) == 0 ? 2 * bytes : bytes;
}

/* Returns the alignment that an instruction needs of the address in its brackets, if that may lie
 * in a tensor. `at` is at its name, such as ld.global.v4.f32. */
static uint64_t access_alignment(const char *at) {
    if (!IS_ANY_OF(token_next(&at), "ld", "ldu", "st", "atom", "red"))
        return FULL_ALIGNMENT; /* matrix loads, asynchronous copies, and whatever comes next */
    uint64_t lanes = 1, bytes = 0;
    while (*at == '.' || *at == ':') {
        at += strspn(at, ".:");
        struct token word = token_next(&at);
        if (IS_ANY_OF(word, "param", "local", "shared", "const"))
            return 1;
        if (*word.start == 'v' && isdigit((unsigned char)word.start[1]))
            lanes = strtoul(word.start + 1, NULL, 10);
        else if (word.kind == TOKEN_WORD && type_bytes(word))
            bytes = type_bytes(word);
    }
    return is_alignment(lanes * bytes) ? lanes * bytes : FULL_ALIGNMENT;
}

/* Says whether the token is an instruction's name, which has a modifier attached, as in ld.u8. A
 * register such as %tid.x and the later parts of a name are not. */
static bool names_instruction(struct token token, struct token before) {
    return token.kind == TOKEN_WORD && token.start[token.length] == '.' &&
           !IS_ANY_OF(before, ".", "%");
}

/* Returns the alignment that a parameter's ".ptr .align 16" promises, or 1. The assembler may widen
 * the accesses through such a parameter. `at` is after the "ptr". */
static uint64_t promised_alignment(const char *at) {
    for (struct token token = token_next(&at); token.kind; token = token_next(&at)) {
        if (IS_ANY_OF(token, ",", ")", ";", "ptr"))
            break;
        if (token_is(token, "align")) {
            uint64_t bytes = strtoul(at, NULL, 0);
            return is_alignment(bytes) ? bytes : FULL_ALIGNMENT;
        }
    }
    return 1;
}

/* Returns the largest alignment that one of the function's accesses or parameters needs. */
static uint64_t function_alignment(struct ptx_range function) {
    uint64_t widest = 1;
    const char *at = function.start;
    /* This is what the current statement needs if it has an address. It is 0 until the statement's
     * instruction has been named. */
    uint64_t if_addressing = 0;
    struct token before = {TOKEN_END, at};
    while (at < function.end) {
        struct token token = token_next(&at);
        if (!token.kind)
            break;
        if (token_is(token, ";"))
            if_addressing = 0;
        else if (!if_addressing && names_instruction(token, before))
            if_addressing = access_alignment(token.start);
        else if (token_is(token, "["))
            widest = max_u64(widest, if_addressing);
        else if (token_is(token, "ptr") && token_is(before, "."))
            widest = max_u64(widest, promised_alignment(at));
        before = token;
    }
    return widest;
}

struct kernel_traits ptx_read_traits(const char *ptx, const char *symbol) {
    struct ptx_range kernel = ptx_find_kernel(ptx, symbol);
    if (kernel.start == kernel.end)
        return UNKNOWN_TRAITS;
    uint64_t alignment = function_alignment(kernel);
    const char *at = first_callee(ptx, kernel);
    while (at) {
        struct ptx_range function = function_at(at);
        alignment = max_u64(alignment, function_alignment(function));
        at = ptx_after_directive(function.end, "func");
    }
    bool prints = ptx_reaches(ptx, kernel, "vprintf", strlen("vprintf"));
    return (struct kernel_traits){.alignment = (uint32_t)alignment, .prints = prints};
}
