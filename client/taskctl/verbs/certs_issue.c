/* Making keys and certificates with Mbed TLS. */
#include "client/taskctl/verbs/certs_issue.h"

#include "client/taskctl/base/files.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output_file.h"
#include "client/taskctl/base/path.h"
#include "client/taskctl/base/text.h"

#if CHIPD_TLS
#include <arpa/inet.h>
#include <errno.h>
#include <mbedtls/error.h>
#include <mbedtls/oid.h>
#include <mbedtls/x509_crt.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define CA_DAYS 7300
#define DAY 86400
#define PEM_BYTES 32768
#define COMMON_NAME_BYTES 64

/* check_tls() fails with the cause if a call of Mbed TLS has returned an error. */
static void check_tls(int code, const char *what) {
    char cause[256];
    mbedtls_strerror(code, cause, sizeof cause);
    if (code < 0)
        fail(CHIPD_ERR_FILE, "%s: %s", what, cause);
}

static int random_bytes(void *unused, unsigned char *bytes, size_t size) {
    (void)unused;
    return getrandom(bytes, size, 0) == (ssize_t)size ? 0 : -1;
}

static const char *make_folder(const char *path) {
    if (mkdir(path, 0700) && errno != EEXIST)
        fail(CHIPD_ERR_FILE, "cannot make %s: %s", path, strerror(errno));
    return path;
}

static void write_text(const char *path, const char *text) {
    struct output_file *output = output_file_open(path);
    output_file_write(output, text, strlen(text));
    output_file_commit(output);
}

static void free_key(void *key) {
    mbedtls_pk_free(key);
}

/* load_or_make_key() reads a key. If there is none, it makes one that only its owner can read. */
static mbedtls_pk_context *load_or_make_key(const char *path) {
    mbedtls_pk_context *key = allocate(sizeof *key);
    mbedtls_pk_init(key);
    at_end(free_key, key);
    if (path_exists(path)) {
        struct bytes pem = file_read(path);
        check_tls(mbedtls_pk_parse_key(key, (unsigned char *)pem.data, pem.size + 1, NULL, 0,
                                       random_bytes, NULL),
                  path);
        return key;
    }
    unsigned char *pem = allocate(PEM_BYTES);
    check_tls(mbedtls_pk_setup(key, mbedtls_pk_info_from_type(MBEDTLS_PK_ECKEY)), path);
    check_tls(
        mbedtls_ecp_gen_key(MBEDTLS_ECP_DP_SECP256R1, mbedtls_pk_ec(*key), random_bytes, NULL),
        path);
    check_tls(mbedtls_pk_write_key_pem(key, pem, PEM_BYTES), path);
    mode_t usual = umask(0077);
    write_text(path, (char *)pem);
    umask(usual);
    return key;
}

static const char *format_time(time_t when) {
    char text[32];
    strftime(text, sizeof text, "%Y%m%d%H%M%S", gmtime_r(&when, &(struct tm){0}));
    return format("%s", text);
}

/* subject_for() returns a subject with this common name. Every byte is escaped, so that none can
 * begin another part of the subject. */
static const char *subject_for(const char *name) {
    const char *subject = "CN=";
    for (size_t i = 0; name[i] && i < COMMON_NAME_BYTES; i++)
        subject = format("%s\\%02X", subject, (unsigned char)name[i]);
    return subject;
}

struct authority {
    mbedtls_pk_context *key;
    const char *subject, *pem;
};

static void free_writer(void *writer) {
    mbedtls_x509write_crt_free(writer);
}

/* begin_certificate() sets the fields that all certificates share. A certificate is valid from
 * an hour ago, for clocks that lag. */
static mbedtls_x509write_cert *begin_certificate(const struct authority *authority,
                                                 const char *subject, mbedtls_pk_context *key,
                                                 unsigned days) {
    mbedtls_x509write_cert *writer = allocate(sizeof *writer);
    mbedtls_x509write_crt_init(writer);
    at_end(free_writer, writer);
    bool is_ca = key == authority->key;
    unsigned char serial[16];
    time_t now = time(NULL);
    mbedtls_x509write_crt_set_md_alg(writer, MBEDTLS_MD_SHA256);
    mbedtls_x509write_crt_set_subject_key(writer, key);
    mbedtls_x509write_crt_set_issuer_key(writer, authority->key);
    check_tls(random_bytes(NULL, serial, sizeof serial), "a serial number");
    serial[0] = (serial[0] & 0x3f) | 0x40; /* It is positive, with no zero in front. */
    check_tls(mbedtls_x509write_crt_set_serial_raw(writer, serial, sizeof serial),
              "a serial number");
    check_tls(mbedtls_x509write_crt_set_subject_name(writer, subject), "the name");
    check_tls(mbedtls_x509write_crt_set_issuer_name(writer, authority->subject), "the CA's name");
    check_tls(mbedtls_x509write_crt_set_validity(writer, format_time(now - 3600),
                                                 format_time(now + (time_t)days * DAY)),
              "the dates");
    check_tls(mbedtls_x509write_crt_set_basic_constraints(writer, is_ca, is_ca ? 0 : -1),
              "the kind");
    check_tls(mbedtls_x509write_crt_set_key_usage(writer, is_ca
                                                              ? MBEDTLS_X509_KU_KEY_CERT_SIGN
                                                              : MBEDTLS_X509_KU_DIGITAL_SIGNATURE),
              "the use");
    check_tls(mbedtls_x509write_crt_set_subject_key_identifier(writer), "the key");
    check_tls(mbedtls_x509write_crt_set_authority_key_identifier(writer), "the CA's key");
    return writer;
}

