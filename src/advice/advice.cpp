#include "advice/advice.h"

#include <algorithm>
#include <array>
#include <functional>

#include "advice/rules.h"

namespace kprof::advice {
namespace {

/// One that would remove work goes before one that would speed it up.
constexpr std::array rules{
    &unfused_attention, &unfused_optimizer, &zeroed_gradients,    &layout_conversions, &f32_off_tensor_cores,
    &misaligned,        &excess_flops,      &excess_traffic,      &fusable_chains,     &too_few_blocks,
    &exposed_copies,    &pageable_copies,   &exposed_collectives, &host_syncs,         &launch_bound,
    &data_loading,      &host_work};

Adviser tell_all(const Background& background, const std::vector<std::any>& facts) {
  Adviser adviser(background);
  for (std::size_t i = 0; i < facts.size(); ++i) rules[i]->tell(facts[i], adviser);
  return adviser;
}

}  // namespace

Survey::Survey(const Analysis& analysis, const ByWindow<bool>& windows, const Choices* choices,
               Claimants* claimants) {
  background_.setup = setup_of(analysis);
  if (analysis.is_host_only() || std::ranges::count(windows, true) == 0) return;
  const Workload work(analysis, windows);
  background_.add(work);
  Ledger ledger(analysis);
  Adviser guess(background_);
  facts_.resize(rules.size());
  for (std::size_t i = 0; i < rules.size(); ++i) {
    rules[i]->gather(work, ledger, facts_[i], std::to_string(i));
    if (!choices) rules[i]->tell(facts_[i], guess);
    ledger.book(choices ? *choices : guess.choices());
  }
  if (claimants) *claimants = ledger.claimants();
  booked_ = ledger.contested(true);
  passed_over_ = ledger.contested(false);
}

void Survey::merge(Survey later) {
  merge_into(background_, later.background_);
  booked_.merge(later.booked_);
  passed_over_.merge(later.passed_over_);
  if (facts_.empty()) facts_.swap(later.facts_);
  for (std::size_t i = 0; i < later.facts_.size(); ++i) rules[i]->merge(facts_[i], later.facts_[i]);
}

Choices Survey::choices() const { return tell_all(background_, facts_).choices(); }

bool Survey::agrees_with(const Choices& choices) const {
  const auto is_chosen = [&](const std::string& id) { return choices.contains(id); };
  return std::ranges::all_of(booked_, is_chosen) && std::ranges::none_of(passed_over_, is_chosen);
}

std::vector<Finding> Survey::findings() const {
  std::vector<Finding> findings = tell_all(background_, facts_).findings();
  std::ranges::stable_sort(findings, std::greater(), &Finding::stake);
  return findings;
}

}  // namespace kprof::advice
