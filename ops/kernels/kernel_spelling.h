#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kprof {

/// What all profilers' spellings of a demangled kernel name have in common. Nsight Compute leaves out
/// namespaces, or all but the function, and has its own way with values and lambdas:
///
///     void at::native::(anonymous namespace)::fill<4u, true, at::Half>(int, at::Half*)
///     void at::native::<unnamed>::fill<(unsigned int)4, (bool)1, at::Half>(int, T3 *)
///     void unnamed>::fill<4, 1, Half>(int, T3 *)
///     fill
class KernelSpelling {
 public:
  explicit KernelSpelling(std::string_view name);

  const std::string& function() const { return function_; }
  /// The functions are equal, and one has all the other's template arguments.
  bool may_be(const KernelSpelling& other) const;

 private:
  std::string function_;
  std::vector<std::string> words_;
};

}  // namespace kprof
