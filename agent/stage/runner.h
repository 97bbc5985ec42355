/* The stage runner: one attempt at one stage, as the main process of a transient unit. */
#pragma once

/* Returns the exit status: 0 whenever the job's result file holds a final outcome. */
int stage_main(const char *job_path);
