/* Where the system keeps the certificate authorities that it trusts. libcurl knows only the place of the
 * distribution that built it, and the agent takes its libcurl to any host. */
#pragma once

#include <curl/curl.h>

/* $SSL_CERT_FILE, or else the first of the usual bundles that exists. NULL if there is none. */
const char *authorities_system_file(void);

void authorities_trust_system(CURL *curl);
