#include "common/api/validate.h"
#include "tests/unit/test.h"

#define PACKAGE(fields) "'tool':{'image':'host:5000/tool','version':'1.2'," fields "}"

static const struct {
    const char *packages;
    const char *message; /* NULL if they are valid. */
} rules[] = {
    { PACKAGE("'configMap':{'a.conf':''},'configInterrupts':{'*.conf':{'type':'noop'}}") },
    { "'tool2':{'image':'r','version':'1'}", "spec.packages.tool2: rename" },
    { "'tool':{'image':'r','version':'01'}", "spec.packages.tool.version" },
    { "'tool':{'image':'r:1','version':'1'}", "spec.packages.tool.image: has a tag" },
    { "'tool':{'image':'r@','version':'1'}", "spec.packages.tool.image: has a digest" },
    { PACKAGE("'containerSHA':'sha256:ab'"), "spec.packages.tool.containerSHA" },
    { PACKAGE("'configMap':{'..':''}"), "spec.packages.tool.configMap...: is not a usable file name" },
    { PACKAGE("'configMap':{'a':''},'configInterrupts':{'?':{'type':'noop'}}"),
      "configInterrupts.?: matches no key" },
    { PACKAGE("'resources':{'cpuLimit':'1'}"), "spec.packages.tool.resources: set all" },
    { PACKAGE("'resources':{'cpuRequest':'2','cpuLimit':'1','memoryRequest':'1','memoryLimit':'1'}"),
      "resources.cpuLimit" },
    { PACKAGE("'uninstall':{'apply':true}"), "spec.packages.tool.uninstall.apply" },
    { PACKAGE("'dependsOn':{'other':'1'}"), "dependsOn.other: is not a package" },
    { PACKAGE("'dependsOn':{'tool':'1.2.0'}"), "dependsOn.tool: must be \"1.2\"" },
    { "'lead':{'image':'r','version':'1','dependsOn':{'tool':'1.2'}}," PACKAGE("'dependsOn':{'tool':'1.2'}"),
      "spec.packages.tool.dependsOn: forms the cycle tool -> tool;" },
};

TEST_EACH(a_broken_rule_is_named_with_its_field, rules) {
    _cleanup_(revision_done) Revision revision = {};
    Error err = {};

    assert_ok(
        codec_decode(&revision_codec, test_json("{'packages':{%s}}", rules[_i].packages), &revision, &err));

    ck_assert_int_eq(revision_validate(&revision, &err) < 0, !!rules[_i].message);
    assert_contains(err.message, strempty(rules[_i].message));
}
