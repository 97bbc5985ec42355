#!/bin/sh
# Runs the configMap key "$1_check.sh", if there is one.
set -eu

exec sh "$STEP_ROOT/run.sh" "$1_check"
