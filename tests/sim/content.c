/* Where a stage's content comes from: a registry whose tags move, and one Secret. */
#include <stdio.h>

#include "tests/sim/world.h"

#define DIGEST_SIZE  \
    sizeof("sha256:" \
           "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef")

/* A digest ends with the number of its push. */
static const char *tag_resolve(const Package *package) {
    unsigned p = index_of(package->name);
    char *digest = keep(DIGEST_SIZE, NULL);

    (void) snprintf(digest, DIGEST_SIZE, "sha256:%052x%04x%04x%04x", 0, p,
                    (unsigned) strtoul(package->version, NULL, 10), world.repositories[p].pushes);
    return digest;
}

unsigned digest_push(const char *digest) {
    return (unsigned) strtoul(digest + strlen(digest) - 4, NULL, 16);
}

static Input input_trouble(InputState state, Reason reason) {
    return (Input){ state, .wait = wait_borrow(reason, "it is not available") };
}

Input image_fetch(const ImageQuery *query, int defect) {
    bool out_of_reach = defect == DEFECT_NO_IMAGE || now() < world.registry_down_until;
    const char *digest = query->wanted;

    if (defect == DEFECT_BAD_IMAGE)
        return input_trouble(INPUT_INVALID, REASON_PULL_FAILED);
    if (defect == DEFECT_BAD_PACKAGE)
        return input_trouble(INPUT_INVALID, REASON_INVALID_PACKAGE);

    if (!digest)
        digest = out_of_reach ? query->stored : tag_resolve(query->package);
    if (digest && streq(digest, query->stored))
        return (Input){ INPUT_READY, digest };

    if (out_of_reach)
        return input_trouble(INPUT_FAILING, defect == DEFECT_NO_IMAGE ? REASON_PULL_FAILED : REASON_PULLING);
    if (digest_push(digest) < world.repositories[index_of(query->package->name)].oldest_kept)
        return input_trouble(INPUT_INVALID, REASON_PIN_UNUSABLE);
    return (Input){ INPUT_READY, digest };
}

void secret_show(NamedValues *values) {
    _cleanup_json_ json_t *secret =
        json_pack("{s{ss so} s{ss}}", "metadata", "name", SECRET, "resourceVersion",
                  json_sprintf("%u", world.secret_version), "data", SECRET, "dg==");

    if (now() < world.secret_missing_until)
        named_values_drop(values, VALUES_OF_SECRETS, SECRET);
    else
        named_values_put(values, VALUES_OF_SECRETS, secret);
}

/* In place of the cryptography, a box is its key, with a "+" if it has the Secret's value. */
char *box_seal(const GrantValues *values, const char *public_key) {
    return xasprintf("%s%s", strempty(public_key), values->secrets.n > 0 ? "+" : "");
}

/* A host has a new key with each disk and each Node. */
const char *machine_public_key(Machine *machine) {
    const Object *object = machine->agent.assignment_client.last_seen;

    if (object)
        (void) snprintf(machine->public_key, sizeof(machine->public_key), "%s-%u.",
                        object->assignment.spec.node_uid, machine->disks);
    return machine->public_key;
}

/* What the box holds, or NULL if the agent has none that it can open. */
static const char *machine_open_box(Machine *machine, const char *revision) {
    const Object *object = machine->agent.assignment_client.last_seen;
    const AssignmentSpec *spec = object ? &object->assignment.spec : &(AssignmentSpec){};
    const Content *content = &spec->content;
    bool fits = !content->values_for_checks && streq(content->revision, revision);

    LIST_FOREACH(request, spec->checks)
        fits |= content->values_for_checks && streq(request->revision, revision);
    if (!content->sealed_values || !fits)
        return NULL;
    return startswith(content->sealed_values, machine_public_key(machine));
}

Input values_fetch(Machine *machine, const Package *package, const char *revision, int defect) {
    if (defect == DEFECT_BAD_VALUE)
        return input_trouble(INPUT_INVALID, REASON_VALUE_MISSING);
    if (!package_names_values(package))
        return (Input){ INPUT_READY };

    const char *values = machine_open_box(machine, revision);
    if (!values) {
        reached("a node waits for its values");
        return input_trouble(INPUT_PENDING, REASON_VALUES_UNSENT);
    }
    if (isempty(values))
        return input_trouble(INPUT_FAILING, REASON_VALUE_MISSING);

    if (!world.coordinators[0].leading)
        reached("a node has its Secret with the coordinator down");
    return (Input){ INPUT_READY };
}
