#include "common/util/digest.h"
#include "tests/unit/test.h"

static const char *const printed[][2] = {
    { "caf\u00e9 \U0001F600", "caf\u00e9 \U0001F600" },
    { "\033[2J\n", "\\x1b[2J\\x0a" },
    { "\xc2\x9b", "\\xc2\\x9b" },
    { "cut \xe2\x82", "cut \\xe2\\x82" },
    { "\xed\xa0\x80", "\\xed\\xa0\\x80" },
};

TEST_EACH(controls_and_broken_characters_are_escaped, printed) {
    _cleanup_free_ char *text = string_printable(printed[_i][0], strlen(printed[_i][0]));

    ck_assert_str_eq(text, printed[_i][1]);
}

TEST(text_of_any_length_is_formatted_whole) {
    for (int n = 1; n < 1100; n++) {
        _cleanup_free_ char *text = xasprintf("%*s", n, "x");

        ck_assert_uint_eq(strlen(text), n);
        ck_assert(endswith(text, "x"));
    }
}

TEST(a_copied_list_can_grow) {
    _cleanup_(string_list_done) StringList list = {}, copy = {};

    for (unsigned i = 0; i < 9; i++) {
        codec_copy(&codec_string_list, &copy, &list);
        string_list_addf(&list, "%u", i);
        string_list_addf(&copy, "%u", i);
        ck_assert(codec_identical(&codec_string_list, &copy, &list));
    }
}

TEST(a_list_keeps_its_order_as_it_shrinks_and_grows) {
    _cleanup_(string_list_done) StringList list = {};

    for (int i = 0; i < 5; i++)
        string_list_addf(&list, "%d", i);
    ck_assert(string_list_remove(&list, "1") && string_list_remove(&list, "4"));
    for (int i = 3; i < 9; i++)
        string_list_add_unique(&list, (char[]){ (char) ('0' + i), 0 });

    _cleanup_free_ char *joined = string_list_join(&list, ",");
    ck_assert_str_eq(joined, "0,2,3,4,5,6,7,8");
}

TEST(base64_goes_both_ways_and_refuses_other_text) {
    _cleanup_free_ char *encoded = base64_encode("[]_[0]!", 7), *decoded = NULL;

    ck_assert_str_eq(encoded, "W11fWzBdIQ==");
    ck_assert_int_eq(base64_decode("W11f\nWzBdIQ==\n", &decoded, NULL), 0);
    ck_assert_str_eq(decoded, "[]_[0]!");
    ck_assert_int_eq(base64_decode("W11f-WzB", &decoded, NULL), -EINVAL);
    ck_assert_int_eq(base64_decode("W1!f", &decoded, NULL), -EINVAL);
}

TEST(digests_are_sha256) {
    ck_assert_str_eq(digest_of_string("abc").text,
                     "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}
