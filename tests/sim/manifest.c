/* Draws what users want, and stores it as they would. It goes through the real decoders and their checks. */
#include "tests/sim/world.h"

const char *const resource_names[RESOURCES_MAX] = { "r0", "r1" };
const char *const package_names[PACKAGES_MAX] = { "p0a", "p1b", "p2c" };

Budget budget_draw(bool wide) {
    if (one_in(4))
        return (Budget){ .count = BUDGET_UNSET, .percent = 25 * (1 + (int) draw(4)) };
    return (Budget){ .count = wide ? 2 + (int) draw(2) : 1, .percent = BUDGET_UNSET };
}

static InterruptType interrupt_draw(void) {
    static const InterruptType types[] = {
        INTERRUPT_NONE,
        INTERRUPT_NONE,
        INTERRUPT_NONE,
        INTERRUPT_REBOOT,
        INTERRUPT_REBOOT,
        INTERRUPT_REBOOT,
        INTERRUPT_REBOOT,
        INTERRUPT_SERVICE,
        INTERRUPT_SERVICE,
        INTERRUPT_NOOP,
        INTERRUPT_RESTART_ALL_SERVICES,
    };

    return types[draw(ELEMENTSOF(types))];
}

void intent_draw(ResourceIntent *intent) {
    FOR_PACKAGES(p) {
        PackageIntent *package = &intent->packages[p];

        *package = (PackageIntent){ .version = 2, .values = { 1, 1 } };
        package->present = p == 0 || one_in(3);
        package->interrupt = interrupt_draw();
        package->key_interrupt = interrupt_draw();
        package->depends = p > 0 && one_in(3);
        package->graceful = one_in(2);
        package->removable = one_in(2);
        package->names_secret = one_in(faults_include("Secret") ? 2 : 6);
        checks_draw(package);
    }
    intent->budget = budget_draw(faults_include("budget") || one_in(2));
    if (one_in(4))
        intent->budget = (Budget){ BUDGET_UNSET, BUDGET_UNSET };
    intent->uses_policy = faults_include("policy") || one_in(2);
    intent->serial = one_in(4);
    intent->all_first = one_in(3);
    intent->drain_times_out = !world.workloads.crossed && one_in(2);
    intent->prefers_idle = world.workloads.present && one_in(3);
    intent->runtime_required = world.has_runtime_taint && !one_in(5);
    intent->auto_taint = world.has_runtime_taint && (!world.nodes_join_tainted || one_in(2));
}

void policy_draw(PolicyIntent *policy) {
    for (unsigned i = 0; i < POLICY_COMPARTMENTS_MAX; i++) {
        policy->budgets[i] = budget_draw(faults_include("budget") || one_in(2));
        policy->types[i] = draw(STRATEGY_NONE + 1);
    }
    codec_init(&strategy_codec, &policy->strategy);
    policy->strategy.initial_batch = 1 + draw(2);
    policy->strategy.failure_threshold = one_in(4) ? 2 * draw(2) : 1;
    policy->strategy.safety_limit = one_in(4) ? 50 : 100;
    policy->zoned = one_in(2);
    policy->resets = !one_in(4);

    policy->zoned |= faults_include("ordered");
    if (policy->zoned && (faults_include("ordered") || one_in(3)))
        policy->order = order_draw();
}

/* Each debt has a service of its own, so that one in the wrong list shows. */
static json_t *interrupt_spell(InterruptType type, const char *package, const char *cause) {
    json_t *json = json_pack("{ss}", "type", interrupt_type_to_string(type));

    if (type == INTERRUPT_SERVICE)
        json_put(json, "services", json_pack("[s++]", package, "-", cause));
    return json;
}

static json_t *env_spell(const PackageIntent *package) {
    json_t *env = json_array();

    if (package->env > 0)
        json_array_append_new(env,
                              json_pack("{ss so}", "name", "X", "value", json_sprintf("%u", package->env)));
    if (package->names_secret)
        json_array_append_new(env, json_pack("{ss s{s{ss ss}}}", "name", "Y", "valueFrom", "secretKeyRef",
                                             "name", SECRET, "key", SECRET));
    return env;
}

