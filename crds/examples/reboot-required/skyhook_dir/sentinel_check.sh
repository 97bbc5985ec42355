#!/bin/sh
# Asks whether the host needs a reboot: the configMap key command.sh if there is one, and otherwise the file
# $SENTINEL. With "not-required" a yes fails the check. With "can-tell", which runs before any reboot, only
# the lack of an answer does.
set -u

script=$SKYHOOK_DIR/configmaps/command.sh
sentinel=${SENTINEL:-/var/run/reboot-required}

if [ -f "$script" ]; then
    sh "$script"
    answer=$?
elif [ -e "$sentinel" ]; then
    answer=0
elif [ -d "$(dirname "$sentinel")" ]; then
    answer=1
else
    echo "The folder of $sentinel does not exist."
    answer=2
fi

# An exit code of 124 or more is an error, and not drift.
if [ "$answer" -gt 1 ]; then
    echo "Cannot tell whether a reboot is required: the answer was $answer."
    exit 126
fi
if [ "$answer" -eq 0 ] && [ "$1" = not-required ]; then
    echo "A reboot is required."
    exit 1
fi
