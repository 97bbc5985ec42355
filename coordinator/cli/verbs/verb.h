/* A verb is one `const Verb` in a file that is named after it, and one line in table.c. Its help and its
 * shell completion are derived from that. */
#pragma once

#include "coordinator/cli/client/cli.h"

#define PROGRAM "kubectl nodewright"
#define VERB_ARGUMENTS_MAX 5

typedef struct Argument {
    const char *name; /* As the help shows it: "NAME". */
    Completion completion;
    bool optional;
    bool repeated;
} Argument;

typedef struct Verb {
    const char *name;        /* One word, or a group and a word: "node list". */
    const char *summary;     /* One line, with no full stop. */
    const char *description; /* More text for --help, in lines of up to 80 columns. May be NULL. */
    Argument arguments[VERB_ARGUMENTS_MAX];
    const Flag *const *flags; /* See FLAGS(). May be NULL. */
    bool offline;             /* The verb has no session until it calls cli_connect(). */
    bool prints_csv;
    int error_status; /* The exit status after an error, for a verb in which 1 means something else. */

    /* Returns the exit status, or a negative errno. In that case `err` is printed. */
    int (*run)(Cli *cli, Error *err);
} Verb;
