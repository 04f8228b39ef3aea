/* Putting the sources of settings on top of each other, and checking the result. */
#include "daemon/settings/settings.h"

#include "core/base/error.h"
#include "core/callable/selector.h"
#include "daemon/settings/file.h"
#include "daemon/settings/flags.h"
#include "daemon/settings/variables.h"
#include "daemon/shared/log.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* Settings while they are being read. */
struct builder {
    struct settings *settings; /* The builder owns them until take_settings(). */
    struct assignments file, variables, flags;
    /* These say where values came from, for the checks that must wait until all are known. */
    const char *origins[MAX_SETTINGS]; /* by row of the table */
    const char *endpoint_origins[MAX_ENDPOINTS];
};

/* The sources are applied in two passes, since some settings say which file to read. */
enum pass {
    EARLY_PASS,
    MAIN_PASS
};

static void builder_release(struct builder *builder) {
    settings_destroy(builder->settings);
}

static struct settings *take_settings(struct builder *builder) {
    struct settings *settings = builder->settings;
    builder->settings = NULL;
    return settings;
}

/* ORIGIN() returns where a field's value came from, or NULL if no source has set it. */
#define ORIGIN(builder, field) origin_at(builder, offsetof(struct settings, field))

static const char *origin_at(const struct builder *builder, size_t offset) {
    size_t row = 0;
    while (setting_table[row].offset != offset)
        row++;
    return builder->origins[row];
}

/* ---- Reading the sources ---- */

static bool is_listen_setting(const struct setting *setting) {
    return setting->offset == offsetof(struct settings, endpoints);
}

static chipd_status assign(struct builder *builder, const struct assignment *assignment) {
    const struct setting *setting = assignment->setting;
    TRY_IN(setting_parse(setting, assignment->text, builder->settings), "%s", assignment->origin);
    builder->origins[setting - setting_table] = assignment->origin;
    if (is_listen_setting(setting))
        builder->endpoint_origins[builder->settings->endpoints.count - 1] = assignment->origin;
    return CHIPD_OK;
}

/* Applies those assignments of a source that belong to the section and to the pass. */
static chipd_status apply(struct builder *builder, const struct assignments *source,
                          const char *section, enum pass pass) {
    bool has_addresses = false;
    for (const struct assignment *at = source->first; at; at = at->next) {
        enum pass own_pass = setting_is_read_early(at->setting) ? EARLY_PASS : MAIN_PASS;
        if (own_pass != pass || strcmp(at->section, section) != 0)
            continue;
        /* A source's addresses replace those of the earlier sources. */
        if (!has_addresses && is_listen_setting(at->setting)) {
            builder->settings->endpoints.count = 0;
            has_addresses = true;
        }
        TRY(assign(builder, at));
    }
    return CHIPD_OK;
}

/* Reads all sources, and applies the early settings. `instance` overrides the flag, unless NULL. */
static chipd_status read_sources(struct builder *builder, const struct assignment *instance) {
    struct settings *settings = builder->settings;
    struct arena *arena = &settings->arena;
    TRY(flags_read(settings->argc, settings->argv, arena, &builder->flags));
    /* The flags go first, as they say which variables count. They go again, so that they win. */
    TRY(apply(builder, &builder->flags, "", EARLY_PASS));
    TRY(variables_read(settings->is_private, arena, &builder->variables));
    TRY(apply(builder, &builder->variables, "", EARLY_PASS));
    TRY(apply(builder, &builder->flags, "", EARLY_PASS));
    if (instance)
        TRY(assign(builder, instance));
    if (!settings->config_file &&
        (settings->only_checks || (settings->instance && access(DEFAULT_CONFIG_FILE, F_OK) == 0)))
        settings->config_file = DEFAULT_CONFIG_FILE;
    if (settings->config_file)
        TRY(config_file_read(settings->config_file, arena, &builder->file));
    return CHIPD_OK;
}

