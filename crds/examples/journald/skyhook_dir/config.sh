#!/bin/sh
# Installs this cluster's settings beside the defaults that root_dir brought.
set -eu

install -v -m 0644 "$SKYHOOK_DIR/configmaps/journald.conf" /etc/systemd/journald.conf.d/60-cluster.conf

# Lets post_interrupt_check.sh tell that the service has restarted since.
systemctl show --value --property=InvocationID systemd-journald >"$SKYHOOK_ROOT_DIR/journald.invocation"
