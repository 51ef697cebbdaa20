#pragma once

#include "gen/ir/program.h"
#include "gen/lower/nest.h"

namespace kprof::gen {

/// A tensor that is computed, with flat offsets into buffers. The passes that fuse work on a list of these.
struct Step : Store {
  Exprs axes;
  bool must_be_stored = false;  ///< An output, or a stage with @stored.
  /// Set once a pass has made its nest.
  std::optional<Nest> fused;
};
using Steps = std::vector<Step>;

/// The program's tensors in their order, without the stages that are inlined into their readers. A reduction
/// moves only into its epilogue. With `keep_stages`, a stage without one gets memory instead.
Steps steps_of(const Program& program, bool keep_stages, Lowered& lowered);

/// A step's own nest. It takes a copy, and so tells what a step would be without changing anything.
Nest nest_of(Lowered lowered, const Step& step);

/// The loads from one buffer.
Exprs reads_of(const Expr& value, int buffer);

bool reads(const Step& step, int buffer);
bool reads_any(const Step& step, std::span<const Step> others);

/// `value`, with the stage's own value in place of each load from it.
Expr with_inlined(const Expr& value, const Step& stage);

/// Whether one of `steps` overwrites an input that `value` reads, so that `value` cannot move past it.
bool is_overtaken(const Expr& value, std::span<const Step> steps, const Lowered& lowered);

/// Whether its loads stay in range, and its guards pass, even outside the conditions around it. Its
/// reductions are not entered.
bool is_safe_anywhere(const Expr& value, const Lowered& lowered);

/// "A, B and C"
std::string names_of(std::span<const Step> steps);

/// Why a pass gives up on something that looked like its pattern. It completes "... is not fused, since".
struct Obstacle : std::runtime_error {
  template <typename... Args>
  explicit Obstacle(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace kprof::gen
