/* Whole pulls from a registry on loopback: pins and signatures. */
#include "agent/image/pull.h"
#include "agent/image/store.h"
#include "common/api/reference.h"
#include "tests/unit/image/scratch-registry.h"
#include "tests/unit/image/scratch.h"
#include "tests/unit/test.h"

#define STORE test_path("store")
#define KEY(number) .keys = { (char *[]){ (char *) key_pem(number) }, 1 }

/* Pulls the tag "1". `expected` is the digest, or with a fault a part of the message. */
static void assert_pull(const char *host, PullRequest request, PullFault fault, const char *expected) {
    _cleanup_free_ char *reference = xasprintf("%s/a:1", host);

    request.reference = reference;
    request.store = STORE;
    request.host_root = scratch_root();

    _cleanup_(pull_result_done) PullResult result = image_pull(&request);
    ck_assert_msg(result.fault == fault, "the fault is %s: %s", pull_fault_to_string(result.fault),
                  strempty(result.message));
    assert_contains(result.message ?: result.digest, expected);
}

static void answer_put(const char *host, const char *digest, const char *prefix, const char *suffix,
                       const char *text) {
    _cleanup_free_ char *path = xasprintf("%s%s%s", prefix, image_digest_hex(digest), suffix);

    registry_put(host, path, text);
}

TEST(a_pin_wins_over_a_tag_that_has_moved) {
    const char *host = registry_start(), *pin = registry_put_image(host, "1", "1.0.0", "old");

    (void) registry_put_image(host, "1", "1.0.0", "new");
    assert_pull(host, (PullRequest){ .digest = pin, .pinned_version = "1.0.0" }, PULL_FAULT_NONE, pin);
    ck_assert_ptr_null(strstr(registry_requests(host), "manifests/1\n"));
}

TEST(a_dropped_pin_is_told_from_a_missing_image) {
    const char *host = registry_start(), *pin = registry_put_image(host, NULL, "1.0.0", "old");

    answer_put(host, pin, "manifests/sha256:", "", NULL);
    assert_pull(host, (PullRequest){ .digest = pin }, PULL_FAULT_REFUSED, "not found");

    const char *moved = registry_put_image(host, "1", "1.0.0", "new");
    assert_pull(host, (PullRequest){ .digest = pin }, PULL_FAULT_BAD_PIN, moved);
    assert_pull(host, (PullRequest){ .digest = pin, KEY(0) }, PULL_FAULT_BAD_PIN,
                "no longer has that digest");
    assert_pull(host, (PullRequest){ .digest = "sha256:../x" }, PULL_FAULT_BAD_PIN, "not a SHA-256 digest");
}

TEST(a_pin_cannot_pass_off_another_version) {
    const char *host = registry_start(), *pin = registry_put_image(host, NULL, "0.9.0", "old");
    const PullRequest request = { .digest = pin, .pinned_version = "1.0.0" };

    (void) registry_put_image(host, "1", "1.0.0", "new");
    assert_pull(host, request, PULL_FAULT_BAD_PIN, "declares version 0.9.0");

    /* Many packages declare another version than their tag. */
    (void) registry_put_image(host, "1", "0.9.0", "new");
    assert_pull(host, request, PULL_FAULT_NONE, pin);
}

TEST(checking_a_pin_unpacks_no_unsigned_image) {
    const char *host = registry_start(), *pin = registry_put_image(host, NULL, "0.9.0", "old");
    const char *tagged = registry_put_image(host, "1", "0.9.0", "new");

    registry_sign(host, 0, pin);
    assert_pull(host, (PullRequest){ .digest = pin, .pinned_version = "1.0.0", KEY(0) }, PULL_FAULT_UNSIGNED,
                "is not signed");
    ck_assert(!store_has_tree(STORE, tagged));
}

TEST(no_blob_is_fetched_until_the_image_is_signed) {
    const char *host = registry_start(), *digest = registry_put_image(host, "1", "1.0.0", "");

    assert_pull(host, (PullRequest){ KEY(0) }, PULL_FAULT_UNSIGNED, "is not signed");
    ck_assert_ptr_null(strstr(registry_requests(host), "/blobs/"));

    registry_sign(host, 0, digest);
    assert_pull(host, (PullRequest){ KEY(0) }, PULL_FAULT_NONE, digest);
}

