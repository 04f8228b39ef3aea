/* The sections .debug_abbrev and .debug_info are assembled into bytes, and read as one unit of
 * DWARF 2 to 4. */
#include "daemon/backend/cuda/dwarf.h"

#include "core/base/base.h"
#include "core/base/map.h"
#include "daemon/backend/analysis/ptx_code.h"

#include <ctype.h>
#include <string.h>

#define MAX_NESTING 256
#define ADDRESS_BYTES 8
#define UNIT_HEADER_BYTES 11 /* in versions 2 to 4 */
#define OP_PLUS_UCONST 0x23

/* These are DWARF's DW_AT_ values. */
enum attribute {
    AT_NAME = 0x03,
    AT_BYTE_SIZE = 0x0b,
    AT_BIT_OFFSET = 0x0c,
    AT_BIT_SIZE = 0x0d,
    AT_UPPER_BOUND = 0x2f,
    AT_COUNT = 0x37,
    AT_MEMBER_LOCATION = 0x38,
    AT_DECLARATION = 0x3c,
    AT_ENCODING = 0x3e,
    AT_TYPE = 0x49,
    AT_LINKAGE_NAME = 0x6e,
    AT_MIPS_LINKAGE_NAME = 0x2007,
};

/* These are DWARF's DW_FORM_ values. */
enum form {
    FORM_ADDR = 0x01,
    FORM_BLOCK2 = 0x03,
    FORM_BLOCK4 = 0x04,
    FORM_DATA2 = 0x05,
    FORM_DATA4 = 0x06,
    FORM_DATA8 = 0x07,
    FORM_STRING = 0x08,
    FORM_BLOCK = 0x09,
    FORM_BLOCK1 = 0x0a,
    FORM_DATA1 = 0x0b,
    FORM_FLAG = 0x0c,
    FORM_SDATA = 0x0d,
    FORM_UDATA = 0x0f,
    FORM_REF_ADDR = 0x10,
    FORM_REF4 = 0x13,
};

/* ---- Bytes ---- */

/* After a read past the end, a reader has failed, and gives zeros. */
struct reader {
    const uint8_t *at, *end;
    bool has_failed;
};

/* Returns the next bytes as a reader of their own, which is empty after a failure. */
static struct reader take(struct reader *reader, uint64_t size) {
    if (size > (uint64_t)(reader->end - reader->at))
        reader->has_failed = true;
    struct reader part = {reader->at, reader->at};
    if (!reader->has_failed)
        part.end += size;
    reader->at = part.end;
    return part;
}

static uint64_t take_fixed(struct reader *reader, size_t size) {
    struct reader part = take(reader, size);
    uint64_t value = 0;
    memcpy(&value, part.at, (size_t)(part.end - part.at));
    return value;
}

/* Reads a number that has 7 bits in each byte, and the high bit set in all but the last. */
static uint64_t take_leb128(struct reader *reader) {
    uint64_t value = 0;
    for (uint64_t shift = 0;; shift += 7) {
        uint64_t byte = take_fixed(reader, 1);
        if (shift < 64)
            value |= (byte & 127) << shift;
        if (!(byte & 128))
            return value;
    }
}

/* Returns the text after a section's name, or "" if there is no such section. */
static const char *find_section(const char *ptx, const char *name) {
    for (const char *at = ptx_after_directive(ptx, "section"); at;
         at = ptx_after_directive(at, "section"))
        if (strncmp(at, name, strlen(name)) == 0)
            return at + strlen(name);
    return "";
}

