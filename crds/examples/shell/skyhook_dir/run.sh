#!/bin/sh
# Runs the configMap key "$1.sh" with bash. A stage that has no script succeeds.
set -eu

script=$SKYHOOK_DIR/configmaps/$1.sh
if [ -f "$script" ]; then
    exec bash "$script"
fi
