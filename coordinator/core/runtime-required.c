/* The taint that keeps workloads off a node until its runtime-required resources are complete, and the
 * lasting cordon that may follow it. */
#include "coordinator/core/pass.h"

static bool taint_is_runtime_required(const Pass *pass, const Taint *taint) {
    const Taint *configured = &pass->facts->settings->runtime_taint;

    if (streq(taint->key, configured->key) && streq(taint->effect, configured->effect))
        return true;
    return streq(taint->key, API_GROUP_LEGACY) && streq(taint->value, "runtime-required");
}

static bool host_is_tainted(const Pass *pass, const Host *host) {
    LIST_FOREACH(taint, host->node->taints)
        if (taint_is_runtime_required(pass, taint))
            return true;
    return false;
}

static bool slot_is_reapplying(const Slot *slot) {
    LIST_FOREACH(entry, *slot->entries)
        if (entry->reapplying && slot->plan == PLAN_WORK)
            return true;
    return slot->awaits_boot;
}

/* The resource for whose sake the taint must go on. A Node keeps only the annotations under our prefixes, so
 * one with none is new. */
static const Rollout *taint_wanted_by(const Pass *pass, const Host *host) {
    LIST_FOREACH(rollout, pass->rollouts) {
        const ResourceSpec *spec = &rollout->resource->spec;
        const Slot *slot = rollout_slot(pass, rollout, host);

        if (slot->selected && spec->runtime_required && spec->auto_taint && !rollout->removing &&
            (host->node->metadata.annotations.n == 0 || slot_is_reapplying(slot)))
            return rollout;
    }
    return NULL;
}

bool host_needs_taint(const Pass *pass, const Host *host) {
    return !host_is_tainted(pass, host) && taint_wanted_by(pass, host);
}

static void patch_add_taint(const Pass *pass, const Host *host, NodePatch *patch) {
    const Taint *taint = &pass->facts->settings->runtime_taint;
    Kind kind = taint_wanted_by(pass, host)->resource->kind;

    patch->set_taints = true;
    codec_copy(&taint_list_codec, &patch->taints, &host->node->taints);
    codec_copy(&taint_codec, LIST_ADD(&patch->taints), taint);
    *LIST_ADD(&patch->annotations) = (StringPair){ key_new(kind, "autoTaint", taint->key), xstrdup("true") };
}

static void patch_lift_taint(const Pass *pass, const Host *host, NodePatch *patch) {
    const Resource *cordon_for = NULL;
    bool required = false;

    LIST_FOREACH(rollout, pass->rollouts) {
        const Slot *slot = rollout_slot(pass, rollout, host);

        if (!slot->selected || !rollout->resource->spec.runtime_required)
            continue;
        if (!slot->complete)
            return;
        required = true;
        if (rollout->resource->spec.cordon_after && !rollout->removing)
            cordon_for = rollout->resource;
    }
    if (!required)
        return;

    patch->set_taints = true;
    LIST_FOREACH(taint, host->node->taints)
        if (!taint_is_runtime_required(pass, taint))
            codec_copy(&taint_codec, LIST_ADD(&patch->taints), taint);

    patch->cordon = cordon_for;
    if (cordon_for)
        *LIST_ADD(&patch->annotations) =
            (StringPair){ key_new(cordon_for->kind, "runtimeRequiredCordon", NULL), xstrdup("true") };
}

/* Only someone else's uncordon ends the lasting cordon. */
static void patch_forget_cordon(const Host *host, NodePatch *patch) {
    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        if (key_lookup(&host->node->metadata.annotations, kind, "runtimeRequiredCordon", NULL))
            *LIST_ADD(&patch->annotations) = (StringPair){ key_new(kind, "runtimeRequiredCordon", NULL) };
}

bool host_write_spec(Pass *pass, const Host *host) {
    const Metadata *metadata = &host->node->metadata;
    NodePatch patch = {};

    if (host->needs_taint)
        patch_add_taint(pass, host, &patch);
    else if (host_is_tainted(pass, host))
        patch_lift_taint(pass, host, &patch);
    if (!host->node->unschedulable && !patch.cordon)
        patch_forget_cordon(host, &patch);
    if (!patch.set_taints && patch.annotations.n == 0) {
        node_patch_done(&patch);
        return false;
    }

    Write *write = pass_write(pass, WRITE_NODE_SPEC, metadata->name, metadata->resource_version);
    write->node = host->node;
    write->patch = patch;
    if (host->needs_taint)
        write_notice(write, NULL, "AutoTaint", "TaintFailed", true,
                     "The runtime-required taint could not be added to [%s], so nothing starts there.",
                     metadata->name)
            ->on_refusal = true;
    return true;
}
