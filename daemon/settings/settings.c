/* Putting the sources of settings on top of each other, and checking the result. */
#include "core/base/error.h"
#include "core/callable/selector.h"
#include "daemon/settings/table.h"
#include "daemon/shared/log.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

struct making {
    struct settings *settings;
    struct assignment *file, *environment, *flags;
    /* Where values came from, for what can only be checked when all are known: */
    const char *origins[MAX_SETTINGS], *endpoint_origins[MAX_ENDPOINTS];
};

#define ORIGIN(making, field) origin_at(making, offsetof(struct settings, field))

static const char *origin_at(const struct making *making, size_t offset) {
    const struct setting *row = setting_table;
    while (row->offset != offset)
        row++;
    return making->origins[row - setting_table];
}

static chipd_status assign(struct making *making, const struct assignment *assignment) {
    const struct setting *setting = assignment->setting;
    struct settings *settings = making->settings;
    void *field = setting_field(setting, settings);
    TRY_IN(setting->type->read(setting->type, assignment->text, field, &settings->arena), "%s",
           assignment->origin);
    making->origins[setting - setting_table] = assignment->origin;
    if (field == &settings->endpoints)
        making->endpoint_origins[settings->endpoints.count - 1] = assignment->origin;
    return CHIPD_OK;
}

/* `is_outside` chooses between the settings that say which file to read, and the rest. */
static chipd_status apply(struct making *making, const struct assignment *source,
                          const char *section, bool is_outside) {
    bool has_listened = false;
    for (const struct assignment *at = source; at; at = at->next) {
        if ((at->setting->scope > SETTING_FIXED) != is_outside || strcmp(at->section, section) != 0)
            continue;
        /* A source's addresses replace those of the earlier ones. */
        if (!has_listened && at->setting->offset == offsetof(struct settings, endpoints)) {
            making->settings->endpoints.count = 0;
            has_listened = true;
        }
        TRY(assign(making, at));
    }
    return CHIPD_OK;
}

/* `instance`, if not NULL, stands in for the one that the flags name. */
static chipd_status gather(struct making *making, const struct assignment *instance) {
    struct settings *settings = making->settings;
    struct arena *arena = &settings->arena;
    TRY(flags_read(settings->argc, settings->argv, arena, &making->flags));
    TRY(apply(making, making->flags, "", true));
    TRY(environment_read(settings->is_private, arena, &making->environment));
    TRY(apply(making, making->environment, "", true));
    TRY(apply(making, making->flags, "", true));
    if (instance)
        TRY(assign(making, instance));
    if (!settings->config_file &&
        (settings->only_checks || (settings->instance && !access(DEFAULT_CONFIG_FILE, F_OK))))
        settings->config_file = DEFAULT_CONFIG_FILE;
    if (settings->config_file)
        TRY(config_file_read(settings->config_file, arena, &making->file));

    EACH_SETTING(row)
    if (row->usual)
        TRY(row->type->read(row->type, row->usual, setting_field(row, settings), arena));
    TRY(apply(making, making->file, "", false));
    if (settings->instance && !selector_check(settings->instance))
        settings->device = settings->instance;
    if (settings->instance)
        TRY(apply(making, making->file, settings->instance, false));
    TRY(apply(making, making->environment, "", false));
    return apply(making, making->flags, "", false);
}

static chipd_status add_own_socket(struct settings *settings) {
    struct endpoints *endpoints = &settings->endpoints;
    struct endpoint own;
    if (endpoints->count && !settings->instance)
        return CHIPD_OK;
    TRY(endpoint_of_instance(settings->instance ? settings->instance : DEFAULT_INSTANCE, &own));
    /* If this fails, listening says why. */
    if (!settings->only_checks)
        mkdir(endpoint_default_folder(), 0755);
    for (size_t i = 0; i < endpoints->count; i++)
        if (strcmp(endpoints->all[i].url, own.url) == 0)
            return CHIPD_OK;
    if (endpoints->count == MAX_ENDPOINTS)
        return FAIL(CHIPD_ERR_LIMIT, "an instance listens on at most %d addresses besides its own",
                    MAX_ENDPOINTS - 1);
    endpoints->all[endpoints->count++] = own;
    return CHIPD_OK;
}

static chipd_status check_endpoint(const struct settings *settings, size_t index) {
    const struct endpoint *endpoint = &settings->endpoints.all[index];
    for (size_t i = 0; i < index; i++)
        if (strcmp(settings->endpoints.all[i].url, endpoint->url) == 0 &&
            (endpoint->kind == ENDPOINT_LOCAL || endpoint->port))
            return FAIL(CHIPD_ERR_ARGUMENT, "%s is given twice", endpoint_name(endpoint));
    if (endpoint->kind == ENDPOINT_TCP && !settings->insecure_tcp)
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "anyone who can reach %s could run code here; use tls+tcp://, or give "
                    "--insecure-tcp",
                    endpoint->url);
    return endpoint->kind == ENDPOINT_LOCAL ? CHIPD_OK : network_check_nng();
}

