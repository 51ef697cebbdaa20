#include "ops/devices/device_name.h"

#include <algorithm>

#include "core/text.h"

namespace kprof {
namespace {

/// As in "a10-24q": the memory in GiB, and a letter for the licence.
bool ends_in_vgpu_profile(std::string_view key) {
  const std::size_t dash = key.rfind('-');
  if (dash == std::string_view::npos || !contains("abcq", key.substr(key.size() - 1))) return false;
  const std::string_view size = key.substr(dash + 1, key.size() - dash - 2);
  return !size.empty() && std::ranges::all_of(size, is_digit);
}

}  // namespace

NameKind kind_of_name(std::string_view name) {
  const std::string key = device_key(name);
  if (key.empty() || key == device_key(unnamed_device) || key == "radeongraphics") return NameKind::anonymous;
  if (contains(to_lower(name), " mig ")) return NameKind::mig_slice;
  if (key.starts_with("grid") || ends_in_vgpu_profile(key)) return NameKind::virtual_gpu;
  if (contains(key, "laptop") || contains(key, "max-qdesign")) return NameKind::laptop;
  return NameKind::model;
}

std::string device_key(std::string_view name) {
  const std::string lower = to_lower(trim(name));
  std::string_view model = lower;
  for (const std::string_view brand : {"nvidia ", "amd ", "tesla "}) consume_prefix(model, brand);
  std::string key(model);
  std::erase_if(key, is_space);
  return key;
}

}  // namespace kprof
