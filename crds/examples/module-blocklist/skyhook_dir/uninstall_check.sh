#!/bin/sh
set -eu

test ! -e /etc/modprobe.d/module-blocklist.conf
