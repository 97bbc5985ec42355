#!/bin/sh
# Keeps the listed modules from loading at the next boot.
set -eu
# shellcheck source-path=SCRIPTDIR
. "$STEP_ROOT/common.sh"

if modules | grep -vx '[A-Za-z0-9_]*' >&2; then
    echo 'configMap key "modules": the above is not a module name' >&2
    exit 1
fi

mkdir -p /etc/modprobe.d
rules | tee /etc/modprobe.d/module-blocklist.conf
rebuild_initramfs