static json_t *package_spell(const ResourceIntent *intent, unsigned p) {
    const PackageIntent *package = &intent->packages[p];
    json_t *json =
        json_pack("{ss so}", "image", "registry/image", "version", json_sprintf("%u.0.0", package->version));

    json_put(json, "configMap." RULED_KEY, json_sprintf("%u", package->values[0]));
    if (package->values[1] > 0)
        json_put(json, "configMap.b", json_sprintf("%u", package->values[1]));
    if (package->interrupt != INTERRUPT_NONE)
        json_put(json, "interrupt", interrupt_spell(package->interrupt, package_names[p], "own"));
    if (package->key_interrupt != INTERRUPT_NONE)
        json_put(json, "configInterrupts." RULED_KEY,
                 interrupt_spell(package->key_interrupt, package_names[p], "key"));
    json_put(json, "env", env_spell(package));
    if (package->graceful)
        json_put(json, "gracefulShutdown", json_string("2s"));
    if (package->depends)
        json_put(json, "dependsOn.p0a", json_sprintf("%u.0.0", intent->packages[0].version));
    if (package->removable)
        json_put(json, "uninstall", json_pack("{sb sb}", "enabled", true, "apply", package->unwanted));
    checks_spell(package, json);
    return json;
}

static json_t *spec_spell(unsigned resource) {
    const ResourceIntent *intent = &world.intents[resource];
    json_t *json =
        json_pack("{s{s{ss}} sb ss s{}}", "nodeSelectors", "matchLabels", resource_names[resource], "yes",
                  "serial", intent->serial, "sequencing", intent->all_first ? "all" : "node", "packages");

    FOR_PACKAGES(p)
    if (intent->packages[p].present)
        json_object_set_new(json_object_get(json, "packages"), package_names[p], package_spell(intent, p));
    json_put(json, "runtimeRequired", json_boolean(intent->runtime_required));
    json_put(json, "autoTaintNewNodes", json_boolean(intent->auto_taint));
    if (intent->drain_times_out)
        json_put(json, "drainConfig.timeout", json_string("30s"));
    if (intent->prefers_idle)
        json_put(json, "preferIdleFor", json_string("5m"));
    if (world.workloads.present)
        json_put(json, "podNonInterruptLabels.matchLabels." PROTECTED_LABEL, json_string("yes"));
    if (intent->uses_policy)
        json_put(json, "deploymentPolicy", json_string(POLICY));
    else
        json_put(json, "interruptionBudget", codec_encode(&budget_codec, &intent->budget));
    return json;
}

static void manifest_done(void *userdata) {
    resource_done(userdata);
}

void resource_apply(unsigned resource, Kind kind) {
    const Object *stored = store_get((Collection) kind, resource_names[resource]);
    Object *draft = stored ? store_edit(stored) : store_draft((Collection) kind, resource_names[resource]);
    Resource *manifest = keep(sizeof(Resource), manifest_done);
    _cleanup_json_ json_t *json = json_pack("{s{ss ss} so}", "metadata", "name", draft->name, "uid",
                                            draft->resource.metadata.uid, "spec", spec_spell(resource));

    if (resource_decode(json, kind, manifest, NULL) < 0 || manifest->fault != SPEC_VALID)
        violation("the simulation's manifests are valid", "%s", strempty(manifest->fault_message));
    *LIST_ADD(&world.manifests) = manifest;

    draft->resource.kind = kind;
    draft->resource.spec = manifest->spec;
    draft->resource.revision = manifest->revision;
    draft->resource.revision_name = manifest->revision_name;
    draft->resource.metadata.generation++;
    if (resource_is_urgent(draft->name))
        string_map_set(&draft->resource.metadata.annotations, API_GROUP "/urgent", "true");
    store_commit(draft, "user");
}

static void compartment_fill(CompartmentSpec *compartment, unsigned i) {
    const PolicyIntent *intent = &world.policy;

    compartment->budget = intent->budgets[i];
    if (intent->types[i] != STRATEGY_NONE)
        *(compartment->strategies[intent->types[i]] = NEW(Strategy)) = intent->strategy;
}

void policy_apply(void) {
    Object *draft = store_draft(COLLECTION_POLICIES, POLICY);

    draft->policy.reset_on_completion = world.policy.resets;
    compartment_fill(&draft->policy.fallback, 0);
    if (world.policy.zoned) {
        CompartmentSpec *zone = LIST_ADD(&draft->policy.compartments);

        zone->name = xstrdup(ZONE);
        string_map_set(&zone->selector.labels, ZONE, "yes");
        compartment_fill(zone, 1);
        order_fill(&draft->policy, &world.policy.order);
    }
    store_commit(draft, "user");
}

const Object *resource_in_force(unsigned resource) {
    return store_get(COLLECTION_NODEWRIGHTS, resource_names[resource])
               ?: store_get(COLLECTION_SKYHOOKS, resource_names[resource]);
}

const Resource *manifest_of(const char *revision) {
    LIST_FOREACH(manifest, world.manifests)
        if (streq((*manifest)->revision_name, revision))
            return *manifest;
    abort();
}
