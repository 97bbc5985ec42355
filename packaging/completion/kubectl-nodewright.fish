function __kubectl_nodewright
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l replies ($words[1] __complete $words[2..] "$word" 2>/dev/null)
    set -l flag (string match -r -- '^-[^=]*=' "$word")
    if test "$replies[-1]" = :0
        __fish_complete_path "$word"
    else
        string join -- \n "$flag"(string match -v -- ':*' $replies)
    end
end
complete -c kubectl-nodewright -f -a '(__kubectl_nodewright)'
