/* The API groups, and the labels and annotations that both daemons read. */
#pragma once

#include "common/kube/call.h"
#include "common/util/codec.h"

#define API_GROUP "nodewright.nvidia.com"
#define API_GROUP_LEGACY "skyhook.nvidia.com"
#define API_VERSION "v1alpha1"

/* While any resource has this annotation, all are paused. */
#define ANNOTATION_PAUSE_ALL "pause-all"

/* A ControllerRevision that is used again gets a new number. It keeps the former ones in annotations, whose
 * keys end in the number modulo the limit. */
#define ANNOTATION_FORMER_NUMBER API_GROUP "/former-number-"
#define FORMER_NUMBERS_MAX 64

/* The two kinds of resource. Each has its own API group, which is also the prefix of its labels and
 * annotations. */
typedef enum Kind {
    KIND_NODEWRIGHT,
    KIND_SKYHOOK,
    _KIND_MAX,
} Kind;

DECLARE_ENUM(kind, Kind)

extern const KubeResource resource_collections[_KIND_MAX], policy_collections[_KIND_MAX],
    assignment_collection, maintenance_collection;

const char *kind_group(Kind kind);

/* "<group>/<name>", or "<group>/<name>_<resource>" if a resource is given. The caller frees it. */
char *key_new(Kind kind, const char *name, const char *resource);

/* Whether "<group>/<name>" is exactly "true", as pause, disable and ignore must be. */
bool key_is_true(const StringMap *map, Kind kind, const char *name);

/* What follows "<group>/" in a key, or NULL if the key is not of that group. The second takes either group.
 */
const char *key_in_group(const char *key, Kind kind);
const char *key_without_group(const char *key);

/* The resource whose `cordon_` hold an annotation's key is, or NULL. */
const char *cordon_hold_resource(const char *key);
