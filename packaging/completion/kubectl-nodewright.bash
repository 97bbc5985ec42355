# shellcheck shell=bash
# bash splits words at "=" and ":", which a context's name may hold, so the line is split afresh.
_kubectl_nodewright() {
    local line=${COMP_LINE:0:COMP_POINT} words reply word typed
    read -ra words <<<"$line"
    [[ $line == *[[:space:]] ]] && words+=('')
    words=("${words[@]/#\~\//$HOME/}")
    word=${words[${#words[@]}-1]}
    [[ $word == -*=* ]] && word=${word#*=}
    typed=${word%"$2"}
    COMPREPLY=()
    while IFS= read -r reply; do
        case $reply in
        :0) compopt -o default 2>/dev/null ;;
        :*) ;;
        *) printf -v reply %q "${reply#"$typed"}"; COMPREPLY+=("$reply") ;;
        esac
    done < <("${words[0]}" __complete "${words[@]:1}" 2>/dev/null)
}
complete -F _kubectl_nodewright kubectl-nodewright
