#include "core/short_paths.h"

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "core/text.h"

namespace kprof {
namespace {

constexpr std::string_view separators = "/\\";

/// The endings that could name a file, from the shortest to all but the root.
std::vector<std::string_view> endings_of(std::string_view path) {
  std::vector<std::string_view> endings;
  for (std::size_t i = path.size(); i > 1; --i) {
    if (contains(separators, path.substr(i - 2, 1))) endings.push_back(path.substr(i - 1));
  }
  return endings;
}

/// A file called __init__.py is known by its folder.
std::size_t least_length(std::string_view path) {
  constexpr std::string_view packages = "-packages/";
  if (const std::size_t found = path.rfind(packages); found != std::string_view::npos)
    return path.size() - found - packages.size();
  const std::string_view file = path.substr(path.find_last_of(separators) + 1);
  return file.size() + (file.starts_with("__") ? 1 : 0);
}

std::string shortest_ending(std::string_view path, const auto& is_free) {
  const std::vector<std::string_view> endings = endings_of(path);
  const std::size_t least = least_length(path);
  for (const std::string_view ending : endings) {
    if (ending.size() >= least && is_free(ending)) return std::string(ending);
  }
  return std::string(endings.empty() ? path : endings.back());
}

std::string cut_alone(std::string_view path) {
  return shortest_ending(path, [](std::string_view) { return true; });
}

bool names_code(std::string_view path) {
  constexpr std::array extensions{".py", ".pyx", ".ipynb", ".c",   ".cc",  ".cpp",
                                  ".h",  ".hpp", ".cu",    ".cuh", ".hip", ".so"};
  return std::ranges::any_of(extensions, [&](const char* extension) { return path.ends_with(extension); });
}

}  // namespace

bool is_absolute_path(std::string_view path) {
  return path.starts_with('/') || path.starts_with("\\\\") ||
         (path.size() > 2 && path[1] == ':' && contains(separators, path.substr(2, 1)));
}

ShortPaths::ShortPaths(std::span<const std::string> paths) {
  const std::set<std::string_view> distinct(paths.begin(), paths.end());
  std::map<std::string_view, int> claims;
  for (const std::string_view path : distinct) {
    ++claims[path];
    if (!is_absolute_path(path)) continue;
    for (const std::string_view ending : endings_of(path)) ++claims[ending];
  }
  for (const std::string_view path : distinct) {
    if (is_absolute_path(path))
      names_.emplace(path, shortest_ending(path, [&](std::string_view end) { return claims[end] == 1; }));
  }
}

std::string ShortPaths::operator()(std::string_view path) const {
  if (!is_absolute_path(path)) return std::string(path);
  const auto found = names_.find(path);
  return found == names_.end() ? cut_alone(path) : found->second;
}

std::string without_folders(std::string_view text, PathKind kind) {
  constexpr std::string_view delimiters = " \t\n\"'`()[]<>=,;:";
  std::string result;
  while (!text.empty()) {
    // In quotes, a path can have spaces.
    const bool is_quoted = text.starts_with('/') && (result.ends_with('\'') || result.ends_with('"'));
    const std::size_t end = text.find_first_of(is_quoted ? "\"':" : delimiters);
    const std::string_view word = text.substr(0, std::max<std::size_t>(end, 1));
    const bool is_path = word.starts_with('/') && (kind == PathKind::any || names_code(word));
    result += is_path ? cut_alone(word) : std::string(word);
    text.remove_prefix(word.size());
  }
  return result;
}

}  // namespace kprof
