#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "core/op_call.h"
#include "parsers/xla/hlo_module.h"

namespace kprof::xla {

/// An instruction that ran, as a call of an op.
struct HloCall {
  /// Its opcode, or the target of a custom call. A fusion is named after its main instruction: "dot_fusion".
  std::string op;
  Arguments arguments;  ///< As core/hlo_arguments.h describes.
  Message metadata;     ///< Where in the user's program it comes from.
};

/// Nothing if the HLO is damaged, or if reading it takes more than `budget` bytes, which it uses up.
std::optional<HloCall> call_of(const Instruction& ran, const HloModule& module, std::size_t& budget);

}  // namespace kprof::xla
