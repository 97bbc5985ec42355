/* Looks for an image's signatures wherever cosign puts them. */
#pragma once

#include "agent/image/fetch.h"
#include "agent/image/verification.h"

/* Asks each source in turn until the requirements are met, and none if they already are. Fails with
 * IMAGE_UNSIGNED, or with a transient fault if a source that might have a signature did not answer. */
int signatures_search(Fetcher *fetcher, Verification *verification, Error *err);