/* Assembles a section from lines such as ".b8 1,2" and ".b32 216". A label counts as 0. */
static struct reader assemble(const char *ptx, const char *name, struct arena *arena) {
    const char *at = find_section(ptx, name);
    const char *end = at + strcspn(at, "}");
    /* The shortest text of 8 bytes is a digit and a comma. */
    uint8_t *bytes = arena_alloc(arena, 4 * (size_t)(end - at) + 8);
    uint8_t *out = bytes;
    if (!bytes)
        return (struct reader){(const uint8_t *)ptx, (const uint8_t *)ptx};
    for (; at < end; at += strcspn(at, "\n}")) {
        at = ptx_past_space(at);
        if (strncmp(at, ".b", 2) != 0 || !isdigit((unsigned char)at[2]))
            continue;
        char *rest;
        size_t size = min_u64(strtoul(at + 2, &rest, 10) / 8, sizeof(uint64_t));
        /* In this loop, `at` is at the space or the comma before a number. */
        at = rest;
        while (at < end && *at != '\n' && *at != '/') {
            uint64_t value = strtoull(at + 1, NULL, 0);
            out = mempcpy(out, &value, size);
            if (at[1] == ',') /* a run of commas would outgrow the buffer */
                return (struct reader){bytes, bytes};
            at += 1 + strcspn(at + 1, ",/\n}");
        }
    }
    return (struct reader){bytes, out};
}

/* ---- Entries ---- */

/* What all the entries with one code have in common. */
struct abbreviation {
    uint64_t tag;
    bool has_children;
    struct reader attributes; /* pairs of an attribute and a form */
};

struct unit {
    struct arena *arena;
    struct map abbreviations; /* by their codes */
    struct map entries;       /* by their offsets; a reference to a later one adds that early */
};

static bool read_abbreviations(struct unit *unit, struct reader table) {
    for (uint64_t code = take_leb128(&table); code; code = take_leb128(&table)) {
        struct abbreviation *one = arena_alloc(unit->arena, sizeof *one);
        if (!one || map_get(&unit->abbreviations, code) || map_put(&unit->abbreviations, code, one))
            return false;
        one->tag = take_leb128(&table);
        one->has_children = take_fixed(&table, 1);
        one->attributes = table;
        /* The pairs end with two zeros. */
        while (take_leb128(&table))
            take_leb128(&table);
        take_leb128(&table);
    }
    return !table.has_failed;
}

/* Returns the entry at an offset, and makes an empty one if it is new. It returns NULL for offset
 * 0, or if memory runs out. */
static struct dwarf_entry *entry_at(struct unit *unit, uint64_t offset) {
    if (!offset)
        return NULL;
    struct dwarf_entry *entry = map_get(&unit->entries, offset);
    if (entry)
        return entry;
    entry = arena_copy(unit->arena, &(struct dwarf_entry){.name = "", .symbol = ""}, sizeof *entry);
    if (!entry || map_put(&unit->entries, offset, entry))
        return NULL;
    return entry;
}

struct value {
    uint64_t number;
    const char *text;
    bool is_computed; /* it is an expression that gives no plain number */
};

/* A member's offset is a block that adds a constant. */
static struct value read_block(struct reader *info, uint64_t size) {
    struct reader block = take(info, size);
    bool adds = take_fixed(&block, 1) == OP_PLUS_UCONST;
    uint64_t number = take_leb128(&block);
    return (struct value){
        .number = number, .text = "", .is_computed = !adds || block.at != block.end};
}

static struct value read_value(struct reader *info, uint64_t form) {
    static const uint8_t sizes[] = {[FORM_ADDR] = ADDRESS_BYTES,
                                    [FORM_DATA1] = 1,
                                    [FORM_DATA2] = 2,
                                    [FORM_DATA4] = 4,
                                    [FORM_DATA8] = 8,
                                    [FORM_FLAG] = 1,
                                    [FORM_REF_ADDR] = ADDRESS_BYTES,
                                    [FORM_REF4] = 4};
    const char *text = (const char *)info->at;
    switch (form) {
    case FORM_STRING:
        take(info, strnlen(text, (size_t)(info->end - info->at)) + 1);
        return (struct value){0, info->has_failed ? "" : text};
    case FORM_SDATA:
    case FORM_UDATA:
        return (struct value){take_leb128(info), ""};
    case FORM_BLOCK:
        return read_block(info, take_leb128(info));
    case FORM_BLOCK1:
        return read_block(info, take_fixed(info, 1));
    case FORM_BLOCK2:
        return read_block(info, take_fixed(info, 2));
    case FORM_BLOCK4:
        return read_block(info, take_fixed(info, 4));
    default:
        if (form >= COUNT_OF(sizes) || !sizes[form])
            info->has_failed = true;
        return (struct value){info->has_failed ? 0 : take_fixed(info, sizes[form]), ""};
    }
}

