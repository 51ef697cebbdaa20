#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// Children that the host program cannot notice: it gets no SIGCHLD for them, and its wait() never sees them.
// They are not recorded. Both functions throw Error if the program cannot be started.

namespace kprof {

using Command = std::vector<std::string>;

/// Runs `command` to its end with all its output in the file `log`, and says whether it succeeded.
bool run_unnoticed(const Command& command, const std::filesystem::path& log);

/// Starts `command` in a session of its own, with every signal blocked. It shares standard error.
pid_t start_detached(const Command& command);
bool has_ended(pid_t process);

/// As exec wants them: pointers into `strings`, and a null.
std::vector<char*> c_strings(std::vector<std::string>& strings);

/// Looks `name` up in PATH, as a shell would.
std::optional<std::filesystem::path> find_program(const std::string& name);

/// $CXX, or else the first C++ compiler in PATH. Throws Error if there is none.
Command find_compiler();

}  // namespace kprof
