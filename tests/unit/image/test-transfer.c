#include "agent/image/transfer.h"
#include "tests/unit/test.h"

/* libcurl refuses each of these before it connects anywhere. */
static const char *const malformed_proxies[] = {
    "bogus://me:hunter2@127.0.0.1:1",
    "http://me:hunter2@127.0.0.1:port",
};

TEST_EACH(a_malformed_proxy_is_named_by_its_variable_and_not_quoted, malformed_proxies) {
    _cleanup_(transfer_reply_done) TransferReply reply = {};
    const Source source = { .host = (char *) "registry.invalid" };
    const TransferRequest request = { .url = "https://registry.invalid/v2/" };
    CURL *curl;
    Error err;

    ck_assert_int_eq(setenv("HTTPS_PROXY", malformed_proxies[_i], 1), 0);
    ck_assert_int_eq(setenv("NO_PROXY", "other.invalid", 1), 0);
    assert_ok(transfer_open(&source, &curl, &err));
    int r = transfer_run(curl, &source, &request, &reply, &err);
    curl_easy_cleanup(curl);

    ck_assert_int_lt(r, 0);
    ck_assert_msg(!strstr(err.message, "hunter2"), "%s", err.message);
    assert_contains(err.message, "cannot use the proxy in HTTPS_PROXY");
}
