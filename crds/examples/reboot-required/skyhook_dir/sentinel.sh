#!/bin/sh
# Logs which packages have asked for a reboot, where the host keeps such a list. The reboot removes it.
set -eu

list=${SENTINEL:-/var/run/reboot-required}.pkgs
if [ -f "$list" ]; then
    sort -u "$list"
fi
