/* `nodewright-agent validate DIR|IMAGE`, for package authors. It needs no root and no cluster. */
#pragma once

/* Prints every finding. Returns the exit status: 1 if there is a fault. */
int validate_main(const char *dir_or_image);
