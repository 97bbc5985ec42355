#include "common/api/content.h"
#include "common/util/sorted.h"

static const Field image_content_fields[] = {
    FIELD_KEY(ImageContent, package),
    FIELD(ImageContent, digest, "digest", codec_string, 0),
    FIELD(ImageContent, keys, "signedBy", codec_string_list, 0),
    {},
};
const Codec image_content_codec = CODEC_STRUCT(ImageContent, image_content_fields);
static const Codec images_codec = CODEC_MAP(image_content_codec);

static const char *const give_way_names[] = {
    [GIVE_WAY_TO_OTHER_WORK] = "ToOtherWork",
    [GIVE_WAY_IN_DEADLOCK] = "InDeadlock",
};
const Codec give_way_codec = CODEC_ENUM(give_way_names);

static const Field content_fields[] = {
    FIELD(Content, revision, "revision", codec_string, 0),
    FIELD(Content, round, "round", codec_int64, 0),
    FIELD(Content, images, "images", images_codec, 0),
    FIELD(Content, not_after, "notAfter", codec_timestamp, 0),
    FIELD(Content, protected_pods, "protectedPods", selector_list_codec, 0),
    FIELD(Content, give_way, "giveWay", give_way_codec, 0),
    FIELD(Content, successor, "successor", codec_string, 0),
    FIELD(Content, values_source, "values.source", codec_string, 0),
    FIELD(Content, sealed_values, "values.sealed", codec_string, 0),
    FIELD(Content, values_for_checks, "values.forChecks", codec_bool, 0),
    FIELD(Content, clearance, "clearance", clearance_codec, 0),
    FIELD(Content, health, "health", node_health_rules_codec, 0),
    {},
};
const Codec content_codec = CODEC_STRUCT(Content, content_fields);

static const Field prefetch_image_fields[] = {
    FIELD(PrefetchImage, reference, "reference", codec_string, FIELD_REQUIRED),
    FIELD(PrefetchImage, version, "version", codec_string, 0),
    FIELD(PrefetchImage, digest, "digest", codec_string, 0),
    FIELD(PrefetchImage, keys, "signedBy", codec_string_list, 0),
    {},
};
static const Codec prefetch_image_codec = CODEC_STRUCT(PrefetchImage, prefetch_image_fields);
static const Codec prefetch_images_codec = CODEC_LIST(prefetch_image_codec);

static const Field prefetch_fields[] = {
    FIELD(Prefetch, revision, "revision", codec_string, 0),
    FIELD(Prefetch, images, "images", prefetch_images_codec, 0),
    {},
};
const Codec prefetch_codec = CODEC_STRUCT(Prefetch, prefetch_fields);

const ImageContent *content_find_image(const Content *content, const char *package) {
    static const ImageContent none = {};

    return SORTED_FIND(content->images, package) ?: &none;
}
