/* Passing HTTP requests from nng's threads to the loop, and answering them. */
#include "daemon/supervisor/service/http.h"

#include "daemon/supervisor/service/metrics.h"

#include <nng/supplemental/http/http.h>
#include <string.h>

struct page {
    const char *path, *content_type;
    /* write() writes the page's body, and returns HTTP's status. */
    uint16_t (*write)(const struct tenant_table *tenants, FILE *out);
};

struct page_request {
    struct list link;
    nng_aio *aio;
    const struct page *page;
};

static uint16_t write_metrics(const struct tenant_table *tenants, FILE *out) {
    metrics_write(tenants, out);
    return NNG_HTTP_STATUS_OK;
}

static uint16_t write_health(const struct tenant_table *tenants, FILE *out) {
    chipd_state state = worker_public_state(tenants->worker);
    fprintf(out, "%s\n", chipd_state_name(state));
    return state == CHIPD_READY ? NNG_HTTP_STATUS_OK : NNG_HTTP_STATUS_SERVICE_UNAVAILABLE;
}

static const struct page pages[] = {
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", write_metrics},
    {"/healthz", "text/plain; charset=utf-8", write_health},
};

/* Returns nng's error code. The caller frees any response, after a failure too. */
static int make_response(const struct tenant_table *tenants, const struct page *page,
                         nng_http_res **response) {
    char *body = NULL;
    size_t size;
    FILE *out = open_memstream(&body, &size);
    if (!out)
        return NNG_ENOMEM;
    uint16_t status = page->write(tenants, out);
    int code = fclose(out) ? NNG_ENOMEM : nng_http_res_alloc(response);
    if (!code)
        code = nng_http_res_set_status(*response, status);
    if (!code)
        code = nng_http_res_set_header(*response, "Content-Type", page->content_type);
    if (!code)
        code = nng_http_res_copy_data(*response, body, size);
    free(body);
    return code;
}

static void answer(const struct http *http, struct page_request *request) {
    nng_http_res *response = NULL;
    int code = make_response(http->tenants, request->page, &response);
    if (code && response)
        nng_http_res_free(response);
    nng_aio_set_output(request->aio, 0, code ? NULL : response);
    nng_aio_finish(request->aio, code);
    free(request);
}

/* Answers only the requests that are queued now, so that a stream of them cannot starve the
 * loop. */
static void on_wake(uv_async_t *wake) {
    struct http *http = CONTAINER_OF(wake, struct http, wake);
    struct list batch;
    pthread_mutex_lock(&http->lock);
    list_move_all(&batch, &http->queue);
    pthread_mutex_unlock(&http->lock);
    while (!list_empty(&batch))
        answer(http, LIST_POP(&batch, struct page_request, link));
    /* The tick frees the tenants that were kept only so that a scrape would show them. */
    worker_request_tick(http->tenants->worker);
}

struct route {
    struct http *http;
    const struct page *page;
};

/* nng calls this on one of its threads. */
static void on_request(nng_aio *aio) {
    const struct route *route = nng_http_handler_get_data(nng_aio_get_input(aio, 1));
    struct page_request *request = malloc(sizeof *request);
    if (!request) {
        nng_aio_finish(aio, NNG_ENOMEM);
        return;
    }
    *request = (struct page_request){.aio = aio, .page = route->page};
    pthread_mutex_lock(&route->http->lock);
    list_append(&route->http->queue, &request->link);
    pthread_mutex_unlock(&route->http->lock);
    uv_async_send(&route->http->wake);
}

static int add_pages(struct http *http) {
    static struct route routes[COUNT_OF(pages)];
    int code = 0;
    for (size_t i = 0; i < COUNT_OF(pages) && !code; i++) {
        nng_http_handler *handler;
        routes[i] = (struct route){http, &pages[i]};
        code = nng_http_handler_alloc(&handler, pages[i].path, on_request);
        if (!code)
            code = nng_http_handler_collect_body(handler, true, 0);
        if (!code)
            code = nng_http_handler_set_data(handler, &routes[i], NULL);
        if (!code)
            code = nng_http_server_add_handler(http->server, handler);
    }
    return code;
}

chipd_status http_listen(struct http *http, const struct tenant_table *tenants,
                         const struct endpoint *endpoint) {
    *http = (struct http){.tenants = tenants, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&http->queue);
    struct text text = TEXT_ON_STACK(2 * sizeof endpoint->url);
    text_add(&text, "http%s", strchr(endpoint->url, ':'));
    nng_url *url = NULL;
    nng_sockaddr address;
    int code = uv_async_init(&tenants->worker->loop, &http->wake, on_wake) ? NNG_ENOMEM : 0;
    if (!code)
        code = nng_url_parse(&url, text.buffer);
    if (!code)
        code = nng_http_server_hold(&http->server, url);
    nng_url_free(url);
    if (!code)
        code = add_pages(http);
    if (!code)
        code = nng_http_server_start(http->server);
    if (!code)
        code = nng_http_server_get_addr(http->server, &address);
    if (code)
        return FAIL(CHIPD_ERR_FILE, "cannot serve metrics on %s: %s", text.buffer,
                    nng_strerror(code));
    struct endpoint bound = *endpoint;
    endpoint_set_port(&bound, ntohs(address.s_family == NNG_AF_INET6 ? address.s_in6.sa_port
                                                                     : address.s_in.sa_port));
    log_line(LOG_INFO, "metrics", "metrics are on http%s/metrics", strchr(bound.url, ':'));
    return CHIPD_OK;
}
