#include "common/http/authorities.h"
#include "common/util/text.h"

const char *authorities_system_file(void) {
    static const char *const usual[] = {
        "/etc/ssl/certs/ca-certificates.crt", /* Debian, Ubuntu, Flatcar, Container-Optimized OS */
        "/etc/pki/tls/certs/ca-bundle.crt",   /* Red Hat, Amazon Linux, Azure Linux */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
        "/etc/ssl/cert.pem",
    };
    const char *chosen = getenv("SSL_CERT_FILE");

    if (!isempty(chosen))
        return chosen;

    ARRAY_FOREACH(path, usual)
        if (access(*path, R_OK) == 0)
            return *path;
    return NULL;
}

void authorities_trust_system(CURL *curl) {
    (void) curl_easy_setopt(curl, CURLOPT_CAINFO, authorities_system_file());
}
