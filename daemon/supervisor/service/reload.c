/* Replacing the settings, and turning away those whom the new ones no longer let in. */
#include "daemon/supervisor/service/reload.h"

static chipd_status check_still_allowed(struct connection *connection, void *unused) {
    (void)unused;
    if (!connection->tenant)
        return CHIPD_OK;
    TRY(user_check_name(connection->user));
    return connection->is_observer ? connection_check_operator(connection) : CHIPD_OK;
}

static chipd_status replace_settings(struct reloader *reloader, struct worker *worker,
                                     struct listen_sockets *sockets) {
    struct settings *fresh = NULL;
    TRY(settings_reread(reloader->first, &fresh));
    chipd_status status = CHIPD_OK;
    if (sockets->tls_config)
        status = listen_sockets_set_credentials(sockets, &fresh->credentials);
    if (status) {
        settings_destroy(fresh);
        return status;
    }
    settings_destroy(reloader->latest);
    reloader->latest = fresh;
    worker->settings = fresh;
    return CHIPD_OK;
}

void reloader_reload(struct reloader *reloader, struct connection_table *connections) {
    struct worker *worker = connections->worker;
    chipd_status status = replace_settings(reloader, worker, &connections->listener.sockets);
    worker->reload_has_failed = status != CHIPD_OK;
    if (status) {
        log_line(LOG_ERR, "reload", "not reloaded, and the old settings hold: %s", chipd_error());
        return;
    }
    user_table_update_limits(&connections->tenants->users);
    LIST_EACH(tenant, &connections->tenants->all, struct tenant, link) {
        slot_send_limits(&tenant->slot);
        if (user_check_name(tenant->account.user))
            slot_evict(&tenant->slot, "its certificate's name is no longer let in");
    }
    connection_table_close_if(connections, check_still_allowed, NULL);
    worker_request_tick(worker);
    log_line(LOG_NOTICE, "reload", "reloaded the settings");
}
