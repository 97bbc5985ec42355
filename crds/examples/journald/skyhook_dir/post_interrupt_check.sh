#!/bin/sh
# Passes if journald is running and was started after its settings were written.
set -eu

systemctl is-active systemd-journald

before=$(cat "$SKYHOOK_ROOT_DIR/journald.invocation")
now=$(systemctl show --value --property=InvocationID systemd-journald)
if [ "$now" = "$before" ]; then
    echo "systemd-journald has not restarted since its settings changed" >&2
    exit 1
fi
