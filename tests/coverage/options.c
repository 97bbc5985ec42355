/* Linked into the instrumented programs. Steps' units and pods inherit no variable that could say this. */
#include <errno.h>
#include <string.h>

const char *__asan_default_options(void);
int __lsan_is_turned_off(void);

const char *__asan_default_options(void) {
    return "log_path=/var/lib/nodewright-findings/report:verify_asan_link_order=0";
}

/* The search for leaks needs ptrace(), which the agent's unit forbids. */
int __lsan_is_turned_off(void) {
    return strcmp(program_invocation_short_name, "nodewright-agent") == 0;
}
