# shellcheck shell=bash
# Completes nnl's commands and options from its own --help, and otherwise the names of files.
_nnl() {
    local word=${COMP_WORDS[COMP_CWORD]} choices=""
    if ((COMP_CWORD == 1)); then
        choices="$(nnl --help | awk '/^  [a-z]/ { print $1 }') --help --version"
    elif [[ $word == -* ]]; then
        choices=$(nnl "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE -- '^  (-., )?--[a-z-]+' |
            sed 's/.* //')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word" || true)
}
complete -o default -F _nnl nnl
