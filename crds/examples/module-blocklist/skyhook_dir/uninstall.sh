#!/bin/sh
set -eu
# shellcheck source-path=SCRIPTDIR
. "$STEP_ROOT/common.sh"

rm -fv /etc/modprobe.d/module-blocklist.conf
rebuild_initramfs
