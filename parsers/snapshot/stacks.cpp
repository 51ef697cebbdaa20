#include "parsers/snapshot/stacks.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "core/python_source.h"

namespace kprof {
namespace {

using enum ProgramStage;

/// C++ joins an op's name and its overload's: `at::_ops::sum_dim_IntList::call` is `aten::sum`.
std::string_view op_in(std::string_view function) {
  constexpr std::array lower_case_overloads{"_out",          "_step",  "_start",  "_memory_format",
                                            "_dtype_layout", "_dtype", "_device", "_other",
                                            "_self",         "_int",   "_dim",    "_vec"};
  if (!consume_prefix(function, "at::_ops::")) return {};
  std::string_view op = function.substr(0, function.find("::"));
  const auto begins_type = [](char a, char b) {
    return a == '_' && std::isupper(static_cast<unsigned char>(b)) != 0;
  };
  op = {op.begin(), std::ranges::adjacent_find(op, begins_type)};
  for (const std::string_view overload : lower_case_overloads) consume_suffix(op, overload);
  return op;
}

ProgramStage stage_in_python(std::string_view file, std::string_view function) {
  if (contains(file, "torch/optim/") || contains(file, "apex/optimizers/")) return update;
  if (contains(file, "torch/utils/checkpoint.py"))
    return function == "recompute_fn" || function == "backward" ? backward : unknown;
  if (contains(file, "torch/autograd/") && contains(function, "backward")) return backward;
  if (function == "forward" || function == "_call_impl") return forward;
  const bool makes_weights = function == "__init__" || function == "_apply";
  return (makes_weights && contains(file, "torch/nn/")) || function == "from_pretrained" ? set_up : unknown;
}

}  // namespace

FrameClue clue_of(std::string_view file, std::int64_t line, std::string_view function,
                  TraceBuilder& builder) {
  constexpr std::size_t longest_name = 4096;
  file = file.substr(0, longest_name);
  function = function.substr(0, longest_name);
  if (file.ends_with(".py")) {
    return {.source = is_user_source(file) ? builder.name(fmt::format("{}:{}", file, line)) : StringId::empty,
            .stage = stage_in_python(file, function),
            .calls_closure =
                contains(function, "closure") || (function == "step" && contains(file, "torch/optim/"))};
  }
  if (function.starts_with("torch::autograd::Engine::")) return {.stage = backward};
  const std::string_view op = op_in(function);
  return {.op = op.empty() ? StringId::empty : builder.name(fmt::format("aten::{}", op))};
}

// The op is the outermost, which the program called, and the line and the stage are the innermost.
void add_clue(Caller& caller, const FrameClue& clue) {
  if (clue.op != StringId::empty) caller.op = clue.op;
  if (caller.source == StringId::empty) caller.source = clue.source;
  if (clue.calls_closure && caller.source != StringId::empty && caller.stage == unknown)
    caller.stage = forward;
  const auto are = [&](ProgramStage inner, ProgramStage outer) {
    return caller.stage == inner && clue.stage == outer;
  };
  if (are(forward, backward) || are(backward, forward)) caller.stage = recompute;
  if (caller.stage == unknown) caller.stage = clue.stage;
}

}  // namespace kprof
