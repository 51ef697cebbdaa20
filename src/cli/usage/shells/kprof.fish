# Completion for fish. The program itself says what can come next.
function __kprof_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l word (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex '^~/' $HOME/ -- $words[1])
    set -e words[1]
    set -l lines ($program __complete $words "$word" 2>/dev/null)
    switch "$lines[1]"
        case names
            string join \n -- $lines[2..]
        case 'program *'
            set -l first (math (string split ' ' $lines[1])[2] + 1)
            complete --do-complete (string join ' ' -- (string escape -- $words[$first..]) "$word")
        case '*'
            # A command that fish does not know gets the names of files.
            complete --do-complete "__kprof_files $word"
    end
end
complete --command kprof --no-files --arguments '(__kprof_complete)'