/* Applies all other settings, from the weakest source to the strongest. */
static chipd_status apply_sources(struct builder *builder) {
    struct settings *settings = builder->settings;
    for (const struct setting *setting = setting_table; setting->name; setting++)
        if (setting->default_value)
            TRY(setting_parse(setting, setting->default_value, settings));
    TRY(apply(builder, &builder->file, "", MAIN_PASS));
    if (settings->instance) {
        if (selector_check(settings->instance) == CHIPD_OK)
            settings->device = settings->instance;
        TRY(apply(builder, &builder->file, settings->instance, MAIN_PASS));
    }
    TRY(apply(builder, &builder->variables, "", MAIN_PASS));
    return apply(builder, &builder->flags, "", MAIN_PASS);
}

/* ---- Checking and completing them ---- */

/* An instance also listens on NAME.sock. A worker without any address listens on default.sock. */
static chipd_status add_own_socket(struct settings *settings) {
    struct endpoints *endpoints = &settings->endpoints;
    if (endpoints->count && !settings->instance)
        return CHIPD_OK;
    struct endpoint own;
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
    bool takes_any_port = endpoint->kind != ENDPOINT_LOCAL && !endpoint->port;
    for (size_t i = 0; i < index && !takes_any_port; i++)
        if (strcmp(settings->endpoints.all[i].url, endpoint->url) == 0)
            return FAIL(CHIPD_ERR_ARGUMENT, "%s is given twice", endpoint_name(endpoint));
    if (endpoint->kind == ENDPOINT_TCP && !settings->insecure_tcp)
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "anyone who can reach %s could run code here; use tls+tcp://, or give "
                    "--insecure-tcp",
                    endpoint->url);
    return endpoint->kind == ENDPOINT_LOCAL ? CHIPD_OK : network_check_nng();
}

/* Checks all addresses, and loads the certificates if one of them needs those. */
static chipd_status check_network(const struct builder *builder) {
    struct settings *settings = builder->settings;
    const char *folder_origin = ORIGIN(builder, tls_folder);
    for (size_t i = 0; i < settings->endpoints.count; i++) {
        const char *origin = builder->endpoint_origins[i];
        TRY_IN(check_endpoint(settings, i), "%s", origin);
        if (settings->endpoints.all[i].kind == ENDPOINT_TLS && !settings->credentials.key)
            TRY_IN(credentials_load(settings->tls_folder, true, &settings->credentials), "%s",
                   folder_origin ? folder_origin : origin);
    }
    if (settings->metrics.count)
        TRY_IN(network_check_nng(), "%s", ORIGIN(builder, metrics));
    return CHIPD_OK;
}

static const char *nonempty_variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Returns the cache folder to use if none is set, or NULL. It may write the path into `path`, and
 * then makes the folder's parent. */
static const char *default_cache_folder(const struct settings *settings, char path[PATH_MAX]) {
    const char *from_systemd = nonempty_variable("CACHE_DIRECTORY");
    if (settings->instance && from_systemd)
        return from_systemd;
    const char *caches = nonempty_variable("XDG_CACHE_HOME"), *home = nonempty_variable("HOME");
    if (caches)
        snprintf(path, PATH_MAX, "%s", caches);
    else if (home)
        snprintf(path, PATH_MAX, "%s/.cache", home);
    else
        return NULL;
    mkdir(path, 0700);
    size_t length = strlen(path);
    snprintf(path + length, PATH_MAX - length, "/chipd");
    return path;
}

/* A cache folder that a flag or the file asks for must work. The worker does without any other. */
static chipd_status resolve_cache_folder(const struct builder *builder) {
    struct settings *settings = builder->settings;
    char path[PATH_MAX], resolved[PATH_MAX];
    const char *folder = settings->cache_folder;
    if (!folder)
        folder = default_cache_folder(settings, path);
    settings->cache_folder = NULL;
    if (!folder)
        return CHIPD_OK;
    mkdir(folder, 0700);
    if (realpath(folder, resolved) && access(resolved, W_OK | X_OK) == 0) {
        settings->cache_folder = arena_string(&settings->arena, resolved);
        return CHIPD_OK;
    }
    const char *origin = ORIGIN(builder, cache_folder);
    if (origin && strcmp(origin, "CHIPD_CACHE_DIR") != 0)
        return FAIL_ERRNO(CHIPD_ERR_FILE, "%s: cannot use the cache folder %s", origin, folder);
    return CHIPD_OK;
}

