#pragma once

#include <cstdint>
#include <string_view>

#include "parsers/trace_builder.h"

// What the stack of an allocation tells. Its frames are C++'s and Python's, each from the innermost out.

namespace kprof {

/// What one frame tells.
struct FrameClue {
  StringId op{};
  StringId source{};
  ProgramStage stage = ProgramStage::unknown;
  /// It runs an optimizer's closure, or may: then any of the user's code inside it is of a forward pass.
  bool calls_closure = false;
};

FrameClue clue_of(std::string_view file, std::int64_t line, std::string_view function, TraceBuilder& builder);

/// Takes in the next frame out.
void add_clue(Caller& caller, const FrameClue& clue);

}  // namespace kprof
