#include "coordinator/cli/proposal.h"

#define POLICY_KIND "DeploymentPolicy"
#define NAME_LENGTH_MAX 253

void proposals_done(ProposalList *proposals) {
    LIST_FOREACH(proposal, *proposals)
        json_decref(proposal->object);
    free(proposals->items);
}

const KubeResource *proposal_collection(const Proposal *proposal) {
    return proposal->is_policy ? &policy_collections[proposal->kind] : &resource_collections[proposal->kind];
}

const char *proposal_kind_name(const Proposal *proposal) {
    return proposal->is_policy ? POLICY_KIND : kind_to_string(proposal->kind);
}

/* Returns whether the document is ours. One that only nearly is must not pass for another group's. */
static int proposal_identify(Proposal *proposal, const char *api, const char *kind, Error *err) {
    int named = kind_from_string(kind), group = -1;

    for (Kind each = 0; each < _KIND_MAX; each++)
        if (startswith(api, kind_group(each)))
            group = (int) each;
    if (group < 0 && named < 0 && !streq(kind, POLICY_KIND))
        return false;

    proposal->is_policy = streq(kind, POLICY_KIND);
    proposal->kind = (Kind) (named >= 0 ? named : MAX(group, KIND_NODEWRIGHT));
    if (named < 0 && !proposal->is_policy)
        return error_set(err, -EBADMSG, "kind: expected %s or " POLICY_KIND ", found \"%s\"",
                         kind_to_string(proposal->kind), kind);
    if (!streq(api, proposal_collection(proposal)->api_version))
        return error_set(err, -EBADMSG, "apiVersion: expected %s for a %s, found \"%s\"",
                         proposal_collection(proposal)->api_version, kind, api);
    return true;
}

static int proposal_add(ProposalList *proposals, Proposal proposal, const json_t *document, Error *err) {
    _cleanup_(metadata_done) Metadata metadata = {};
    Error inner;

    if (isempty(json_string_at(document, "metadata.name")))
        return error_set(err, -EBADMSG, "metadata.name: expected a name");
    if (codec_decode(&metadata_codec, json_object_get(document, "metadata"), &metadata, &inner) < 0)
        return error_set(err, -EBADMSG, "metadata.%s", inner.message);

    size_t length = strspn(metadata.name, "abcdefghijklmnopqrstuvwxyz0123456789-.");
    if (metadata.name[length] || length > NAME_LENGTH_MAX || strchr("-.", metadata.name[0]))
        return error_set(err, -EBADMSG,
                         "metadata.name: expected lower-case letters, digits, \"-\" and \".\"");
    if (!json_is_object(json_object_get(document, "spec")))
        return error_set(err, -EBADMSG, "spec: expected an object");

    LIST_FOREACH(other, *proposals)
        if (proposal_collection(other) == proposal_collection(&proposal) && streq(other->name, metadata.name))
            return error_set(err, -EBADMSG, "%s %s is given twice", proposal_kind_name(other), other->name);

    proposal.object = must(json_deep_copy(document));
    proposal.name = json_string_at(proposal.object, "metadata.name");
    json_object_del(proposal.object, "status");
    *LIST_ADD(proposals) = proposal;
    return 0;
}

static int documents_read(ProposalList *proposals, const json_t *documents, const char *noun, Error *err);

static int document_read(ProposalList *proposals, const json_t *document, Error *err) {
    const char *api = json_string_at(document, "apiVersion"), *kind = json_string_at(document, "kind");
    const json_t *items = json_object_get(document, "items");
    Proposal proposal = {};

    if (isempty(api) || isempty(kind))
        return error_set(err, -EBADMSG, "is no Kubernetes object: it has no %s",
                         isempty(kind) ? "kind" : "apiVersion");
    if (endswith(kind, "List") && json_is_array(items))
        return documents_read(proposals, items, "item", err);

    int r = proposal_identify(&proposal, api, kind, err);
    return r <= 0 ? r : proposal_add(proposals, proposal, document, err);
}

static int documents_read(ProposalList *proposals, const json_t *documents, const char *noun, Error *err) {
    for (size_t i = 0; i < json_array_size(documents); i++) {
        int r = document_read(proposals, json_array_get(documents, i), err);
        if (r < 0)
            return error_prefix(err, r, "%s %zu", noun, i + 1);
    }
    return 0;
}

int proposals_read(ProposalList *proposals, const json_t *documents, Error *err) {
    return documents_read(proposals, documents, "document", err);
}

json_t *object_last_applied(const json_t *object) {
    const char *text =
        json_string_value(json_object_get(json_at(object, "metadata.annotations"), LAST_APPLIED));
    json_t *json = NULL;

    if (text)
        (void) json_parse(text, strlen(text), &json, NULL);
    return json;
}

static void patch_add_removals(json_t *patch, json_t *last) {
    const char *key;
    json_t *old;

    json_object_foreach(last, key, old) {
        json_t *new = json_object_get(patch, key);

        if (!new)
            json_object_set_new(patch, key, json_null());
        else if (json_is_object(new))
            patch_add_removals(new, old);
    }
}

json_t *proposal_patch(const Proposal *proposal, const json_t *live) {
    _cleanup_json_ json_t *last = object_last_applied(live);
    json_t *patch = must(json_deep_copy(proposal->object));

    /* kubectl's own annotation is in every file that it sends, so the annotations never go as a whole. */
    if (!json_is_object(json_at(patch, "metadata.annotations")))
        json_put(patch, "metadata.annotations", json_object());

    patch_add_removals(patch, last);
    json_object_del(patch, "status");
    json_object_del(json_object_get(patch, "metadata"), "namespace");
    return patch;
}
