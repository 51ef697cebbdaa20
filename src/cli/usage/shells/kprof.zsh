#compdef kprof
# Completion for zsh. The program itself says what can come next.
_kprof() {
  local -a lines
  lines=("${(@f)$(${(Q)~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
  case $lines[1] in
    names)
      local -a names=("${(@)${(@)${(@)lines[2,-1]//:/\\:}%$'\t'}/$'\t'/:}")
      if [[ $lines[2] == *=$'\t'* ]]; then _describe name names -S ''; else _describe name names; fi
      ;;
    program*)
      local -i skipped=$((${lines[1]#program } + 1))
      shift $skipped words
      ((CURRENT -= skipped))
      _normal
      ;;
    *)
      compset -P '--*='
      _files
      ;;
  esac
}

# From a folder of fpath this file is itself the function; otherwise it has been sourced.
if [[ $funcstack[1] == _kprof ]]; then _kprof "$@"; else compdef _kprof kprof; fi
