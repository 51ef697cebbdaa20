#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kprof {

inline constexpr std::string_view unnamed_device = "unnamed GPU";

/// What a device's name tells, whether or not it is listed.
enum class NameKind : std::uint8_t {
  model,
  laptop,     ///< Its maker chooses the clock.
  anonymous,  ///< The driver did not know the model.
  mig_slice,
  virtual_gpu,
};

NameKind kind_of_name(std::string_view name);

/// Equal for all spellings of one name. Drivers differ in case, in spaces and in putting the vendor first.
std::string device_key(std::string_view name);

}  // namespace kprof
