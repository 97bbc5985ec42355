/* Counts the GPUs among Kubernetes resources. */
#pragma once

#include "common/util/codec.h"

/* No node and no pod counts as having more. */
#define GPUS_MAX 4096U

/* How many GPUs that much of the named resource is. Any vendor's `gpu` counts, and so does a share of one. */
unsigned gpus_in_amount(const char *resource, int64_t count);

/* The sum over an object of quantities, such as a Node's `allocatable`. */
unsigned gpus_in_resources(const json_t *resources);
