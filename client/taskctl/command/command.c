/* Looking up verbs, and reading the values of a command line. */
#include "client/taskctl/command/command.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/command/options.h"
#include "core/base/nearest.h"

#include <stdlib.h>
#include <string.h>

bool verb_takes(const struct verb *verb, enum option_id option) {
    for (const enum option_id *at = verb->options; *at != OPTION_COUNT; at++)
        if (*at == option)
            return true;
    return false;
}

const struct verb *verb_find(const struct verb *const *verbs, const char *name) {
    struct nearest nearest = {name};
    for (size_t i = 0; verbs[i]; i++) {
        const struct verb *verb = verbs[i];
        if (strcmp(verb->name, name) == 0)
            return verb;
        nearest_consider(&nearest, verb->name);
    }
    fail_usage("unknown verb '%s' (taskctl --help lists them)%s%s%s", name, NEAREST_HINT(nearest));
}

double command_seconds(const struct command *command, enum option_id option) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    const char *text = command->values[option];
    if (!text)
        return 0;
    char *unit;
    double number = strtod(text, &unit);
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (number > 0 && number < 1e9 && strcmp(unit, units[i].name) == 0)
            return number * units[i].seconds;
    fail_usage("%s: '%s' is not a time such as 500ms, 5s or 2m", option_name(option), text);
}
