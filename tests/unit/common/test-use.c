/* What is read from pods about their jobs. */
#include "common/api/use.h"
#include "tests/unit/test.h"

#define OWNED "'ownerReferences':[{'controller':true,'uid':'owner'}]"
#define LIMITS(limits) "{'resources':{'limits':{" limits "}}}"
#define ONE_GPU "'containers':[" LIMITS("'nvidia.com/gpu':'1'") "]"
#define SLURM \
    "'ownerReferences':[{'controller':true,'uid':'o','kind':'NodeSet','apiVersion':'slinky.slurm.net/v1'}]"

static const struct {
    const char *metadata;
    const char *spec;
    const char *text;
    Occupancy occupancy;
} pods[] = {
    { OWNED, "'containers':[" LIMITS("'cpu':'4'") "]", "no job", OCCUPANCY_FREE },
    { "'ownerReferences':[{'controller':true,'uid':'o','kind':'DaemonSet'}]", ONE_GPU, "no job",
      OCCUPANCY_FREE },
    { OWNED, "'containers':[" LIMITS("'nvidia.com/gpu':'2'") "," LIMITS("'amd.com/gpu':'1'") "]",
      "ns/p (3 GPUs)", OCCUPANCY_EVICTABLE },
    { OWNED, ONE_GPU ",'initContainers':[" LIMITS("'nvidia.com/gpu':'4'") "]", "ns/p (4 GPUs)",
      OCCUPANCY_EVICTABLE },
    { OWNED, "'containers':[" LIMITS("'nvidia.com/mig-1g.10gb':'1'") "]", "ns/p (1 GPU)",
      OCCUPANCY_EVICTABLE },
    { OWNED, "'resourceClaims':[{'name':'gpu'}]", "ns/p (1 GPU)", OCCUPANCY_EVICTABLE },
    { OWNED, "'containers':[" LIMITS("'nvidia.com/gpu':'-1'") "]", "no job", OCCUPANCY_FREE },
    { OWNED, "'schedulingGroup':{'podGroupName':'g'}", "ns/g", OCCUPANCY_EVICTABLE },
    { OWNED ",'annotations':{'scheduling.k8s.io/group-name':'a\\u001b[2J'}", "", "ns/a\\x1b[2J",
      OCCUPANCY_EVICTABLE },
    { OWNED ",'labels':{'keep':'yes'}", ONE_GPU ",'activeDeadlineSeconds':3600",
      "ns/p (1 GPU, protected, ends by 2027-01-01T01:00:00Z)", OCCUPANCY_IN_USE },
    { OWNED, ONE_GPU ",'activeDeadlineSeconds':9223372036854775807", "ns/p (1 GPU)", OCCUPANCY_EVICTABLE },
    { SLURM, ONE_GPU, "no job", OCCUPANCY_FREE },
    { SLURM ",'labels':{'nodeset.slinky.slurm.net/pod-protect':'true'}", ONE_GPU,
      "ns/p (1 GPU, its eviction is refused)", OCCUPANCY_IN_USE },
    { "'labels':{}", "", "ns/p (no controller)", OCCUPANCY_STUCK },
};

static UseQuery query_new(void) {
    UseQuery query;
    Error err;

    assert_ok(codec_decode(&use_query_codec,
                           test_json("{'resource':'r','drainConfig':{'force':false},"
                                     "'protectedPods':[{'matchLabels':{'keep':'yes'}}]}"),
                           &query, &err));
    return query;
}

TEST_EACH(a_pod_is_a_job_by_its_gpus_its_gang_or_what_it_does_to_a_drain, pods) {
    _cleanup_(use_query_done) UseQuery query = query_new();
    _cleanup_(pod_done) Pod pod = {};

    pod_from_json(test_json("{'metadata':{'namespace':'ns','name':'p',%s},'spec':{%s},"
                            "'status':{'startTime':'2027-01-01T00:00:00Z'}}",
                            pods[_i].metadata, pods[_i].spec),
                  &pod);

    _cleanup_(node_use_done) NodeUse use = node_use_find(&query, &(PodArray){ &pod, 1 }, &(StringList){});
    _cleanup_free_ char *text = node_use_describe(&use);
    ck_assert_str_eq(text, pods[_i].text);
    ck_assert_int_eq(node_use_occupancy(&use), pods[_i].occupancy);
}

TEST(a_report_names_the_jobs_that_matter_most_and_counts_the_gpus_of_all) {
    _cleanup_(use_query_done) UseQuery query = query_new();
    _cleanup_(pod_array_done) PodArray many = {};

    for (unsigned i = 0; i < 100; i++)
        pod_from_json(test_json("{'metadata':{'namespace':'ns','name':'p%02u','labels':{'keep':'%s'}," OWNED
                                "},"
                                "'spec':{" ONE_GPU "}}",
                                i, i == 99 ? "yes" : "no"),
                      LIST_ADD(&many));

    _cleanup_(node_use_done) NodeUse use = node_use_find(&query, &many, &(StringList){});
    _cleanup_free_ char *text = node_use_describe(&use);
    ck_assert_uint_eq(use.gpus, 100);
    ck_assert_str_eq(text, "ns/p99 (1 GPU, protected), ns/p00 (1 GPU), ns/p01 (1 GPU) and 13 or more");
}
