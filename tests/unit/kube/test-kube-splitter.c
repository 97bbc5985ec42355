#include "common/kube/splitter.h"
#include "tests/unit/kube/peer.h"

#define FIRST "{\"a\":\"}]\\\"{\\\\\",\"b\":[{},[]]}"
#define SECOND "{\"c\":\"\xc3\xa9\"}"

static int feed(Splitter *splitter, const char *data, size_t size, json_t *objects) {
    for (;;) {
        json_t *object = NULL;

        int r = splitter_next(splitter, &data, &size, &object, NULL);
        if (r <= 0)
            return r;
        json_array_append_new(objects, object);
    }
}

TEST(an_event_is_delivered_with_its_last_byte_wherever_the_cut_falls) {
    static const char text[] = FIRST "\r\n" SECOND;

    for (size_t cut = 0; cut < strlen(text); cut++) {
        _cleanup_(splitter_done) Splitter splitter = { .size_max = strlen(FIRST) };
        json_t *objects = test_json("[]");

        ck_assert_int_eq(feed(&splitter, text, cut, objects), 0);
        ck_assert_uint_eq(json_array_size(objects), cut >= strlen(FIRST));
        ck_assert_int_eq(feed(&splitter, text + cut, strlen(text) - cut, objects), 0);
        assert_json_equal(objects, test_json("[%s,%s]", FIRST, SECOND));
    }
}

TEST(a_list_yields_its_items_and_its_envelope_wherever_the_cut_falls) {
    static const char text[] =
        "{\"kind\":\"[{\",\"items\":[" FIRST ", " SECOND "],\"metadata\":{\"x\":[{}]}}";

    for (size_t cut = 0; cut < strlen(text); cut++) {
        _cleanup_(splitter_done) Splitter splitter = { .list = true, .size_max = 100 };
        _cleanup_json_ json_t *envelope = NULL;
        json_t *objects = test_json("[]");

        ck_assert_int_eq(feed(&splitter, text, cut, objects), 0);
        ck_assert_int_eq(splitter_envelope(&splitter, &envelope, NULL), -EBADMSG);
        ck_assert_int_eq(feed(&splitter, text + cut, strlen(text) - cut, objects), 0);
        ck_assert_int_eq(splitter_envelope(&splitter, &envelope, NULL), 0);
        assert_json_equal(objects, test_json("[%s,%s]", FIRST, SECOND));
        assert_json_equal(envelope, test_json("{'kind':'[{','items':[],'metadata':{'x':[{}]}}"));
    }
}

static const struct {
    const char *text;
    bool list;
    int result;
} refusals[] = {
    { "<html>", false, -EBADMSG },
    { "{}}", false, -EBADMSG },
    { "{]", false, -EBADMSG },
    { "{\"i\":[1]}", true, -EBADMSG },
    { "{\"a\":\"an endless string", false, -EMSGSIZE },
    { "{\"a\":\"an endless string", true, -EMSGSIZE },
};

TEST_EACH(nonsense_and_excess_are_refused, refusals) {
    _cleanup_(splitter_done) Splitter splitter = { .list = refusals[_i].list, .size_max = 16 };

    ck_assert_int_eq(feed(&splitter, refusals[_i].text, strlen(refusals[_i].text), test_json("[]")),
                     refusals[_i].result);
}
