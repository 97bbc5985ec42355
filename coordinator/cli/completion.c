/* `completion`: scripts that have a shell ask complete.c, for users who run the plugin by its own name. */
#include "coordinator/cli/cli.h"

/* bash splits words at "=" and ":", which a context's name may hold, so the line is split afresh. */
static const char bash_script[] =
    "_kubectl_nodewright() {\n"
    "    local line=${COMP_LINE:0:COMP_POINT} words reply word typed\n"
    "    read -ra words <<<\"$line\"\n"
    "    [[ $line == *[[:space:]] ]] && words+=('')\n"
    "    words=(\"${words[@]/#\\~\\//$HOME/}\")\n"
    "    word=${words[${#words[@]}-1]}\n"
    "    [[ $word == -*=* ]] && word=${word#*=}\n"
    "    typed=${word%\"$2\"}\n"
    "    COMPREPLY=()\n"
    "    while IFS= read -r reply; do\n"
    "        case $reply in\n"
    "        :0) compopt -o default 2>/dev/null ;;\n"
    "        :*) ;;\n"
    "        *) printf -v reply %q \"${reply#\"$typed\"}\"; COMPREPLY+=(\"$reply\") ;;\n"
    "        esac\n"
    "    done < <(\"${words[0]}\" __complete \"${words[@]:1}\" 2>/dev/null)\n"
    "}\n"
    "complete -F _kubectl_nodewright kubectl-nodewright\n";

static const char zsh_script[] =
    "#compdef kubectl-nodewright\n"
    "_kubectl-nodewright() {\n"
    "    local -a replies\n"
    "    replies=(\"${(@f)$(${~words[1]} __complete \"${(@Q)words[2,CURRENT]}\" 2>/dev/null)}\")\n"
    "    compset -P 1 '-*='\n"
    "    if [[ $replies[-1] == :0 ]]; then\n"
    "        _files\n"
    "    else\n"
    "        compadd -- ${replies[1,-2]}\n"
    "    fi\n"
    "}\n"
    "if [[ $funcstack[1] == _kubectl-nodewright ]]; then\n"
    "    _kubectl-nodewright \"$@\"\n"
    "else\n"
    "    compdef _kubectl-nodewright kubectl-nodewright\n"
    "fi\n";

static const char fish_script[] =
    "function __kubectl_nodewright\n"
    "    set -l words (commandline -opc)\n"
    "    set -l word (commandline -ct)\n"
    "    set -l replies ($words[1] __complete $words[2..] \"$word\" 2>/dev/null)\n"
    "    set -l flag (string match -r -- '^-[^=]*=' \"$word\")\n"
    "    if test \"$replies[-1]\" = :0\n"
    "        __fish_complete_path \"$word\"\n"
    "    else\n"
    "        string join -- \\n \"$flag\"(string match -v -- ':*' $replies)\n"
    "    end\n"
    "end\n"
    "complete -c kubectl-nodewright -f -a '(__kubectl_nodewright)'\n";

static int completion_run(Cli *cli, Error *err) {
    static const struct {
        const char *shell;
        const char *script;
    } scripts[] = { { "bash", bash_script }, { "fish", fish_script }, { "zsh", zsh_script } };

    ARRAY_FOREACH(each, scripts)
        if (streq(each->shell, cli_argument(cli, 0))) {
            (void) fputs(each->script, stdout);
            return 0;
        }
    return error_set(err, -EINVAL, "SHELL is bash, fish or zsh, not \"%s\"", cli_argument(cli, 0));
}

const Verb verb_completion = {
    .name = "completion",
    .summary = "Print a script that has a shell complete kubectl-nodewright",
    .description = "`kubectl nodewright` needs no script: kubectl's own completion asks a program\n"
                   "named kubectl_complete-nodewright on PATH, which is a link to the plugin.",
    .arguments = { { "SHELL", COMPLETE_SHELL } },
    .offline = true,
    .run = completion_run,
};
