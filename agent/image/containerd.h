/* containerd's settings for registries: certs.d with its hosts.toml files, and the older tables in
 * config.toml. */
#pragma once

#include "agent/image/source.h"

/* Adds the mirrors of the reference's registry, and then the registry or what stands in for it. */
int containerd_add_sources(const char *root, const Reference *reference, SourceList *sources, Error *err);
