#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "ops/serving/batch.h"

namespace kprof {

/// What runs a language model. `transformers` is Hugging Face's `generate()`.
enum class Engine : std::uint8_t { none, transformers, vllm, sglang };

constexpr std::string_view name_of(Engine engine) {
  return std::array{"", "transformers", "vLLM", "SGLang"}[static_cast<std::size_t>(engine)];
}

/// What an engine's range says of the step that it marks.
struct StepMark {
  Engine engine = Engine::none;
  bool prefills = false;
  bool decodes = false;
  Batch batch;
  /// The range is one of the engine's Python functions. It tells no counts, and perhaps no phase.
  bool is_frame = false;
  /// Its decoding requests are those that an earlier step began, so one may still be in its prompt.
  bool may_hide_prefill = false;

  bool is_idle() const { return !is_frame && !prefills && !decodes; }
  /// Of two marks of one step, the greater tells more.
  int detail() const {
    return (batch.tokens() ? 1 : 0) + (batch.prefill.lengths || batch.decode.lengths ? 1 : 0);
  }
};

/// Nothing for any other range.
std::optional<StepMark> read_step_mark(std::string_view range);

/// The tokens that the graphs in a range such as "capture_32_FULL" are captured for.
std::optional<std::int64_t> captured_tokens(std::string_view range);

}  // namespace kprof
