#compdef kubectl-nodewright
_kubectl-nodewright() {
    local -a replies
    replies=("${(@f)$(${~words[1]} __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)}")
    compset -P 1 '-*='
    if [[ $replies[-1] == :0 ]]; then
        _files
    else
        compadd -- ${replies[1,-2]}
    fi
}
if [[ $funcstack[1] == _kubectl-nodewright ]]; then
    _kubectl-nodewright "$@"
else
    compdef _kubectl-nodewright kubectl-nodewright
fi
