/* The table of verbs, in the order of the help.
 *
 * The row ROW(name) stands for `const struct verb name_verb`, which verbs/name.c defines. */
#pragma once

#include "client/taskctl/command/command.h"

#define VERB_TABLE(ROW) \
    ROW(submit)         \
    ROW(replay)         \
    ROW(pack)           \
    ROW(copy)           \
    ROW(ls)             \
    ROW(rm)             \
    ROW(unmark)         \
    ROW(inspect)        \
    ROW(devices)        \
    ROW(status)         \
    ROW(cancel)         \
    ROW(reset)          \
    ROW(release)        \
    ROW(bind)           \
    ROW(certs)          \
    ROW(bench)          \
    ROW(manual)         \
    ROW(completion)

#define DECLARE_VERB(name) extern const struct verb name##_verb;
VERB_TABLE(DECLARE_VERB)
