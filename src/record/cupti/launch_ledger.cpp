#include "record/cupti/launch_ledger.h"

#include <algorithm>

#include "record/cupti/cubin_scan.h"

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

/// CUPTI's 32 bits wrap within a day of training. The id meant is the one nearest to the latest.
Correlation LaunchLedger::widen(std::uint32_t id) const {
  if (latest_ == 0) return id;
  return latest_ + static_cast<std::int32_t>(id - static_cast<std::uint32_t>(latest_));
}

Correlation LaunchLedger::call_began(std::uint32_t id, bool is_recorded) {
  const std::scoped_lock lock(mutex_);
  const Correlation correlation = widen(id);
  const bool was_recorded = wanted_from_.empty() || wanted_from_.rbegin()->second;
  if (is_recorded != was_recorded) wanted_from_[std::max(correlation, latest_ + 1)] = is_recorded;
  latest_ = std::max(latest_, correlation);
  return correlation;
}

void LaunchLedger::expect(ApiRole role, Correlation correlation) {
  const std::scoped_lock lock(mutex_);
  if (role == ApiRole::kernel) ++kernels_due_;
  if (role == ApiRole::graph) last_graph_launched_ = std::max(last_graph_launched_, correlation);
}

void LaunchLedger::node_captured(std::uint64_t node, Correlation call) {
  const std::scoped_lock lock(mutex_);
  captures_[node] = call;
}

void LaunchLedger::node_cloned(std::uint64_t original, std::uint64_t clone) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = captures_.find(original); found != captures_.end())
    captures_.insert_or_assign(clone, Correlation{found->second});
}

void LaunchLedger::scan_module(std::string_view cubin) {
  const std::vector<ScannedKernel> kernels = scan_cubin(cubin);
  const std::scoped_lock lock(mutex_);
  for (const ScannedKernel& kernel : kernels) {
    const std::string_view found = kernel.matrix_instruction.value_or("");
    std::string_view& known = instructions_.try_emplace(hash(kernel.name), found).first->second;
    known = reconcile(known, found);
  }
}

bool LaunchLedger::receive(event::Activity& launch, std::uint32_t id) {
  const std::scoped_lock lock(mutex_);
  launch.correlation = widen(id);
  const auto change = wanted_from_.upper_bound(launch.correlation);
  if (change != wanted_from_.begin() && !std::prev(change)->second) return false;

  if (const auto capture = captures_.find(launch.graph_node); capture != captures_.end())
    launch.capture = capture->second;
  if (launch.graph != 0) {
    last_graph_received_ = std::max(last_graph_received_, launch.correlation);
  } else if (launch.kind == recording::LaunchKind::kernel) {
    --kernels_due_;
  }
  return true;
}

std::string_view LaunchLedger::matrix_instruction(std::string_view kernel) const {
  const std::size_t key = hash(kernel);
  const std::scoped_lock lock(mutex_);
  const auto found = instructions_.find(key);
  return found == instructions_.end() ? std::string_view() : found->second;
}

std::int64_t LaunchLedger::missing_kernels() const {
  const std::scoped_lock lock(mutex_);
  return std::max<std::int64_t>(kernels_due_, 0);
}

bool LaunchLedger::is_settled() const {
  const std::scoped_lock lock(mutex_);
  return kernels_due_ <= 0 && last_graph_received_ >= last_graph_launched_;
}

}  // namespace kprof::record
