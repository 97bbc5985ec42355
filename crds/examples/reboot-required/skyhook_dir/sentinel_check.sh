#!/bin/sh
# Fails if the host needs a reboot. It asks the configMap key command.sh if there is one, and otherwise looks for
# the file $SENTINEL.
set -u

# An error before the install would mean the declared reboot. The install asks again, and an error then means none.
if [ "${NODEWRIGHT_BEFORE_WORK:-}" = true ]; then
    exit 0
fi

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
if [ "$answer" -eq 0 ]; then
    if [ -f "$sentinel.pkgs" ]; then
        sort -u "$sentinel.pkgs"
    fi
    echo "A reboot is required."
    exit 1
fi
