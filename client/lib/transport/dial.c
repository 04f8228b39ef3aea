/* Dialling with a timeout and with TLS. */
#include "client/lib/transport/dial.h"

#include "client/lib/transport/tls_probe.h"
#include "core/base/error.h"
#include "core/base/text.h"

#include <limits.h>
#include <nng/supplemental/tls/tls.h>
#include <stdatomic.h>

/* The kernel would wait two minutes for a host that drops all packets. This leaves room for the 10
 * s that nng gives a handshake. */
#define DIAL_TIMEOUT_MS 15000

struct dialling {
    nng_dialer dialer;
    nng_aio *alarm;
    atomic_bool is_late;
};

static void on_alarm(void *data) {
    struct dialling *dialling = data;
    if (nng_aio_result(dialling->alarm))
        return;
    dialling->is_late = true;
    nng_dialer_close(dialling->dialer);
}

/* dial_with_timeout() returns nng's code. */
static int dial_with_timeout(nng_dialer dialer) {
    struct dialling dialling = {.dialer = dialer};
    if (nng_aio_alloc(&dialling.alarm, on_alarm, &dialling))
        return NNG_ENOMEM;
    nng_sleep_aio(DIAL_TIMEOUT_MS, dialling.alarm);
    int code = nng_dialer_start(dialer, 0);
    nng_aio_free(dialling.alarm);
    return dialling.is_late ? NNG_ETIMEDOUT : code;
}

/* default_tls_folder() uses the first variable that is set. It may return the buffer of `path`. */
static const char *default_tls_folder(struct text path) {
    static const struct {
        const char *variable, *suffix;
    } places[] = {
        {"CHIPD_TLS_DIR", ""}, {"XDG_CONFIG_HOME", "/chipd/tls"}, {"HOME", "/.config/chipd/tls"}};
    for (size_t i = 0; i < COUNT_OF(places) && !path.length; i++) {
        const char *value = getenv(places[i].variable);
        if (value && *value)
            text_add(&path, "%s%s", value, places[i].suffix);
    }
    return path.length ? path.buffer : "~/.config/chipd/tls";
}

static chipd_status set_up_tls(nng_dialer dialer, const char *host, const char *folder,
                               struct credentials *credentials) {
    nng_tls_config *config;
    chipd_status status = credentials_load(folder, false, credentials);
    /* Whatever is wrong with the credentials, the caller cannot get in. */
    TRY(status == CHIPD_ERR_FILE ? CHIPD_ERR_DENIED : status);
    TRY(credentials_configure(credentials, host, &config));
    int code = nng_dialer_set_ptr(dialer, NNG_OPT_TLS_CONFIG, config);
    nng_tls_config_free(config);
    return code ? FAIL(CHIPD_ERR_UNSUPPORTED, "cannot use TLS: %s", nng_strerror(code)) : CHIPD_OK;
}

static const char *explain_failure(const struct endpoint *endpoint, int code) {
    bool has_hung_up = code == NNG_ECONNSHUT || code == NNG_ECONNRESET || code == NNG_EPROTO;
    if (endpoint->kind == ENDPOINT_TCP && has_hung_up)
        return "it hung up; if it speaks TLS, its address begins with tls+tcp://";
    if (endpoint->kind == ENDPOINT_LOCAL && code == NNG_EPERM)
        return "permission denied; one must be in the socket's group, and log in again after that";
    if (endpoint->kind != ENDPOINT_LOCAL && code == NNG_EADDRINVAL)
        return "there is no such host";
    return nng_strerror(code);
}

chipd_status dial_worker(nng_socket socket, const struct endpoint *endpoint,
                         const char *tls_folder) {
    CLEANUP(credentials_release) struct credentials credentials = {NULL};
    const char *folder = tls_folder ? tls_folder : default_tls_folder(TEXT_ON_STACK(PATH_MAX));
    bool has_tls = endpoint->kind == ENDPOINT_TLS;
    nng_dialer dialer;
    int code = nng_dialer_create(&dialer, socket, endpoint->url);
    if (!code && has_tls)
        TRY(set_up_tls(dialer, endpoint->host, folder, &credentials));
    if (!code)
        code = endpoint->kind == ENDPOINT_LOCAL ? nng_dialer_start(dialer, 0)
                                                : dial_with_timeout(dialer);
    if (!code)
        return CHIPD_OK;
    if (code == NNG_ECONNREFUSED)
        return FAIL(CHIPD_ERR_NOT_FOUND, "no worker is listening on %s", endpoint_name(endpoint));
    if (credentials.key && code != NNG_ETIMEDOUT)
        TRY_IN(tls_probe(endpoint, folder, &credentials), "%s", endpoint->url);
    return FAIL(CHIPD_ERR_UNREACHABLE, "cannot reach a worker at %s: %s", endpoint_name(endpoint),
                explain_failure(endpoint, code));
}
