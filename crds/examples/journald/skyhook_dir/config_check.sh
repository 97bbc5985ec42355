#!/bin/sh
set -eu

cmp "$SKYHOOK_DIR/configmaps/journald.conf" /etc/systemd/journald.conf.d/60-cluster.conf
