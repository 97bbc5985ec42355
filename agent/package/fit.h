/* Checks a package together with what a resource says about it. */
#pragma once

#include "agent/image/pull.h"
#include "agent/package/findings.h"
#include "common/api/package.h"

/* `tree` is what the pull has given. The findings include those of the package by itself. */
void package_check_fit(const char *tree, const PullResult *pulled, const Package *package,
                       Findings *findings);
