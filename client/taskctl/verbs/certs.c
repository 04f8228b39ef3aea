/* `taskctl certs`, which makes a CA and certificates. certs_issue.c does the cryptography. */
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/verbs/certs_issue.h"
#include "core/base/printable.h"

#include <arpa/inet.h>
#include <string.h>

#define MAX_NAME_BYTES 64 /* The limit of X.509's common name. */
#define MAX_HOSTS 32
#define HOST_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_*"

static void check_host(const char *host) {
    if (!inet_pton(AF_INET6, host, &(struct in6_addr){0}) &&
        (!*host || *host == '.' || strlen(host) > 253 || host[strspn(host, HOST_BYTES)]))
        fail_usage("--host: '%s' is not a host's name or address; leave the port out", host);
}

static void check_client(const char *name) {
    if (!*name || *name == '.' || strlen(name) > MAX_NAME_BYTES || strpbrk(name, "/\n\t") ||
        strcmp(name, make_printable(format("%s", name))) != 0)
        fail_usage("--client: '%s' is not 1 to %d printable bytes, with no / and no . in front",
                   name, MAX_NAME_BYTES);
}

static void issue(const struct command *command, struct certificate_request request,
                  json_object *list) {
    const char *folder = certificate_issue(command->operands[0], &request);
    json_object *json = append(list, json_object_new_object());
    put_text(json, "name", *request.names);
    put_text(json, "folder", folder);
    say("%s: for %s\n", folder,
        request.is_server ? "the worker's /etc/chipd/tls" : "this user's ~/.config/chipd/tls");
}

static void run_certs(const struct command *command) {
    const char *text = command->values[OPTION_DAYS];
    unsigned days = text ? (unsigned)option_parse_count(OPTION_DAYS, text, 1, 3650) : 365;
    const char **hosts = allocate(command->given_count * sizeof *hosts);
    const char **clients = allocate(command->given_count * sizeof *clients);
    size_t host_count = 0, client_count = 0;
    for (size_t i = 0; i < command->given_count; i++) {
        const struct given_option *given = &command->given[i];
        if (given->option == OPTION_HOST) {
            check_host(given->value);
            hosts[host_count++] = given->value;
        } else if (given->option == OPTION_CLIENT) {
            check_client(given->value);
            clients[client_count++] = given->value;
        }
    }
    if (!host_count && !client_count)
        fail_usage("give --host for a worker's certificate, --client for a user's, or both");
    if (host_count > MAX_HOSTS)
        fail(CHIPD_ERR_LIMIT, "a certificate names at most %d hosts", MAX_HOSTS);
    json_object *servers = put(outcome_json(), "servers", json_object_new_array());
    json_object *users = put(outcome_json(), "clients", json_object_new_array());
    if (host_count)
        issue(command,
              (struct certificate_request){
                  .is_server = true, .names = hosts, .name_count = host_count, .days = days},
              servers);
    for (size_t i = 0; i < client_count; i++)
        issue(command,
              (struct certificate_request){.names = &clients[i], .name_count = 1, .days = days},
              users);
    say("%s/ca.key: keep it secret, since it can let anyone in\n", command->operands[0]);
}

const struct verb certs_verb = {
    .name = "certs",
    .operands = "FOLDER",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Make a CA, and certificates for a worker and its clients",
    .example = "taskctl certs pki --host gpu1.example.org --client alice",
    .options = OPTION_LIST(OPTION_HOST, OPTION_CLIENT, OPTION_DAYS, OUTPUT_OPTIONS),
    .run = run_certs,
};
