#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ops/operands.h"

namespace kprof::xla {

/// One instruction of an op, as core/hlo_arguments.h lists them. It borrows from the op's arguments. Its
/// functions give up on the op if the instruction lacks what they ask for.
struct Node {
  std::string_view op;
  std::span<const Tensor> results;
  std::span<const Argument> attributes;
  std::vector<const Node*> operands;

  const Tensor& result() const;
  const Node& operand(std::size_t place) const;

  /// Empty or zero if there is no such attribute.
  Dims integers(std::string_view name) const;
  std::int64_t integer(std::string_view name) const;
  std::string_view text(std::string_view name) const;

  /// Of its first result.
  Count elements() const { return results.empty() ? 0 : element_count(results.front().shape); }
  Count bytes_of(Count elements) const;
};

/// Its operands, and then what it computes from them. The last node has its result.
using Program = std::vector<Node>;

Program program_of(Operands& op);

/// The size along an axis, which may be out of range.
std::int64_t size_at(const Tensor& tensor, std::int64_t axis);

/// How far apart its neighbours along an axis lie, in elements.
std::int64_t stride_at(const Tensor& tensor, std::int64_t axis);

/// Is the word among those that spaces separate?
bool is_among(std::string_view word, std::string_view words);

}  // namespace kprof::xla
