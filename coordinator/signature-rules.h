/* The installation's rules on who must have signed the images of which repositories. */
#pragma once

#include "common/util/codec.h"

#define SIGNATURE_RULES_MAX 64
#define SIGNATURE_RULE_KEYS_MAX 16

typedef struct SignatureRule {
    char *repository; /* A registry, or a repository and all below it. "" stands for all. */
    StringList keys;  /* One of them must have signed. */
} SignatureRule;

typedef LIST(SignatureRule) SignatureRules;

DECLARE_CODEC(signature_rules, SignatureRules)

/* Reads a JSON list of `{"repository": ..., "keys": [...]}`. Fails with -EBADMSG, naming the field. */
int signature_rules_parse(const char *text, SignatureRules *ret, Error *err);

/* The keys of the most specific rule that covers a package's `image`, or NULL if none does. */
const StringList *signature_rules_find(const SignatureRules *rules, const char *image);
