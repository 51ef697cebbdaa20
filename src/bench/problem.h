#pragma once

#include <optional>
#include <string>
#include <variant>

#include "gen/ir/program.h"
#include "gen/ops/library.h"

// A built-in op in the terms that vendor libraries use. Tensors are named by their places among the
// arguments.

namespace kprof::bench {

/// What a job is raced against. The usual is the vendor's library, or else a yardstick and then PyTorch.
enum class Against : std::uint8_t { usual, torch, copy, dense };

/// An op with its parameters.
struct Job {
  gen::Source op;
  gen::Assignments arguments;
  Against against = Against::usual;
  std::string reference;  ///< A Python function that computes the same: FILE.py[:NAME] or MODULE:NAME.

  gen::Program program() const { return gen::instantiate(op, arguments); }

  /// The same, with one parameter set anew.
  Job with(const std::string& name, const std::string& value) const {
    Job changed = without(name);
    changed.arguments.emplace_back(name, value);
    return changed;
  }
  Job without(const std::string& name) const {
    Job changed = *this;
    std::erase_if(changed.arguments, [&](const auto& argument) { return argument.first == name; });
    return changed;
  }
};

/// Dense in one of its axes. Strides and the offset count elements.
struct View {
  int argument = 0;
  gen::Type type = gen::Type::f32;
  Shape shape;
  Shape strides;
  std::int64_t offset = 0;

  void* address(std::span<void* const> arguments) const {
    return static_cast<std::byte*>(arguments[argument]) + offset * size_of(type);
  }
};

/// y = act(alpha * product + beta * addend) + residual. Both have the rank of y, with size 1 where they
/// broadcast.
struct Epilogue {
  double alpha = 1;
  double beta = 1;
  std::optional<View> addend;
  std::string act = "none";
  std::optional<View> residual;

  /// Whether the addend is one plain number for each item of this axis.
  bool has_bias(const View& y, std::size_t axis) const;
};

/// Each 128 items of k have a factor: in `a` for each row, and in `b` for 128 columns.
struct BlockScales {
  View a;  ///< [k / 128, m]
  View b;  ///< [n / 128, k / 128], and constant.
};

/// a is [batch..., m, k], b is [batch..., k, n] and y is [batch..., m, n].
struct Matmul {
  View a, b, y;
  bool is_b_constant = false;
  Epilogue epilogue;
  std::optional<BlockScales> scales;
};

/// x is [n, c, h, w], w is [f, c / groups, kh, kw] and y is [n, f, rows, columns], whatever their order in
/// memory.
/// For a gradient, two of them stand for their own gradients.
struct Convolution {
  enum class Result : std::uint8_t { y, x, w };

  View x, w, y;
  Shape stride, pad, dilation;  ///< Down, and across.
  std::int64_t groups = 1;
  Epilogue epilogue;
  Result result = Result::y;
};

using Problem = std::variant<Matmul, Convolution>;

/// Nothing for a built-in op that no vendor library has.
std::optional<Problem> problem_of(const gen::Program& built_in);

/// Nothing unless the job is raced against a vendor's library. Only a GPU's has fp8.
std::optional<Problem> vendor_problem_of(const Job& job, bool is_gpu);

}  // namespace kprof::bench
