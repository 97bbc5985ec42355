/* The agent's settings, which come from its environment, and the places where it keeps things. */
#pragma once

#include "agent/core/facts.h"

#define SETTINGS_DIRECTORY "/etc/nodewright"
#define SETTINGS_FILE SETTINGS_DIRECTORY "/agent.env"

#define STATE_DIRECTORY "/var/lib/nodewright"
#define RECORD_FILE STATE_DIRECTORY "/record.json"
#define TOKEN_FILE STATE_DIRECTORY "/token"
#define KEY_FILE STATE_DIRECTORY "/key.json"
#define ADDRESSES_NAME "api-addresses"
#define ADDRESSES_FILE STATE_DIRECTORY "/" ADDRESSES_NAME
#define LOCAL_GRANT_FILE STATE_DIRECTORY "/apply.json"
#define RESULTS_DIRECTORY STATE_DIRECTORY "/results"
#define IMAGE_STORE STATE_DIRECTORY "/images"

#define COPY_ROOT_DEFAULT "/var/lib/skyhook"
#define LOG_ROOT_DEFAULT "/var/log/skyhook"

#define RUNTIME_DIRECTORY "/run/nodewright"
#define JOBS_DIRECTORY RUNTIME_DIRECTORY "/jobs"
#define LOCK_FILE RUNTIME_DIRECTORY "/record.lock"

/* The strings point into the environment. */
typedef struct Settings {
    const char *node_name;
    const char *namespace;
    const char *kubeconfig;
    const char *copy_root;
    const char *log_root;
    const char *runtime_units;
    usec_t token_lifetime;
    Limits limits;
} Settings;

/* Fails with -EINVAL, naming the variable. Also sets the log's level. */
int settings_load(Settings *ret, Error *err);

/* Checks these variables as settings_load() checks the environment. It is not thread-safe. */
int settings_check(const StringMap *variables, Error *err);

/* For a verb that needs no other setting. */
const char *settings_namespace(void);
