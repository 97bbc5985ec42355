/* Advice for causes that lie in a host or its agent. */
#include "coordinator/cli/model/advice/advisers.h"

/* The command checks the boot ID first. Once the host has rebooted the node is back in service, so a command
 * that is pasted late must do nothing. */
void advise_reboot_inhibited(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_FIX);
    LIST_FOREACH(node, builder->group->nodes) {
        if (!(*node)->report)
            continue;

        _cleanup_free_ char *remote = command_new("grep -qxFe", WORDS(strempty((*node)->report->boot_id)));

        /* Since systemd 257, `systemctl reboot -i` asks even root for a password, and fails. */
        string_append(&remote, " /proc/sys/kernel/random/boot_id && sudo systemctl start reboot.target "
                               "--job-mode=replace-irreversibly --no-block");
        advice_add_command(builder, command_new("ssh", WORDS((*node)->name, remote)));
    }
}

void advise_reboot_failed(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_LOOK);
    advice_add_for_hosts(builder, "systemd-inhibit --list");
}

void advise_reboot_scheduled(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_FIX);
    advice_add_for_hosts(builder, "sudo shutdown -c");
}

void advise_host_unfit(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_LOOK);
    advice_add_for_hosts(builder, "sudo " AGENT_PROGRAM_LINK " doctor");
}

void advise_agent_fault(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_LOOK);
    advice_add_for_hosts(builder, "sudo journalctl --unit=nodewright-agent --lines=50");
}

static void advice_add_agent_pods(RemedyBuilder *builder) {
    _cleanup_free_ char *list_pods = command_in_namespace(
        "kubectl get pods --selector=app.kubernetes.io/name=nodewright-agent", builder->context->namespace);

    advice_add_for_pods_on_nodes(builder, list_pods);
}

void advise_agent_too_old(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_LOOK);
    advice_add_agent_pods(builder);
}

void advise_restart_agent(RemedyBuilder *builder) {
    advice_add(builder, ADVICE_LOOK, "If this lasts, see whether the pod that installs the agent is Ready:");
    advice_add_agent_pods(builder);

    advice_add_main(builder, ADVICE_FIX);
    advice_add_for_hosts(builder, "sudo systemctl restart nodewright-agent");
}

void advise_agent_silent(RemedyBuilder *builder) {
    advise_restart_agent(builder);

    advice_add(builder, ADVICE_INSTEAD, "Or ignore the node, which frees its place and leaves it as it is:");
    advice_add_for_nodes(builder, "kubectl label", WORDS(API_GROUP "/ignore=true"));
}