/* Fills a zeroed builder. The caller releases it, after a failure too. */
static chipd_status build(struct builder *builder, int argc, char **argv,
                          const struct assignment *instance) {
    struct settings *settings = calloc(1, sizeof *settings);
    if (!settings)
        return FAIL_NO_MEMORY();
    builder->settings = settings;
    settings->argc = argc;
    settings->argv = argv;
    settings->device = "";
    TRY(read_sources(builder, instance));
    TRY(apply_sources(builder));
    TRY(check_network(builder));
    TRY(add_own_socket(settings));
    return settings->only_checks ? CHIPD_OK : resolve_cache_folder(builder);
}

/* Checks the settings that the instance named by an assignment's section would get. */
static chipd_status check_instance(const struct settings *settings,
                                   const struct assignment *in_section) {
    struct assignment instance = {.text = in_section->section, .origin = in_section->origin};
    TRY(setting_find("instance", &instance.setting));
    CLEANUP(builder_release) struct builder builder = {NULL};
    return build(&builder, settings->argc, settings->argv, &instance);
}

/* Without an instance, the file's sections do not apply. --check-config checks each of them, and a
 * worker warns of each. */
static chipd_status check_sections(const struct builder *builder) {
    const struct settings *settings = builder->settings;
    const char *previous = "";
    for (const struct assignment *at = builder->file.first; at; at = at->next) {
        bool begins_section = *at->section && strcmp(at->section, previous) != 0;
        previous = at->section;
        if (!begins_section)
            continue;
        if (settings->only_checks)
            TRY(check_instance(settings, at));
        else
            log_line(LOG_WARNING, "config", "%s: [%s] counts only with --instance %s",
                     settings->config_file, at->section, at->section);
    }
    return CHIPD_OK;
}

chipd_status settings_read(int argc, char **argv, struct settings **out) {
    CLEANUP(builder_release) struct builder builder = {NULL};
    TRY(build(&builder, argc, argv, NULL));
    if (!builder.settings->instance)
        TRY(check_sections(&builder));
    *out = take_settings(&builder);
    return CHIPD_OK;
}

/* ---- Reloading ---- */

static bool endpoints_differ(const struct endpoints *a, const struct endpoints *b) {
    if (a->count != b->count)
        return true;
    for (size_t i = 0; i < a->count; i++)
        if (strcmp(a->all[i].url, b->all[i].url) != 0)
            return true;
    return false;
}

static bool fields_differ(const struct setting_type *type, const void *a, const void *b) {
    if (type->size == sizeof(struct endpoints))
        return endpoints_differ(a, b);
    if (!type->is_text)
        return memcmp(a, b, type->size) != 0;
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    return strcmp(first ? first : "", second ? second : "") != 0;
}

chipd_status settings_reread(const struct settings *first, struct settings **out) {
    CLEANUP(builder_release) struct builder builder = {NULL};
    TRY(build(&builder, first->argc, first->argv, NULL));
    struct settings *settings = builder.settings;
    if (first->config_file && !settings->config_file)
        return FAIL(CHIPD_ERR_FILE, "%s is gone", first->config_file);
    /* The certificates are read again, but from the folder that the worker started with. */
    credentials_release(&settings->credentials);
    if (first->credentials.key)
        TRY(credentials_load(first->tls_folder, true, &settings->credentials));
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        if (setting->scope == SETTING_RELOADED)
            continue;
        void *field = setting_field(setting, settings);
        const void *old_field = setting_field(setting, first);
        if (fields_differ(setting->type, field, old_field))
            log_line(LOG_WARNING, "config", "the change of %s takes a restart", setting->name);
        memcpy(field, old_field, setting->type->size);
    }
    *out = take_settings(&builder);
    return CHIPD_OK;
}

void settings_destroy(struct settings *settings) {
    if (!settings)
        return;
    credentials_release(&settings->credentials);
    arena_release(&settings->arena);
    free(settings);
}
