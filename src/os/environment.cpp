#include "os/environment.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <unistd.h>

#include <algorithm>

#include "core/text.h"

namespace kprof {

std::string_view environment_value(std::string_view name) {
  for (char** entry = environ; entry && *entry; ++entry) {
    std::string_view text = *entry;
    if (consume_prefix(text, name) && consume_prefix(text, "=")) return text;
  }
  return {};
}

void set_environment(const char* name, const std::string& value) {
  static auto* const libc_setenv = reinterpret_cast<int (*)(const char*, const char*, int)>(
      dlsym(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), "setenv"));
  if (libc_setenv) libc_setenv(name, value.c_str(), 1);
}

std::vector<std::string> environment_without_recorder() {
  std::vector<std::string> entries;
  for (char** entry = environ; entry && *entry; ++entry) {
    if (!std::string_view(*entry).starts_with("LD_PRELOAD=")) entries.emplace_back(*entry);
  }
  return entries;
}

std::vector<std::string> split_list(std::string_view list, std::string_view separators) {
  std::vector<std::string> parts;
  while (!list.empty()) {
    const std::size_t length = std::min(list.find_first_of(separators), list.size());
    if (length > 0) parts.emplace_back(list.substr(0, length));
    list.remove_prefix(std::min(length + 1, list.size()));
  }
  return parts;
}

std::filesystem::path cache_folder() {
  if (const std::filesystem::path chosen = environment_value("KPROF_CACHE_DIR"); !chosen.empty())
    return std::filesystem::absolute(chosen);
  if (const std::filesystem::path caches = environment_value("XDG_CACHE_HOME"); caches.is_absolute())
    return caches / "kprof";
  const std::filesystem::path home = environment_value("HOME");
  return home.is_absolute() ? home / ".cache/kprof" : std::filesystem::path();
}

}  // namespace kprof
