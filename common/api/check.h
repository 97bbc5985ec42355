/* A package's checks, run outside their stages as evidence of what a host has. docs/drift.md has the rules.
 */
#pragma once

#include "common/api/package.h"

typedef enum CheckVerdict {
    CHECK_NONE,
    CHECK_PASSED,
    CHECK_FAILED,  /* A check ran to its end and said no. */
    CHECK_ERROR,   /* One could not run, or did not end by itself. That says nothing of the host. */
    CHECK_MISSING, /* The package lacks the checks that would tell. */
    _CHECK_VERDICT_MAX,
} CheckVerdict;

DECLARE_ENUM(check_verdict, CheckVerdict)

#define CHECK_MESSAGE_MAX 400

typedef struct CheckResult {
    char *package;
    char *version;
    CheckVerdict verdict;
    char *before_work; /* The inputs that were about to be installed, or NULL if the package was installed. */
    char *step;        /* The check that did not pass, if there is one. */
    char *message;     /* NULL with CHECK_PASSED. */
    char *output;      /* That check's last line. */

    /* On the node's clock. A later check that finds the same costs no write, so it changes this only if it
     * was asked for. */
    usec_t time;
} CheckResult;

typedef LIST(CheckResult) CheckResultList;

DECLARE_CODEC(check_result, CheckResult)
DECLARE_CODEC(check_result_list, CheckResultList)

/* The result that says whether the installed `package` has drifted, or NULL. */
const CheckResult *check_results_find(const CheckResultList *results, const Package *package);

/* "clean", "drifted", "error" or "not checkable". */
const char *check_verdict_describe(CheckVerdict verdict);

typedef struct CheckedPackage {
    char *name;
    char *version;
    usec_t interval; /* As in Verify. */
    char *digest;    /* The pin, for a node that has not installed the package from this image. */
    StringList keys; /* As in ImageContent. */
} CheckedPackage;

/* Lets an idle node check the packages of one resource. It needs no place and no grant. */
typedef struct CheckRequest {
    char *resource;
    char *uid;
    char *package_uid; /* As in Grant. */
    char *revision;
    LIST(CheckedPackage) packages; /* By name. */
} CheckRequest;

typedef LIST(CheckRequest) CheckRequestList; /* By resource. */

DECLARE_CODEC(check_request, CheckRequest)
DECLARE_CODEC(check_request_list, CheckRequestList)