static void set_attribute(struct unit *unit, struct dwarf_entry *entry, uint64_t attribute,
                          struct value value) {
    switch (attribute) {
    case AT_NAME:
        entry->name = value.text;
        break;
    case AT_LINKAGE_NAME:
    case AT_MIPS_LINKAGE_NAME:
        entry->symbol = value.text;
        break;
    case AT_TYPE:
        entry->type = entry_at(unit, value.number);
        break;
    case AT_BYTE_SIZE:
        entry->bytes = value.number;
        break;
    case AT_ENCODING:
        entry->encoding = value.number;
        break;
    case AT_COUNT:
        entry->count = value.number;
        break;
    case AT_UPPER_BOUND:
        entry->count = value.number + 1;
        break;
    case AT_BIT_SIZE:
        entry->bits = value.number;
        break;
    case AT_BIT_OFFSET:
        entry->bit_offset = value.number;
        break;
    case AT_DECLARATION:
        entry->is_declaration = value.number;
        break;
    case AT_MEMBER_LOCATION:
        entry->offset = value.number;
        entry->has_offset = !value.is_computed;
        break;
    default:
        break;
    }
}

/* Reads an entry's values, in the order and the forms that its abbreviation gives. */
static void read_attributes(struct unit *unit, struct reader *info, struct reader pairs,
                            struct dwarf_entry *entry) {
    for (uint64_t attribute = take_leb128(&pairs); attribute; attribute = take_leb128(&pairs)) {
        uint64_t form = take_leb128(&pairs);
        set_attribute(unit, entry, attribute, read_value(info, form));
    }
}

/* Reads the whole tree of entries, and returns the function that has the symbol, or NULL. */
static const struct dwarf_entry *read_entries(struct unit *unit, struct reader info,
                                              const char *symbol) {
    const uint8_t *start = take(&info, UNIT_HEADER_BYTES).at;
    const struct dwarf_entry *root = NULL, *function = NULL;
    /* At each depth, where the next entry is to be linked in. */
    const struct dwarf_entry **links[MAX_NESTING] = {&root};
    size_t depth = 0;
    do {
        uint64_t offset = (uint64_t)(info.at - start);
        uint64_t code = take_leb128(&info);
        if (!code && depth) {
            depth--;
            continue;
        }
        const struct abbreviation *abbreviation = code ? map_get(&unit->abbreviations, code) : NULL;
        struct dwarf_entry *entry = entry_at(unit, offset);
        if (!abbreviation || !entry || depth + 1 == MAX_NESTING)
            return NULL;
        entry->tag = (enum dwarf_tag)abbreviation->tag;
        read_attributes(unit, &info, abbreviation->attributes, entry);
        *links[depth] = entry;
        links[depth] = &entry->next;
        if (abbreviation->has_children) {
            depth++;
            links[depth] = &entry->first_child;
        }
        if (entry->tag == DWARF_FUNCTION && !entry->is_declaration &&
            strcmp(*entry->symbol ? entry->symbol : entry->name, symbol) == 0)
            function = entry;
    } while (depth);
    return info.has_failed ? NULL : function;
}

const struct dwarf_entry *dwarf_find_function(const char *ptx, const char *symbol,
                                              struct arena *arena) {
    struct unit unit = {.arena = arena};
    const struct dwarf_entry *function = NULL;
    if (read_abbreviations(&unit, assemble(ptx, ".debug_abbrev", arena)))
        function = read_entries(&unit, assemble(ptx, ".debug_info", arena), symbol);
    map_release(&unit.abbreviations);
    map_release(&unit.entries);
    return function;
}
