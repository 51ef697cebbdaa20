# shellcheck shell=bash
# Completion for bash. The program itself says what can come next.
_kprof() {
  local words lines line
  # Not COMP_WORDS, which bash also splits at = and :. The Z keeps an empty last word.
  # shellcheck disable=SC2162 # a backslash is meant to join words
  read -a words <<<"${COMP_LINE:0:COMP_POINT}Z"
  words[-1]=${words[-1]%Z}
  mapfile -t lines < <("${words[0]/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  case ${lines[0]:-files} in
    names)
      # Bash replaces only $2, the end of the last word.
      local kept=$((${#words[-1]} - ${#2}))
      for line in "${lines[@]:1}"; do
        line=${line%%$'\t'*}
        COMPREPLY+=("${line:kept}")
        if [[ $line == *= ]]; then compopt -o nospace; fi
      done
      ;;
    "program $((${#words[@]} - 2))")
      compopt -o filenames
      mapfile -t COMPREPLY < <(compgen -c -- "$2")
      ;;
    *) compopt -o default ;;
  esac
}
complete -F _kprof kprof
