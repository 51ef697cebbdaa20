#include "parsers/kineto/rank_sorter.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "core/text.h"

namespace kprof {
namespace {

constexpr std::string_view punctuation = " _-:=#/|.,()[]";
constexpr std::string_view digits = "0123456789";

std::string_view without_punctuation(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(punctuation), text.size()));
  return text.substr(0, text.find_last_not_of(punctuation) + 1);
}

/// Removes the number from the front of `text`.
std::optional<std::int64_t> take_number(std::string_view& text) {
  const std::string_view number = text.substr(0, text.find_first_not_of(digits));
  text.remove_prefix(number.size());
  return parse_number<std::int32_t>(number);
}

LabelledProcess split_parallel_label(std::string_view text) {
  const std::size_t end = text.find(']');
  const auto number_after = [label = text.substr(0, end)](std::string_view key) {
    std::string_view rest = label.substr(std::min(label.find(key), label.size()));
    return consume_prefix(rest, key) ? take_number(rest) : std::nullopt;
  };
  const std::optional<std::int64_t> rank = number_after("TP");
  if (!rank || end == std::string_view::npos) return {.process = text};
  return {{number_after("PP").value_or(0), number_after("DP").value_or(0), *rank},
          without_punctuation(text.substr(end))};
}

std::size_t distinct_parts(const PartsOfRecords& list, auto key_of_part) {
  std::set<decltype(key_of_part(0))> keys;
  for (const PartsOfRecords::Run& run : list.runs()) keys.insert(key_of_part(run.part));
  return keys.size();
}

/// Labels that count within a stage or a replica repeat their numbers, and are numbered in order instead.
std::vector<std::optional<std::int64_t>> number_ranks(const std::vector<RankLabel>& labels) {
  std::set<std::int64_t> numbers;
  bool repeats = false;
  for (const RankLabel& label : labels) repeats |= label.is_known() && !numbers.insert(label.rank).second;
  std::vector<std::optional<std::int64_t>> ranks(labels.size());
  std::int64_t next = 0;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (labels[i].is_known()) ranks[i] = repeats ? next++ : labels[i].rank;
  }
  return ranks;
}

}  // namespace

LabelledProcess split_rank_label(std::string_view text) {
  constexpr std::string_view word = "rank";
  if (text.starts_with("[TP")) return split_parallel_label(text);
  const std::size_t position = to_lower(text).find(word);
  if (position == std::string::npos) return {.process = text};
  std::string_view after = without_punctuation(text.substr(position + word.size()));
  const std::optional<std::int64_t> rank = take_number(after);
  if (!rank) return {.process = text};
  after = without_punctuation(after);
  return {{.rank = *rank}, after.empty() ? without_punctuation(text.substr(0, position)) : after};
}

void PartsOfRecords::set_from(std::size_t position, int part) {
  if (runs_.empty() || runs_.back().part != part) runs_.push_back({position, part});
}

int PartsOfRecords::operator[](std::size_t position) const {
  return std::prev(std::ranges::upper_bound(runs_, position, {}, &Run::first))->part;
}

void RankSorter::add(RecordList list, std::size_t position, const Source& source) {
  const bool is_on_device = list == RecordList::activities || list == RecordList::dependencies;
  const bool is_launch = is_on_device || list == RecordList::api_calls;
  const bool states_rank = source.stated_rank != absent;
  launches_state_rank_ |= is_launch && states_rank;
  if (list == RecordList::spans) ++(states_rank ? spans_with_rank_ : spans_without_rank_);
  if (list == RecordList::spans || list == RecordList::api_calls) host_process_ = source.process;

  const Lane lane{source, is_on_device, is_on_device ? host_process_ : absent};
  PartsOfRecords& records = lists_[static_cast<std::size_t>(list)];
  if (!records.runs().empty() && lanes_[records.runs().back().part] == lane) return;
  const auto [entry, is_new] = lane_numbers_.try_emplace(lane, static_cast<int>(lanes_.size()));
  if (is_new) lanes_.push_back(lane);
  records.set_from(position, entry->second);
}

std::vector<RankLabel> RankSorter::label_lanes() const {
  // A few ops of an ordinary trace may have a keyword argument of that name.
  const bool is_rank_stated = launches_state_rank_ || spans_with_rank_ > spans_without_rank_;
  std::vector<RankLabel> labels;
  std::map<std::pair<std::int64_t, bool>, std::set<RankLabel>> labels_of_process;
  for (const Lane& lane : lanes_) {
    RankLabel& label = labels.emplace_back(lane.source.label);
    const auto named = process_labels_.find(lane.source.process);
    if (!label.is_known() && is_rank_stated) label.rank = lane.source.stated_rank;
    if (!label.is_known() && named != process_labels_.end()) label = named->second;
    if (label.is_known()) labels_of_process[{lane.source.process, lane.is_on_device}].insert(label);
  }
  for (std::size_t i = 0; i < lanes_.size(); ++i) {
    const std::set<RankLabel>& others = labels_of_process[{lanes_[i].source.process, lanes_[i].is_on_device}];
    if (!labels[i].is_known() && others.size() == 1) labels[i] = *others.begin();
  }
  return labels;
}

