#pragma once

#include <optional>

#include "gen/ir/linear.h"
#include "gen/lower/nest.h"

namespace kprof::gen {

/// Gives a nest that has only its name, value, buffer and offset its pattern and its groups of `axes`.
Nest classify(Lowered& lowered, Exprs axes, Nest nest);

/// A value that is just an element of a buffer, or 0 where `inside` fails.
struct PlainRead {
  Expr load;
  Expr inside;

  const Expr& offset() const { return load->operands[0]; }
};
std::optional<PlainRead> plain_read(const Expr& value);

/// Whether some load in `value` goes to the next element with each step of the group's last axis.
bool reads_along(const Expr& value, const Exprs& group);

/// Whether an operand's neighbours in memory differ in depth, and not in row.
inline bool is_depth_major(const Operand& operand) {
  return reads_along(operand.value, operand.depth) || !reads_along(operand.value, operand.rows);
}

/// Whether a reduction is best done with neighbouring terms side by side, and not neighbouring results.
bool runs_along_depth(const Nest& reduction);

}  // namespace kprof::gen
