#!/bin/sh
# Passes if the host came up without any of the listed modules.
set -eu
# shellcheck source-path=SCRIPTDIR
. "$STEP_ROOT/common.sh"

for module in $(modules); do
    if [ -e "/sys/module/$module/initstate" ]; then
        echo "$module is still loaded" >&2
        exit 1
    fi
done
