/* Keeps each text once, for all who use it. A fleet's Nodes repeat nearly all of each other's labels. */
#pragma once

#include "common/util/text.h"

/* Zeroed, it is empty, and it is so again once every map has been released. */
typedef struct Lexicon {
    void *tree;
} Lexicon;

/* Trades the map's strings for shared ones. From then on it may only be read, or released. */
void lexicon_share(Lexicon *lexicon, StringMap *map);

/* In place of string_map_done(). */
void lexicon_release(Lexicon *lexicon, StringMap *map);
