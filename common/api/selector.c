#include "common/api/selector.h"
#include "common/api/label.h"

static const char *const operator_names[] = {
    [SELECTOR_IN] = "In",
    [SELECTOR_NOT_IN] = "NotIn",
    [SELECTOR_EXISTS] = "Exists",
    [SELECTOR_DOES_NOT_EXIST] = "DoesNotExist",
};
static const Codec operator_codec = CODEC_ENUM(operator_names);

static const Field expression_fields[] = {
    FIELD(SelectorExpression, key, "key", codec_string, FIELD_REQUIRED),
    FIELD(SelectorExpression, test, "operator", operator_codec, FIELD_REQUIRED),
    FIELD(SelectorExpression, values, "values", codec_string_list, 0),
    {},
};
static const Codec expression_codec = CODEC_STRUCT(SelectorExpression, expression_fields);
static const Codec expressions_codec = CODEC_LIST(expression_codec);

static const Field selector_fields[] = {
    FIELD(Selector, labels, "matchLabels", codec_string_map, 0),
    FIELD(Selector, expressions, "matchExpressions", expressions_codec, 0),
    {},
};
const Codec selector_codec = CODEC_STRUCT(Selector, selector_fields);
const Codec selector_list_codec = CODEC_LIST(selector_codec);

bool selector_is_empty(const Selector *selector) {
    return selector->labels.n == 0 && selector->expressions.n == 0;
}

static bool expression_matches(const SelectorExpression *expression, const char *value) {
    switch (expression->test) {
    case SELECTOR_IN:
        return value && string_list_contains(&expression->values, value);
    case SELECTOR_NOT_IN:
        return !value || !string_list_contains(&expression->values, value);
    case SELECTOR_EXISTS:
        return value;
    case SELECTOR_DOES_NOT_EXIST:
        return !value;
    }
    return false;
}

bool selector_matches(const Selector *selector, const StringMap *labels) {
    LIST_FOREACH(label, selector->labels)
        if (!streq(string_map_get(labels, label->key), label->value))
            return false;

    LIST_FOREACH(expression, selector->expressions)
        if (!expression_matches(expression, string_map_get(labels, expression->key)))
            return false;

    return true;
}

static int expression_validate(const char *path, const SelectorExpression *expression, Error *err) {
    bool compares = expression->test == SELECTOR_IN || expression->test == SELECTOR_NOT_IN;

    if (compares != (expression->values.n > 0))
        return error_set(err, -EBADMSG, "%s: %s for \"%.300s\" %s", path, operator_names[expression->test],
                         expression->key,
                         compares ? "needs values; add at least one" : "takes no values; remove them");

    LIST_FOREACH(value, expression->values)
        if (label_validate(path, expression->key, *value, err) < 0)
            return -EBADMSG;
    return label_validate(path, expression->key, NULL, err);
}

int selector_validate(const char *path, const Selector *selector, Error *err) {
    LIST_FOREACH(expression, selector->expressions)
        if (expression_validate(path, expression, err) < 0)
            return -EBADMSG;

    LIST_FOREACH(label, selector->labels)
        if (label_validate(path, label->key, label->value, err) < 0)
            return -EBADMSG;
    return 0;
}
