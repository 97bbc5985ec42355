#!/bin/sh
# A package needs one step that is not a check. This one installs nothing, so there is nothing to remove.
