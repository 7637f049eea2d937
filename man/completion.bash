# shellcheck shell=bash
# Completion for kestrace. Its tables follow.

_kestrace_offer() {
  mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

_kestrace() {
  local word=$2 before=$3 command=${COMP_WORDS[1]} at
  COMPREPLY=()
  if ((COMP_CWORD == 1)) || [[ $COMP_CWORD == 2 && $command == help ]]; then
    compopt +o default 2>/dev/null
    _kestrace_offer "$(_kestrace_commands)" "$word"
    return
  fi
  for ((at = 2; at < COMP_CWORD; at++)); do
    [[ ${COMP_WORDS[at]} == -- ]] || continue
    # A program to run, if bash-completion is there to complete it.
    if [[ $(_kestrace_options "$command") == *' -- '* ]] && declare -F _command_offset >/dev/null; then
      _command_offset $((at + 1))
    fi
    return
  done
  # Bash makes a word of the = in --style=json.
  [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}
  local values
  if values=$(_kestrace_values "$command" "$before"); then
    [[ $values == FILE ]] && return
    compopt +o default 2>/dev/null
    _kestrace_offer "$values" "$word"
  elif [[ $word == -* ]]; then
    _kestrace_offer "$(_kestrace_options "$command")" "$word"
  fi
}

complete -o default -F _kestrace kestrace
