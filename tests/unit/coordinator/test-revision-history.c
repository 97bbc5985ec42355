#include "tests/unit/coordinator/world.h"

static const char *revise(unsigned content) {
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'configMap':{'a':'%u'}}}}}", content);
    world_finish();
    return text_at(SHELF_REVISIONS, text_at(SHELF_NODEWRIGHTS, "r", "status.rollout.revision"), "revision");
}

static void start(void) {
    world_start(1);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
}

TEST(revision_that_the_spec_goes_back_to_becomes_the_newest) {
    start();
    ck_assert_str_eq(revise(1), "1");
    ck_assert_str_eq(revise(2), "2");
    ck_assert_str_eq(revise(1), "3");
    ck_assert_str_eq(revise(2), "4");
    ck_assert_uint_eq(json_object_size(world.shelves[SHELF_REVISIONS]), 2);
}

TEST(the_ten_revisions_that_were_current_last_are_kept) {
    start();
    revise(0);
    const char *first = text_at(SHELF_NODEWRIGHTS, "r", "status.rollout.revision");

    for (unsigned i = 1; i < 15; i++)
        revise(i == 8 ? 0 : i);
    ck_assert_uint_eq(json_object_size(world.shelves[SHELF_REVISIONS]), 10);
    ck_assert_str_eq(text_at(SHELF_REVISIONS, first, "revision"), "9");
}
