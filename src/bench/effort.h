#pragma once

#include <vector>

#include "gen/ir/program.h"

namespace kprof::bench {

/// A sum of products in an op, as `batch` products of an m-by-k and a k-by-n matrix. Weights are the second.
struct Product {
  std::int64_t batch = 1, m = 1, n = 1, k = 1;
  bool is_b_transposed = false;
  bool is_b_constant = false;
};

/// As the op's text has them, whatever is fused. A sum of squares is none.
std::vector<Product> products_of(const gen::Program& program);

/// What an op must do at the least. A multiply-add is 2 FLOPs, and only those of products count.
struct Effort {
  double flops = 0;
  double bytes = 0;
};

/// Of the built-in attention, only the pairs of a query and a key that the mask keeps count.
Effort effort_of(const gen::Program& program);

}  // namespace kprof::bench
