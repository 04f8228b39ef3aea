/* Hashing a certificate's subject, and choosing the common name that is the user's. */
#include "daemon/supervisor/net/subject.h"

#if CHIPD_TLS
#include "core/base/text.h"

#include <mbedtls/oid.h>
#include <mbedtls/x509.h>
#include <sodium/crypto_hash_sha256.h>
#include <string.h>

/* The name must fit behind "CN=". */
#define MAX_COMMON_NAME_BYTES (CHIPD_MAX_NAME - 3)

static void digest_part(crypto_hash_sha256_state *state, const mbedtls_asn1_buf *part) {
    uint64_t size = part->len;
    crypto_hash_sha256_update(state, (const uint8_t *)&size, sizeof size);
    crypto_hash_sha256_update(state, part->p, part->len);
}

/* The type of each string is left out, since a CA may change it when it renews a certificate. */
static void digest_attributes(const mbedtls_x509_name *attributes, uint8_t *digest) {
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    for (const mbedtls_x509_name *at = attributes; at; at = at->next) {
        digest_part(&state, &at->oid);
        digest_part(&state, &at->val);
    }
    crypto_hash_sha256_final(&state, digest);
}

/* Returns whether the attribute names a body of many people, such as a domain or a country. */
static bool names_organization(const mbedtls_x509_name *attribute) {
    const mbedtls_asn1_buf *type = &attribute->oid;
    return !MBEDTLS_OID_CMP(MBEDTLS_OID_DOMAIN_COMPONENT, type) ||
           !MBEDTLS_OID_CMP(MBEDTLS_OID_AT_COUNTRY, type) ||
           !MBEDTLS_OID_CMP(MBEDTLS_OID_AT_ORGANIZATION, type) ||
           !MBEDTLS_OID_CMP(MBEDTLS_OID_AT_ORG_UNIT, type);
}

/* A directory also names its containers with common names, as in CN=alice,CN=Users,DC=example. The
 * person's is the one that lies farthest from the organization, and CAs write subjects in either
 * direction. This returns NULL if there is no common name, or if the direction cannot be told. */
static const mbedtls_x509_name *choose_common_name(const mbedtls_x509_name *attributes,
                                                   size_t *count) {
    const mbedtls_x509_name *first = NULL, *last = NULL;
    bool organization_leads = false, organization_follows = false, is_unclear = false;
    bool level_has_name = false;
    *count = 0;
    for (const mbedtls_x509_name *at = attributes; at; at = at->next) {
        if (!MBEDTLS_OID_CMP(MBEDTLS_OID_AT_CN, &at->oid)) {
            if (level_has_name || organization_follows)
                is_unclear = true;
            level_has_name = true;
            if (!first)
                first = at;
            last = at;
            ++*count;
        } else if (names_organization(at)) {
            if (first)
                organization_follows = true;
            else
                organization_leads = true;
        }
        /* One level of a subject may have several attributes, as in CN=a+CN=b. */
        bool ends_level = mbedtls_x509_dn_get_next((mbedtls_x509_name *)at) == at->next;
        if (ends_level)
            level_has_name = false;
    }
    if (*count > 1 && (is_unclear || organization_leads == organization_follows))
        return NULL;
    return organization_leads ? last : first;
}

static bool copy_name(const mbedtls_asn1_buf *value, char *name) {
    if (!value->len || value->len > MAX_COMMON_NAME_BYTES || memchr(value->p, '\0', value->len))
        return false;
    memcpy(name, value->p, value->len);
    name[value->len] = '\0';
    return !text_check_name(name);
}

void subject_read(const mbedtls_x509_name *attributes, struct subject *out) {
    *out = (struct subject){.fault = NULL};
    digest_attributes(attributes, out->digest);
    size_t count;
    const mbedtls_x509_name *name = choose_common_name(attributes, &count);
    if (!name && count)
        out->fault = "the certificate's subject is ambiguous: it has several common names, and "
                     "does not show which of them is the user's";
    else if (!name || !copy_name(&name->val, out->common_name))
        out->fault = "the certificate has no common name of printable UTF-8";
    if (out->fault)
        out->common_name[0] = '\0';
}
#endif
