#include "record/cupti/kernel_code.h"

#include "record/cupti/cubin_scan.h"
#include "trace/recording_schema.h"

namespace kprof::record {
namespace {

constexpr std::hash<std::string_view> hash;

/// Kernel records name no module, and autotuners load different code under one name.
std::string_view reconcile(std::string_view earlier, std::string_view later) {
  using recording::matrix_instruction::ambiguous, recording::matrix_instruction::none;
  const bool disagree = earlier.empty() != later.empty() || (earlier == none) != (later == none);
  return disagree ? ambiguous : earlier;
}

}  // namespace

void KernelCode::scan_module(std::string_view cubin) {
  const std::vector<ScannedKernel> kernels = scan_cubin(cubin);
  const std::scoped_lock lock(mutex_);
  for (const ScannedKernel& kernel : kernels) {
    const std::string_view found = kernel.matrix_instruction.value_or("");
    std::string_view& known = instructions_.try_emplace(hash(kernel.name), found).first->second;
    known = reconcile(known, found);
  }
}

std::string_view KernelCode::matrix_instruction(std::string_view kernel) const {
  const std::size_t key = hash(kernel);
  const std::scoped_lock lock(mutex_);
  const auto found = instructions_.find(key);
  return found == instructions_.end() ? std::string_view() : found->second;
}

}  // namespace kprof::record
