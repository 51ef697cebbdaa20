#include "record/cupti/launch_ledger.h"

#include <algorithm>

namespace kprof::record {
namespace {

/// Far more calls than a GPU's queues hold. It bounds the memory that a silent CUPTI can cost.
constexpr std::size_t most_debts = 1 << 20;

}  // namespace

/// CUPTI's 32 bits wrap within a day of training. The id meant is the one nearest to the latest.
Correlation LaunchLedger::widen(std::uint32_t id) const {
  if (latest_ == 0) return id;
  return latest_ + static_cast<std::int32_t>(id - static_cast<std::uint32_t>(latest_));
}

Correlation LaunchLedger::call_began(std::uint32_t id, bool is_recorded, std::int64_t kernels) {
  const std::scoped_lock lock(mutex_);
  const Correlation correlation = widen(id);
  const bool was_recorded = wanted_from_.empty() || wanted_from_.rbegin()->second;
  if (is_recorded != was_recorded) wanted_from_[std::max(correlation, latest_ + 1)] = is_recorded;
  latest_ = std::max(latest_, correlation);

  // Threads get here out of order, so a call at the window's edge may lie among those of the other side.
  const auto change = wanted_from_.upper_bound(correlation);
  if (const bool is_wanted = change == wanted_from_.begin() || std::prev(change)->second;
      is_wanted != is_recorded) {
    wanted_from_.try_emplace(correlation + 1, is_wanted);
    wanted_from_[correlation] = is_recorded;
  }

  if (is_recorded && kernels > 0) owed_.insert_or_assign(owed_.end(), correlation, kernels);
  if (owed_.size() > most_debts) written_off_ += owed_.extract(owed_.begin()).mapped();
  return correlation;
}

void LaunchLedger::cancel(Correlation call) {
  const std::scoped_lock lock(mutex_);
  owed_.erase(call);
}

void LaunchLedger::kernel_arrived(Correlation call) {
  const std::scoped_lock lock(mutex_);
  if (const auto debt = owed_.find(call); debt != owed_.end() && --debt->second == 0) owed_.erase(debt);
}

std::optional<Correlation> LaunchLedger::wanted(std::uint32_t id) const {
  const std::scoped_lock lock(mutex_);
  const Correlation correlation = widen(id);
  // After a wrap, zero can be a call's own id.
  const bool is_of_no_call = id == 0 && !owed_.contains(correlation);
  const auto change = wanted_from_.upper_bound(is_of_no_call ? INT64_MAX : correlation);
  if (change != wanted_from_.begin() && !std::prev(change)->second) return std::nullopt;
  return is_of_no_call ? 0 : correlation;
}

Correlation LaunchLedger::latest() const {
  const std::scoped_lock lock(mutex_);
  return latest_;
}

std::int64_t LaunchLedger::missing_kernels() const {
  const std::scoped_lock lock(mutex_);
  std::int64_t missing = written_off_;
  for (const auto& [call, kernels] : owed_) missing += kernels;
  return missing;
}

std::optional<Correlation> LaunchLedger::oldest_debt() const {
  const std::scoped_lock lock(mutex_);
  return owed_.empty() ? std::nullopt : std::optional(owed_.begin()->first);
}

}  // namespace kprof::record
