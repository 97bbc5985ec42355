/* Gets one package's image pulled and validated, trying again for as long as it is wanted. */
#pragma once

#include "agent/core/record.h"
#include "agent/daemon/context.h"

typedef struct ImageSupply ImageSupply;

/* The tag is resolved again, but the image that the task last used will do if the registry does not oblige.
 */
ImageSupply *image_supply_new(const Context *context, const Progress *progress, const Package *package,
                              bool local);
ImageSupply *image_supply_free(ImageSupply *image);

Supply image_supply_state(const ImageSupply *image);