TEST(an_image_that_needs_no_signature_costs_no_search) {
    const char *host = registry_start(), *digest = registry_put_image(host, "1", "1.0.0", "");

    assert_pull(host, (PullRequest){}, PULL_FAULT_NONE, digest);
    ck_assert_ptr_null(strstr(registry_requests(host), "sha256-"));
}

TEST(the_signature_is_that_of_the_pin_and_not_of_the_tag) {
    const char *host = registry_start(), *pin = registry_put_image(host, NULL, "1.0.0", "old");

    registry_sign(host, 0, registry_put_image(host, "1", "1.0.0", "new"));
    assert_pull(host, (PullRequest){ .digest = pin, KEY(0) }, PULL_FAULT_UNSIGNED, "is not signed");
}

TEST(the_signature_is_that_of_the_index) {
    const char *host = registry_start(), *image = registry_put_image(host, NULL, "1.0.0", "");
    const char *index = registry_put_manifest(host, "1", test_json("{'manifests':[{'digest':'%s'}]}", image));

    registry_sign(host, 0, image);
    assert_pull(host, (PullRequest){ KEY(0) }, PULL_FAULT_UNSIGNED, "is not signed");
    registry_sign(host, 0, index);
    assert_pull(host, (PullRequest){ KEY(0) }, PULL_FAULT_NONE, index);
}

/* What the referrers API answers, if the bundle is not there. */
static const char *const referrers[] = { NULL, "404", "400", "500", "{\"manifests\":[]}", "<html>" };

TEST_EACH(a_bundle_is_found_with_or_without_the_referrers_api, referrers) {
    const char *host = registry_start(), *digest = registry_put_image(host, "1", "1.0.0", "");

    answer_put(host, digest, "referrers/sha256:", "", referrers[_i]);
    registry_sign(host, 1, digest);
    registry_sign_bundle(host, 0, digest, referrers[_i] ? "manifests/sha256-" : "referrers/sha256:");
    assert_pull(host, (PullRequest){ KEY(0) }, PULL_FAULT_NONE, digest);
}

TEST(a_signature_that_cannot_be_asked_for_is_a_transient_fault) {
    const char *host = registry_start(), *digest = registry_put_image(host, "1", "1.0.0", "");

    answer_put(host, digest, "manifests/sha256-", ".sig", "503");
    assert_pull(host, (PullRequest){ KEY(0) }, PULL_FAULT_TRANSIENT, "HTTP 503");
    answer_put(host, digest, "manifests/sha256-", ".sig", "403");
    assert_pull(host, (PullRequest){ KEY(0) }, PULL_FAULT_UNSIGNED, "HTTP 403");
}

TEST(only_so_many_signatures_are_read) {
    const char *host = registry_start(), *digest = registry_put_image(host, "1", "1.0.0", "");
    json_t *layer = registry_put_blob(host, "application/vnd.dev.cosign.simplesigning.v1+json", "{}", 2);
    json_t *manifest = test_json("{'layers':[]}");
    size_t n = 0;

    json_object_set(layer, "annotations", test_json("{'dev.cosignproject.cosign/signature':'eA=='}"));
    for (int i = 0; i < 2 * SIGNATURES_MAX; i++)
        json_array_append(json_at(manifest, "layers"), layer);

    _cleanup_free_ char *text = json_canonical(manifest);
    answer_put(host, digest, "manifests/sha256-", ".sig", text);
    assert_pull(host, (PullRequest){ KEY(0) }, PULL_FAULT_UNSIGNED, "more signatures than the limit of 64");

    for (const char *at = registry_requests(host); (at = strstr(at, "/blobs/")); at++)
        n++;
    ck_assert_uint_eq(n, SIGNATURES_MAX);
}

