#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace kprof::gen {

/// A file of the user's private cache of compiled code. If there is none for `recipe`, or it is damaged,
/// `build` is given a path to write it to. Any number of threads and processes can ask at once.
std::filesystem::path cached_file(std::string_view recipe,
                                  const std::function<void(const std::filesystem::path&)>& build);

/// What `build` wrote to a cached file.
std::string read_cached_file(const std::filesystem::path& path);

}  // namespace kprof::gen