static chipd_status check_network(const struct making *making) {
    struct settings *settings = making->settings;
    for (size_t i = 0; i < settings->endpoints.count; i++) {
        const char *origin = making->endpoint_origins[i], *folder = ORIGIN(making, tls_folder);
        TRY_IN(check_endpoint(settings, i), "%s", origin);
        if (settings->endpoints.all[i].kind == ENDPOINT_TLS && !settings->credentials.key)
            TRY_IN(credentials_load(settings->tls_folder, true, &settings->credentials), "%s",
                   folder ? folder : origin);
    }
    if (settings->metrics.count)
        TRY_IN(network_check_nng(), "%s", ORIGIN(making, metrics));
    return CHIPD_OK;
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* One that a flag or the file asks for must work. A worker does without any other. */
static chipd_status settle_cache_folder(const struct making *making) {
    struct settings *settings = making->settings;
    char path[PATH_MAX], resolved[PATH_MAX];
    const char *folder = settings->cache_folder, *origin = ORIGIN(making, cache_folder);
    const char *caches = variable("XDG_CACHE_HOME"), *home = variable("HOME");
    if (!folder && settings->instance)
        folder = variable("CACHE_DIRECTORY");
    if (!folder && (caches || home)) {
        snprintf(path, sizeof path, "%s%s", caches ? caches : home, caches ? "" : "/.cache");
        mkdir(path, 0700);
        snprintf(path + strlen(path), sizeof path - strlen(path), "/chipd");
        folder = path;
    }
    if (folder)
        mkdir(folder, 0700);
    bool works = folder && realpath(folder, resolved) && !access(resolved, W_OK | X_OK);
    if (!works && origin && strcmp(origin, "CHIPD_CACHE_DIR") != 0)
        return FAIL_ERRNO(CHIPD_ERR_FILE, "%s: cannot use the cache folder %s", origin, folder);
    settings->cache_folder = works ? arena_string(&settings->arena, resolved) : NULL;
    return CHIPD_OK;
}

/* The settings are the caller's to destroy, after a failure too. */
static chipd_status make(int argc, char **argv, const struct assignment *instance,
                         struct making *making) {
    struct settings *settings = calloc(1, sizeof *settings);
    *making = (struct making){settings};
    if (!settings)
        return FAIL_NO_MEMORY();
    settings->argc = argc;
    settings->argv = argv;
    settings->device = "";
    TRY(gather(making, instance));
    TRY(check_network(making));
    TRY(add_own_socket(settings));
    return settings->only_checks ? CHIPD_OK : settle_cache_folder(making);
}

static void release_making(struct making *making) {
    settings_destroy(making->settings);
}

static chipd_status look_at_sections(const struct making *making) {
    const struct settings *settings = making->settings;
    const char *last = "";
    struct assignment instance;
    TRY(setting_find("instance", &instance.setting));
    for (const struct assignment *at = making->file; at; last = at->section, at = at->next) {
        if (!*at->section || strcmp(at->section, last) == 0)
            continue;
        CLEANUP(release_making) struct making other = {NULL};
        instance.text = at->section;
        instance.origin = at->origin;
        if (settings->only_checks)
            TRY(make(settings->argc, settings->argv, &instance, &other));
        else
            log_line(LOG_WARNING, "config", "%s: [%s] counts only with --instance %s",
                     settings->config_file, at->section, at->section);
    }
    return CHIPD_OK;
}

chipd_status settings_read(int argc, char **argv, struct settings **out) {
    CLEANUP(release_making) struct making making = {NULL};
    TRY(make(argc, argv, NULL, &making));
    if (!making.settings->instance)
        TRY(look_at_sections(&making));
    *out = making.settings;
    making.settings = NULL;
    return CHIPD_OK;
}

static bool differs(const struct setting *row, const void *a, const void *b) {
    if (row->type->size == sizeof(struct endpoints)) {
        const struct endpoints *x = a, *y = b;
        bool any = x->count != y->count;
        for (size_t i = 0; i < x->count && !any; i++)
            any = strcmp(x->all[i].url, y->all[i].url) != 0;
        return any;
    }
    if (!row->type->is_text)
        return memcmp(a, b, row->type->size) != 0;
    const char *x = *(const char *const *)a, *y = *(const char *const *)b;
    return strcmp(x ? x : "", y ? y : "") != 0;
}

chipd_status settings_reread(const struct settings *first, struct settings **out) {
    CLEANUP(release_making) struct making making = {NULL};
    TRY(make(first->argc, first->argv, NULL, &making));
    struct settings *settings = making.settings;
    if (first->config_file && !settings->config_file)
        return FAIL(CHIPD_ERR_FILE, "%s is gone", first->config_file);
    credentials_release(&settings->credentials);
    if (first->credentials.key)
        TRY(credentials_load(first->tls_folder, true, &settings->credentials));
    EACH_SETTING(row) {
        if (row->scope == SETTING_RELOADED)
            continue;
        if (differs(row, setting_field(row, settings), setting_field(row, first)))
            log_line(LOG_WARNING, "config", "the change of %s takes a restart", row->name);
        memcpy(setting_field(row, settings), setting_field(row, first), row->type->size);
    }
    *out = settings;
    making.settings = NULL;
    return CHIPD_OK;
}

void settings_destroy(struct settings *settings) {
    if (!settings)
        return;
    credentials_release(&settings->credentials);
    arena_release(&settings->arena);
    free(settings);
}
