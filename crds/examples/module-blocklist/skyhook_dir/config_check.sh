#!/bin/sh
set -eu
# shellcheck source-path=SCRIPTDIR
. "$STEP_ROOT/common.sh"

rules | cmp - /etc/modprobe.d/module-blocklist.conf
