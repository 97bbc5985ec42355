/* Kubernetes label selectors. */
#pragma once

#include "common/util/codec.h"

typedef enum SelectorOperator {
    SELECTOR_IN,
    SELECTOR_NOT_IN,
    SELECTOR_EXISTS,
    SELECTOR_DOES_NOT_EXIST,
} SelectorOperator;

typedef struct SelectorExpression {
    char *key;
    SelectorOperator test;
    StringList values;
} SelectorExpression;

typedef struct Selector {
    StringMap labels;
    LIST(SelectorExpression) expressions;
} Selector;

DECLARE_CODEC(selector, Selector)

typedef LIST(Selector) SelectorList;

DECLARE_CODEC(selector_list, SelectorList)

bool selector_is_empty(const Selector *selector);

/* An empty selector matches everything. */
bool selector_matches(const Selector *selector, const StringMap *labels);

/* Checks what decoding does not. Fails with -EBADMSG, naming `path`. */
int selector_validate(const char *path, const Selector *selector, Error *err);
