/* Who a certificate's subject is. The whole subject tells users apart, and its common name is what
 * people and the settings call the user. This module has no state. */
#pragma once

#include <chipd/types.h>

#define SUBJECT_DIGEST_BYTES 32

struct subject {
    uint8_t digest[SUBJECT_DIGEST_BYTES]; /* It covers all attributes, in their order. */
    char common_name[CHIPD_MAX_NAME + 1];
    const char *fault; /* Why it has no usable common name, or NULL if it has one. */
};

struct mbedtls_asn1_named_data;

/* subject_read() fills `out` from the list of attributes that mbedTLS has parsed. */
void subject_read(const struct mbedtls_asn1_named_data *attributes, struct subject *out);
