#!/bin/sh
# Files from root_dir stay on the host unless a step removes them.
set -eu

rm -fv /etc/systemd/journald.conf.d/50-fleet.conf /etc/systemd/journald.conf.d/60-cluster.conf \
    "$SKYHOOK_ROOT_DIR/journald.invocation"
