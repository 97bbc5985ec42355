/* The rows of `report`, their summary, and their CSV. */
#include "coordinator/cli/model/holdings.h"
#include "coordinator/cli/print/csv.h"
#include "coordinator/cli/print/holdings.h"
#include "tests/unit/cli/reports.h"

#define RECORDED "'digest':'sha256:0123456789abcdef','revision':'r-a','appliedAt':'2027-01-15T08:00:00.5Z'"

static void start(unsigned nodes) {
    world_start(nodes);
    world.cluster.keeps_history = true;
    world_add_resource(KIND_NODEWRIGHT, "r", VERIFIED ",'interruptionBudget':{'percent':100}");
    world_finish();
}

static json_t *rows_now(void) {
    PastRevision past[] = { { (char *) "r-a", 3 }, { (char *) "r-a", 1, .former = true } };
    _cleanup_(reconcile_done) Reconcile result = world_observe();
    json_t *rows = test_json("[]");

    holdings_add(rows, result.rollouts.items, &(History){ past, ELEMENTSOF(past) });
    return rows;
}

TEST(what_an_older_record_does_not_know_is_unknown) {
    start(4);
    node_edit_entry("n000", "{" RECORDED "}");
    node_edit_entry("n001", "{'inputs':null,'reboots':2}");
    node_edit_entry("n002", "{'inputsAssumed':true}");
    node_edit_entry("n003", "{" RECORDED ",'revision':'r-pruned','reboots':2}");

    json_t *rows = rows_now();
    assert_column(rows, "state", "installed,installed,installed,installed");
    assert_column(rows, "digest", "sha256:0123456789abcdef,?,?,sha256:0123456789abcdef");
    assert_column(rows, "appliedAt", "2027-01-15T08:00:00Z,?,?,2027-01-15T08:00:00Z");
    assert_column(rows, "reboots", "0,?,?,2");
    assert_column(rows, "revision", "3,?,?,?");
    assert_column(rows, "revisionName", "r-a,?,?,r-pruned");
    assert_column(rows, "inputs", "current,?,?,current");

    tool_edit("'env':[{'name':'A','value':'1'}]");
    assert_column(rows_now(), "inputs", "outdated,?,outdated,outdated");
    assert_column(rows_now(), "changed", "env,,env,env");
}

TEST(only_a_check_that_has_passed_is_clean) {
    start(5);
    node_put_check("n000", "Passed", 1);
    node_put_check("n001", "Failed", 1);
    node_put_check("n002", "Error", 1);
    node_put_check("n003", "NotCheckable", 1);
    assert_column(rows_now(), "check", "clean,drifted,error,not checkable,not checked");
}

TEST(every_selected_node_has_a_row) {
    start(3);
    tool_edit("'version':'2.0.0'");
    world_settle();
    node_succeed("n000");
    node_fail("n001");
    node_edit_report("n001", "{'failures':[{'reason':'StepFailed','message':'no','package':'tool'}]}");
    world_add_node("n003");
    world_settle();
    world_add_node("n004");

    json_t *rows = rows_now();
    assert_column(rows, "state", "installed,failed,pending,absent,no report");
    assert_column(rows, "version", "2.0.0,2.0.0,1.0.0,,?");
}

TEST(a_package_that_has_left_the_spec_is_still_on_its_hosts) {
    start(1);
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':null}}}");
    assert_column(rows_now(), "state", "not in spec");
}

TEST(the_summary_names_the_odd_ones_out) {
    start(14);
    for (unsigned i = 1; i < 14; i++) {
        node_edit_entry(node_name(i), "{" RECORDED ",'reboots':1}");
        node_put_check(node_name(i), i == 5 || i == 7 ? "Failed" : "Passed", i);
    }
    node_edit_entry("n009", "{'appliedAt':'2027-01-16T08:00:00Z','reboots':3}");

    _cleanup_json_ json_t *summary = holdings_sum_up(rows_now());
    assert_column(summary, "count", "11,2,1");
    assert_column(summary, "nodes", "all others,n005, n007,n000");
    assert_column(summary, "check", "clean,drifted,not checked");
    assert_column(summary, "digest", "0123456789ab,0123456789ab,?");
    assert_column(summary, "reboots", "1-3,1,?");
    assert_column(summary, "appliedAt", "2027-01-16T08:00:00Z,2027-01-15T08:00:00Z,?");
}

static const char *const cells[][2] = {
    { "plain text", "plain text" },
    { "a,\"b\"", "\"a,\"\"b\"\"\"" },
    { "=1+1", "'=1+1" },
    { "+1", "'+1" },
    { "-1", "'-1" },
    { "@SUM(A1,A2)", "\"'@SUM(A1,A2)\"" },
    { "  =1", "'  =1" },
    { "\uff1d1", "'\uff1d1" },
    { "a;=1", "\"a;=1\"" },
    { "\t=1\r\n\033[2J", "\\x09=1\\x0d\\x0a\\x1b[2J" },
};

TEST_EACH(a_cell_of_csv_stays_text, cells) {
    json_t *rows = test_json("[{'count':7,'unknown':null}]");

    json_put(json_array_get(rows, 0), "text", json_text(cells[_i][0]));

    _cleanup_free_ char *csv =
        csv_format(rows, COLUMNS({ "A", "text" }, { "B", "count" }, { "C", "unknown" }, { "D", "absent" }));
    _cleanup_free_ char *expected = xasprintf("text,count,unknown,absent\r\n%s,7,unknown,\r\n", cells[_i][1]);
    ck_assert_str_eq(csv, expected);
}
