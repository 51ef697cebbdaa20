#pragma once

#include <span>
#include <unordered_map>

#include "gen/ir/program.h"
#include "gen/reference/array.h"
#include "gen/reference/rounding.h"

namespace kprof::gen {

/// What a Program means. It computes single elements as the text defines them, with none of the lowering.
class Interpreter {
 public:
  /// `inputs` are in the order of the program's. Both must outlive this.
  Interpreter(const Program& program, std::span<const Array> inputs);

  /// The element at a row-major offset. Throws Error if an index is out of range.
  Bounded element(int tensor, std::int64_t offset);

  /// How many nodes have been evaluated so far.
  std::int64_t steps() const { return steps_; }

 private:
  Bounded evaluate(const Node& node);
  Bounded load(const Node& node);
  Bounded reduce(const Node& node);
  Bounded select(const Node& node);

  const Program& program_;
  std::vector<const Array*> data_;  ///< By tensor.
  std::vector<bool> is_costly_;
  std::vector<std::unordered_map<std::int64_t, Bounded>> remembered_;
  std::vector<std::int64_t> axes_;
  std::int64_t steps_ = 0;
};

}  // namespace kprof::gen
