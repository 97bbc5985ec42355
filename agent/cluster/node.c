#include "agent/cluster/node.h"

static const Field address_fields[] = {
    FIELD(NodeAddress, type, "type", codec_string, 0),
    FIELD(NodeAddress, address, "address", codec_string, 0),
    {},
};
static const Codec address_codec = CODEC_STRUCT(NodeAddress, address_fields);
static const Codec addresses_codec = CODEC_LIST(address_codec);

static const Field node_fields[] = {
    FIELD(OwnNode, name, "metadata.name", codec_string, FIELD_REQUIRED),
    FIELD(OwnNode, uid, "metadata.uid", codec_string, 0),
    FIELD(OwnNode, resource_version, "metadata.resourceVersion", codec_string, 0),
    FIELD(OwnNode, labels, "metadata.labels", codec_string_map, 0),
    FIELD(OwnNode, annotations, "metadata.annotations", codec_text_map, 0),
    FIELD(OwnNode, unschedulable, "spec.unschedulable", codec_bool, 0),
    FIELD(OwnNode, addresses, "status.addresses", addresses_codec, 0),
    FIELD(OwnNode, allocatable, "status.allocatable", codec_string_map, 0),
    {},
};
const Codec own_node_codec = CODEC_STRUCT(OwnNode, node_fields);