RankSorter::Owners RankSorter::find_owners(const Trace& trace) const {
  std::set<std::int64_t> launchers;
  for (const PartsOfRecords::Run& run : lanes_of(RecordList::api_calls).runs())
    launchers.insert(lanes_[run.part].source.process);
  const std::vector<RankLabel> labels = label_lanes();
  Owners owners(lanes_.size());
  for (std::size_t i = 0; i < lanes_.size(); ++i) {
    if (labels[i].is_known()) {
      owners[i] = {labels[i]};
    } else if (!lanes_[i].is_on_device && launchers.contains(lanes_[i].source.process)) {
      owners[i] = {.process = lanes_[i].source.process};
    }
  }
  const auto owner_of = [&](int lane) { return owners[lane]; };
  const bool lacks_ranks = std::ranges::any_of(labels, [](RankLabel label) { return !label.is_known(); });
  const bool has_ranks = std::ranges::any_of(labels, &RankLabel::is_known);
  if (lacks_ranks && (has_ranks || distinct_parts(lanes_of(RecordList::api_calls), owner_of) > 1))
    match_devices_to_hosts(trace, owners);
  return owners;
}

/// A device's records go to the host that made most of their launches in time. Ranks that run in step tie at
/// that. Then the order of the file decides, if it has one host after another, and else that of the pids.
void RankSorter::match_devices_to_hosts(const Trace& trace, Owners& owners) const {
  const PartsOfRecords& calls = lanes_of(RecordList::api_calls);
  const bool is_in_turn =
      distinct_parts(calls, [&](int lane) { return lanes_[lane].source.process; }) == calls.runs().size();
  const auto device_of = [&](int lane) {
    return Lane{lanes_[lane].source, true, is_in_turn ? lanes_[lane].preceding_process : absent};
  };
  std::multimap<std::int64_t, std::size_t> by_correlation;
  for (std::size_t i = 0; i < trace.api_calls.size(); ++i) {
    if (const std::int64_t id = trace.api_calls.at(i).correlation; id != absent)
      by_correlation.emplace(id, i);
  }
  std::map<Lane, std::map<int, std::int64_t>> votes;  // for the lanes of hosts
  for (std::size_t i = 0; i < trace.activities.size(); ++i) {
    constexpr int most_hosts = 1024;
    const Activity& activity = trace.activities.at(i);
    auto& of_device = votes[device_of(lanes_of(RecordList::activities)[i])];
    auto [call, end] = by_correlation.equal_range(activity.correlation);
    for (int tried = 0; call != end && tried < most_hosts; ++call, ++tried)
      of_device[calls[call->second]] += trace.api_calls.at(call->second).start <= activity.start ? 2 : 1;
  }

  std::map<Lane, int> hosts;
  std::set<int> taken;
  for (const auto& [device, candidates] : votes) {
    if (candidates.empty()) continue;
    const auto fitness = [&, preceding = device.preceding_process](const auto& candidate) {
      const std::int64_t process = lanes_[candidate.first].source.process;
      return std::tuple(candidate.second, process == preceding, !taken.contains(candidate.first), ~process);
    };
    taken.insert(hosts[device] = std::ranges::max_element(candidates, {}, fitness)->first);
  }
  for (int lane = 0; lane < std::ssize(lanes_); ++lane) {
    const auto host = lanes_[lane].is_on_device ? hosts.find(device_of(lane)) : hosts.end();
    if (host == hosts.end()) continue;
    const std::optional<Owner> of_host = owners[host->second];
    if (!owners[lane]) {
      owners[lane] = of_host;
    } else if (!of_host->label.is_known()) {  // only the kernels state their rank
      std::ranges::replace(owners, of_host, std::optional(owners[lane]));
    }
  }
}

FileParts RankSorter::sort(const Trace& trace) const {
  const Owners owners = find_owners(trace);
  std::map<Owner, int> parts;
  for (const std::optional<Owner>& owner : owners) {
    if (owner) parts.emplace(*owner, 0);
  }
  if (parts.empty()) parts.emplace(Owner(), 0);
  std::vector<RankLabel> labels;
  for (auto& [owner, part] : parts) {
    part = static_cast<int>(labels.size());
    labels.push_back(owner.label);
  }

  FileParts result{.ranks = number_ranks(labels)};
  for (std::size_t list = 0; list < record_list_count; ++list) {
    // A record that nothing ties to a part stays with the one before it, since no kernel may be dropped.
    result.lists[list].set_from(0, 0);
    for (const auto& [first, lane] : lists_[list].runs()) {
      if (owners[lane]) result.lists[list].set_from(first, parts.at(*owners[lane]));
    }
  }
  return result;
}

}  // namespace kprof
