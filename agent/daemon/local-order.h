/* The file through which `apply FILE` hands a manifest to whichever process holds the record. */
#pragma once

#include "agent/core/facts.h"

DECLARE_CODEC(local_orders, LocalOrderList)

/* Fails with -ENOENT if there is none. */
int local_orders_load(LocalOrderList *ret, Error *err);
int local_orders_save(const LocalOrderList *orders, Error *err);
