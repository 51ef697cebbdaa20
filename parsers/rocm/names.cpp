#include "parsers/rocm/names.h"

#include <array>
#include <string>
#include <utility>

#include "core/text.h"

namespace kprof {

std::string_view without_descriptor_suffix(std::string_view symbol) {
  if (!consume_suffix(symbol, ".kd")) consume_suffix(symbol, " [clone .kd]");
  return symbol;
}

std::string_view copy_name(std::string_view operation) {
  constexpr auto names = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"hosttodevice", "Memcpy HtoD"},
      {"devicetohost", "Memcpy DtoH"},
      {"devicetodevice", "Memcpy DtoD"},
      {"hosttohost", "Memcpy HtoH"},
  });
  std::string letters = to_lower(operation);
  std::erase(letters, '_');
  for (const auto& [direction, name] : names) {
    if (contains(letters, direction)) return name;
  }
  return "Memcpy";
}

}  // namespace kprof
