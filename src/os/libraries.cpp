#include "os/libraries.h"

#include <link.h>

namespace kprof {

std::optional<std::filesystem::path> loaded_library(std::string_view prefix) {
  struct Search {
    std::string_view prefix;
    const char* found = nullptr;
  } search{prefix};
  const auto look_at = [](dl_phdr_info* library, std::size_t /*size*/, void* context) {
    Search& state = *static_cast<Search*>(context);
    const std::string_view path = library->dlpi_name;
    if (path.substr(path.rfind('/') + 1).starts_with(state.prefix)) state.found = library->dlpi_name;
    return state.found ? 1 : 0;
  };
  dl_iterate_phdr(look_at, &search);
  return search.found ? std::optional(search.found) : std::nullopt;
}

std::filesystem::path library_at(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 && info.dli_fname ? info.dli_fname : "";
}

std::string loader_error() {
  const char* error = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread
  return error ? error : "unknown error";
}

}  // namespace kprof