static void sign_into(const char *path, mbedtls_x509write_cert *writer) {
    unsigned char *pem = allocate(PEM_BYTES);
    check_tls(mbedtls_x509write_crt_pem(writer, pem, PEM_BYTES, random_bytes, NULL), path);
    write_text(path, (char *)pem);
}

static void free_certificate(void *certificate) {
    mbedtls_x509_crt_free(certificate);
}

/* load_or_make_authority() reads the folder's CA, and first makes one if there is none. */
static struct authority load_or_make_authority(const char *folder) {
    const char *key_path = format("%s/ca.key", make_folder(folder));
    const char *path = format("%s/ca.crt", folder);
    file_lock_for_update(path);
    bool exists = path_exists(path);
    if (exists && !path_exists(key_path))
        fail(CHIPD_ERR_FILE, "%s has a ca.crt, and no ca.key to sign with", folder);
    struct authority authority = {load_or_make_key(key_path)};
    if (!exists) {
        uint32_t mark;
        check_tls(random_bytes(NULL, (unsigned char *)&mark, sizeof mark), path);
        authority.subject = format("CN=chipd CA %08x", mark);
        sign_into(path, begin_certificate(&authority, authority.subject, authority.key, CA_DAYS));
    }
    mbedtls_x509_crt *certificate = allocate(sizeof *certificate);
    mbedtls_x509_crt_init(certificate);
    at_end(free_certificate, certificate);
    struct bytes pem = file_read(path);
    check_tls(mbedtls_x509_crt_parse(certificate, (unsigned char *)pem.data, pem.size + 1), path);
    if (mbedtls_pk_check_pair(&certificate->pk, authority.key, random_bytes, NULL))
        fail(CHIPD_ERR_FILE, "%s is not the key of %s", key_path, path);
    if (mbedtls_x509_time_is_past(&certificate->valid_to))
        fail(CHIPD_ERR_FILE, "%s has expired; make a new CA in another folder", path);
    char *subject = allocate(PEM_BYTES);
    check_tls(mbedtls_x509_dn_gets(subject, PEM_BYTES, &certificate->subject), path);
    return (struct authority){authority.key, subject, pem.data};
}

/* name_hosts() adds each host as an alternative name: an address if it is one, and else a DNS
 * name. */
static void name_hosts(mbedtls_x509write_cert *writer, const struct certificate_request *request) {
    mbedtls_x509_san_list *list = allocate(request->name_count * sizeof *list);
    for (size_t i = 0; i < request->name_count; i++) {
        const char *host = request->names[i];
        unsigned char *address = allocate(sizeof(struct in6_addr));
        size_t size = 0;
        if (inet_pton(AF_INET, host, address))
            size = sizeof(struct in_addr);
        else if (inet_pton(AF_INET6, host, address))
            size = sizeof(struct in6_addr);
        list[i].node.type = size ? MBEDTLS_X509_SAN_IP_ADDRESS : MBEDTLS_X509_SAN_DNS_NAME;
        list[i].node.san.unstructured_name.p = size ? address : (unsigned char *)host;
        list[i].node.san.unstructured_name.len = size ? size : strlen(host);
        list[i].next = i + 1 < request->name_count ? &list[i + 1] : NULL;
    }
    check_tls(mbedtls_x509write_crt_set_subject_alternative_name(writer, list), "the hosts");
}

const char *certificate_issue(const char *folder, const struct certificate_request *request) {
    struct authority authority = load_or_make_authority(folder);
    const char *kind =
        make_folder(format("%s/%s", folder, request->is_server ? "servers" : "clients"));
    const char *own = make_folder(format("%s/%s", kind, *request->names));
    mbedtls_x509write_cert *writer =
        begin_certificate(&authority, subject_for(*request->names),
                          load_or_make_key(format("%s/tls.key", own)), request->days);
    const char *use = request->is_server ? MBEDTLS_OID_SERVER_AUTH : MBEDTLS_OID_CLIENT_AUTH;
    mbedtls_asn1_sequence uses = {{MBEDTLS_ASN1_OID, strlen(use), (unsigned char *)use}};
    check_tls(mbedtls_x509write_crt_set_ext_key_usage(writer, &uses), "the use");
    if (request->is_server)
        name_hosts(writer, request);
    write_text(format("%s/ca.crt", own), authority.pem);
    sign_into(format("%s/tls.crt", own), writer);
    return own;
}

#else

const char *certificate_issue(const char *folder, const struct certificate_request *request) {
    (void)folder, (void)request;
    fail(CHIPD_ERR_UNSUPPORTED,
         "this taskctl was built without TLS, which takes nng 1.10 or newer");
}
#endif
