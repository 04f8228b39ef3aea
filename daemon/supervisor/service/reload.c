/* SIGHUP. */
#include "daemon/supervisor/connection.h"

static chipd_status check_still_welcome(struct connection *connection, void *unused) {
    (void)unused;
    if (!connection->tenant)
        return CHIPD_OK;
    TRY(user_check_name(connection->user));
    return connection->only_looks ? connection_check_operator(connection) : CHIPD_OK;
}

static chipd_status replace_settings(struct supervisor *supervisor) {
    struct settings *fresh = NULL;
    TRY(settings_reread(supervisor->first_settings, &fresh));
    chipd_status status = supervisor->listener.tls
                              ? listener_use_credentials(&supervisor->listener, &fresh->credentials)
                              : CHIPD_OK;
    if (status) {
        settings_destroy(fresh);
        return status;
    }
    settings_destroy(supervisor->reloaded_settings);
    supervisor->settings = supervisor->reloaded_settings = fresh;
    return CHIPD_OK;
}

void supervisor_reload(struct supervisor *supervisor) {
    notify_reloading(supervisor);
    supervisor->reload_has_failed = replace_settings(supervisor);
    if (supervisor->reload_has_failed) {
        log_line(LOG_ERR, "reload", "not reloaded, and the old settings hold: %s", chipd_error());
        notify_reloaded(supervisor);
        return;
    }
    LIST_EACH(user, &supervisor->users, struct user, link)
        user_set_limits(user);
    LIST_EACH(tenant, &supervisor->tenants, struct tenant, link) {
        tenant_amend_terms(tenant);
        if (user_check_name(tenant->user))
            tenant_dismiss(tenant, "its certificate's name is no longer let in");
    }
    connections_close_if(supervisor, check_still_welcome, NULL);
    supervisor_look_soon(supervisor);
    log_line(LOG_NOTICE, "reload", "reloaded the settings");
    notify_reloaded(supervisor);
}
