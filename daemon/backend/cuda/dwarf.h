/* Reading the DWARF debug information that NVRTC writes into PTX when it is given -G. It is text of
 * assembler directives there, which the usual libraries for object files do not take. This module
 * is pure. */
#pragma once

#include "core/base/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* These are DWARF's DW_TAG_ values. DWARF_AXIS is its subrange type, and DWARF_NUMBER its base
 * type. */
enum dwarf_tag {
    DWARF_ARRAY = 0x01,
    DWARF_CLASS = 0x02,
    DWARF_ENUM = 0x04,
    DWARF_PARAMETER = 0x05,
    DWARF_MEMBER = 0x0d,
    DWARF_POINTER = 0x0f,
    DWARF_REFERENCE = 0x10,
    DWARF_STRUCT = 0x13,
    DWARF_TYPEDEF = 0x16,
    DWARF_UNION = 0x17,
    DWARF_BASE_CLASS = 0x1c,
    DWARF_AXIS = 0x21,
    DWARF_NUMBER = 0x24,
    DWARF_CONST = 0x26,
    DWARF_FUNCTION = 0x2e,
    DWARF_VOLATILE = 0x35,
    DWARF_RESTRICT = 0x37,
};

/* An attribute that an entry lacks is zero, or "" for a text. */
struct dwarf_entry {
    enum dwarf_tag tag;
    const char *name, *symbol;
    const struct dwarf_entry *type, *first_child;
    const struct dwarf_entry *next; /* its next sibling */
    uint64_t bytes, encoding;
    uint64_t count;            /* of an axis */
    uint64_t offset;           /* of a member or a base class */
    uint64_t bits, bit_offset; /* of a bit-field; the offset is from the most significant bit */
    bool has_offset, is_declaration;
};

/* dwarf_find_function() returns the entry of the function that has this symbol, in the arena. It
 * returns NULL if there is none, or if the information is damaged or of a form that it does not
 * know. */
const struct dwarf_entry *dwarf_find_function(const char *ptx, const char *symbol,
                                              struct arena *arena);
