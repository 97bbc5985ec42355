/* Gets one package's environment resolved, from the cluster if there is one. */
#pragma once

#include "agent/daemon/context.h"

typedef struct EnvSupply EnvSupply;

EnvSupply *env_supply_new(const Context *context, const Package *package, bool local);
EnvSupply *env_supply_free(EnvSupply *env);

Supply env_supply_state(const EnvSupply *env);

/* Whether it has been ready for so long, as through a slow drain, that it should be read again. */
bool env_supply_is_stale(const EnvSupply *env);

/* Copies the environment, its secrets and the Node's metadata into a job. */
void env_supply_fill_job(const EnvSupply *env, Job *job);
