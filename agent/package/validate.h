/* `nodewright-agent validate TARGET`, for package authors. It needs no root and no cluster. */
#pragma once

/* Takes a package's folder, an OCI layout, a manifest or an image, and prints every finding. Returns the exit
 * status: 1 if there is a fault, or if something could not be checked. */
int validate_main(const char *target);
