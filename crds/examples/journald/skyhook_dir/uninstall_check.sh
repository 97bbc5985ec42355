#!/bin/sh
set -eu

test ! -e /etc/systemd/journald.conf.d/50-fleet.conf
test ! -e /etc/systemd/journald.conf.d/60-cluster.conf