TEST(a_mirror_with_an_older_signature_does_not_hide_the_registrys) {
    const char *host = registry_start(), *mirror = registry_start();
    const char *digest = registry_put_image(mirror, "1", "1.0.0", "");
    _cleanup_free_ char *config =
        xasprintf("[[registry]]\nlocation = '%s'\n[[registry.mirror]]\nlocation = '%s'", host, mirror);

    scratch_write("/etc/containers/registries.conf", config);
    registry_sign(mirror, 1, digest);
    assert_pull(host, (PullRequest){ KEY(1) }, PULL_FAULT_NONE, digest);

    registry_sign(host, 0, digest);
    ck_assert_str_eq(registry_requests(host), "");
    assert_pull(host, (PullRequest){ KEY(0) }, PULL_FAULT_NONE, digest);
}

TEST(a_stored_image_is_held_to_the_present_keys_with_no_request) {
    const char *host = registry_start(), *digest = registry_put_image(host, "1", "1.0.0", "");
    Error err;

    assert_pull(host, (PullRequest){}, PULL_FAULT_NONE, digest);
    assert_pull(host, (PullRequest){ .digest = digest, KEY(0) }, PULL_FAULT_UNSIGNED, "is not signed");
    registry_sign(host, 0, digest);
    assert_pull(host, (PullRequest){ .digest = digest, KEY(0) }, PULL_FAULT_NONE, digest);

    answer_put(host, digest, "manifests/sha256-", ".sig", NULL);
    assert_pull(host, (PullRequest){ .digest = digest, KEY(1) }, PULL_FAULT_UNSIGNED, "another key");
    registry_sign(host, 1, digest);
    assert_pull(host, (PullRequest){ .digest = digest, KEY(1) }, PULL_FAULT_NONE, digest);

    const char *before = registry_requests(host);
    assert_pull(host, (PullRequest){ .digest = digest, KEY(0) }, PULL_FAULT_NONE, digest);
    assert_pull(host, (PullRequest){ .digest = digest, KEY(1) }, PULL_FAULT_NONE, digest);
    ck_assert_str_eq(registry_requests(host), before);

    assert_ok(store_prune(STORE, &(StringList){}, USEC_INFINITY, &err));
    ck_assert_uint_eq(store_load_signatures(STORE, digest).n, 0);
}

TEST(the_policy_and_the_installation_cannot_loosen_each_other) {
    const char *host = registry_start(), *digest = registry_put_image(host, "1", "1.0.0", "");

    registry_sign(host, 0, digest);
    scratch_write_json("/etc/containers/policy.json", "{'default':[{'type':'insecureAcceptAnything'}]}");
    assert_pull(host, (PullRequest){ KEY(1) }, PULL_FAULT_UNSIGNED, "the installation requires a signature");

    scratch_write_json("/etc/containers/policy.json",
                       "{'default':[{'type':'insecureAcceptAnything'},{'type':'sigstoreSigned',"
                       "'keyPath':'/key.pub','signedIdentity':{'type':'matchRepository'}}]}");
    assert_pull(host, (PullRequest){ KEY(0) }, PULL_FAULT_NO_VERDICT, "/key.pub");
    scratch_write("/key.pub", key_pem(1));
    assert_pull(host, (PullRequest){ KEY(0) }, PULL_FAULT_UNSIGNED, "policy.json requires a signature");

    registry_sign_bundle(host, 1, digest, "referrers/sha256:");
    assert_pull(host, (PullRequest){ KEY(0) }, PULL_FAULT_NONE, digest);
    assert_pull(host, (PullRequest){ .keys = { (char *[]){ (char[]){ "x" } }, 1 } }, PULL_FAULT_NO_VERDICT,
                "not a public key");
}

static const char *const tag_answers[] = { "429", "403", NULL };

TEST_EACH(a_stored_image_stands_in_for_a_tag_that_cannot_be_resolved_and_the_result_says_why, tag_answers) {
    const char *host = registry_start(), *stored = registry_put_image(host, "1", "1.0.0", "stored");

    assert_pull(host, (PullRequest){}, PULL_FAULT_NONE, stored);
    registry_put(host, "manifests/1", tag_answers[_i]);
    assert_pull(host, (PullRequest){ .fallback_digest = stored }, PULL_FAULT_NONE, tag_answers[_i] ?: "404");
}
