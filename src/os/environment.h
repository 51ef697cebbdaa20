#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace kprof {

// These two go around getenv and setenv, which bash replaces with versions that do not work before main().

/// Empty when unset.
std::string_view environment_value(std::string_view name);
void set_environment(const char* name, const std::string& value);

/// The environment for a helper program, which must not be recorded in its turn.
std::vector<std::string> environment_without_recorder();

/// The non-empty parts of a list such as PATH.
std::vector<std::string> split_list(std::string_view list, std::string_view separators = ":");

/// Where kprof keeps what it has compiled. It may not exist yet. Empty if the environment names no home.
std::filesystem::path cache_folder();

}  // namespace kprof
