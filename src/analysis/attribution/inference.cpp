#include <algorithm>
#include <map>
#include <set>

#include "analysis/attribution/kernel_sequence.h"
#include "analysis/passes.h"

// Kernels that were queued before profiling began, or replayed by a graph, have no op. But a training loop
// repeats itself, so the same run of kernels is often in the trace with its ops.
//
//     unknown   gemm_a  gelu  gemm_b                    <- takes addmm, gelu and addmm
//     known     norm    gemm_a  gelu  gemm_b  add  ...
//
// If the run occurs in several places, they must all agree on an op and its sizes.

namespace kprof {
namespace {

/// The known kernel that an unknown one takes its op from, with what all such kernels have in common.
struct Donor {
  LaunchId launch = absent;
  StringId caller{};
  Context context;
  std::size_t first_of_call = 0;  // counted from the start of the run
  std::vector<LaunchId> matches;  // the first few of the kernels
};

class Inference {
 public:
  explicit Inference(CallTable table) : table_(std::move(table)) {}

  CallTable run() && {
    for (std::size_t begin = 1; begin < sequence_.items.size();) {
      std::size_t end = begin;
      while (is_unknown(end) && (end == begin || in_one_run(begin, end))) ++end;
      if (end > begin) adopt(begin, donors_of(begin, end));
      begin = std::max(end, begin + 1);
    }
    follow_graph_nodes();
    follow_other_streams();
    return std::move(table_).regrouped();
  }

 private:
  const Call& call_of(LaunchId launch) const { return table_.call_of(launch); }
  const Activity& kernel_at(std::size_t place) const { return activities_[sequence_.launches[place]]; }
  bool is_unknown(std::size_t place) const {
    return sequence_.launches[place] != absent && lacks_op(call_of(sequence_.launches[place]));
  }

  bool in_one_run(std::size_t a, std::size_t b) const {
    return !kernel_at(a).in_graph || kernel_at(a).correlation == kernel_at(b).correlation;
  }

  /// One for each kernel of the run, without a launch where there is none. Replays are worked out only once.
  const std::vector<Donor>& donors_of(std::size_t begin, std::size_t end) {
    const std::size_t from = begin - std::min(begin, RunMatcher::reach);
    std::vector<std::size_t> key{begin - from, end - begin};
    for (std::size_t i = from; i < std::min(end + RunMatcher::reach, sequence_.items.size()); ++i)
      key.push_back(sequence_.items[i].token);
    const auto [entry, is_new] = known_runs_.try_emplace(std::move(key), end - begin);
    if (!is_new) return entry->second;

    for (std::size_t place = begin; place < end;) {
      const RunMatcher::Match match = matcher_.longest_match(place, end);
      if (match.length < std::min(RunMatcher::telling_length, end - begin)) {
        ++place;
        continue;
      }
      const bool is_sure = rivals_agree(match);
      for (std::size_t i = 0; is_sure && i < match.length; ++i)
        entry->second[place - begin + i] = donor_at(match, i, place - begin);
      place += match.length;
    }
    return entry->second;
  }

  bool do_the_same(LaunchId a, LaunchId b) const {
    const Call& first = call_of(a);
    const Call& second = call_of(b);
    if (table_.op_of(first) != table_.op_of(second) || first.status() != second.status()) return false;
    return first.estimate == second.estimate || !first.cost() ||
           (first.cost()->work == second.cost()->work && first.cost()->problem == second.cost()->problem &&
            first.cost()->dtype == second.cost()->dtype);
  }

  /// A stream of equal kernels, such as collectives, matches itself at any shift.
  bool rivals_agree(const RunMatcher::Match& match) const {
    const std::size_t first = match.places.front();
    for (const auto& [place, length] : match.rivals) {
      for (std::size_t i = 0; i < length; ++i) {
        if (!do_the_same(sequence_.launches[first + i], sequence_.launches[place + i])) return false;
      }
    }
    return true;
  }

  /// A call that the match cuts in two would get its cost without all its time, so it is left out.
  Donor donor_at(const RunMatcher::Match& match, std::size_t offset, std::size_t match_start) const {
    constexpr std::size_t most_matches = 4;
    const std::size_t begin = match.places.front();
    const LaunchId launch = sequence_.launches[begin + offset];
    Donor donor{launch, call_of(launch).caller, call_of(launch).context, match_start + offset};
    for (const LaunchId sibling : call_of(launch).launches) {
      const std::size_t place = sequence_.places[sibling];
      if (place == 0 || !sequence_.in_one_stream(place, begin)) continue;
      if (place < begin || place >= begin + match.length) return {};
      donor.first_of_call = std::min(donor.first_of_call, match_start + place - begin);
    }
    const auto keep_if_same = [](auto& kept, auto other) { kept = kept == other ? kept : decltype(other){}; };
    for (const std::size_t place : match.places) {
      const LaunchId other = sequence_.launches[place + offset];
      if (!do_the_same(launch, other)) return {};
      if (donor.matches.size() < most_matches) donor.matches.push_back(other);
      const Call& call = call_of(other);
      keep_if_same(donor.caller, call.caller);
      keep_if_same(donor.context.direction, call.context.direction);
      keep_if_same(donor.context.module, call.context.module);
      keep_if_same(donor.context.source, call.context.source);
      keep_if_same(donor.context.range, call.context.range);
    }
    return donor;
  }

  /// Two serving steps may run the same kernels on different tokens, and attend to different keys.
  bool works_on_as_much(LaunchId launch, LaunchId donor) const {
    const Batch* own = call_of(launch).batch;
    const Batch* other = call_of(donor).batch;
    return !own || !other || own == other ||
           (own->tokens() == other->tokens() && table_.launches[donor].family != Family::attention);
  }

  /// A collective's time is mostly waiting.
  bool takes_as_long(LaunchId launch, const Donor& donor) const {
    const auto is_near = [&](LaunchId match) {
      return take_as_long(activities_[launch].duration, activities_[match].duration);
    };
    return table_.launches[launch].family == Family::communication ||
           std::ranges::any_of(donor.matches, is_near);
  }

  void adopt(std::size_t begin, const std::vector<Donor>& donors) {
    for (std::size_t i = 0; i < donors.size(); ++i) {
      const Donor& donor = donors[i];
      const LaunchId launch = sequence_.launches[begin + i];
      if (donor.launch == absent || !takes_as_long(launch, donor) || !works_on_as_much(launch, donor.launch))
        continue;
      copy_op(launch, donor);
      donors_by_launch_[launch] = &donor;
      const LaunchId first = sequence_.launches[begin + donor.first_of_call];
      if (first == launch || !donors_by_launch_[first]) continue;
      table_.launches[launch].call = table_.launches[first].call;
      joined_.insert(table_.launches[first].call);
    }
  }

  void copy_op(LaunchId launch, const Donor& donor) {
    table_.launches[launch].work = table_.launches[donor.launch].work;
    table_.launches[launch].family = table_.launches[donor.launch].family;
    const Call& model = call_of(donor.launch);
    Call& call = table_.calls[table_.launches[launch].call];
    call.attribution = Attribution::inferred;
    call.op = model.op;
    call.op_name = model.op_name;
    call.op_class = model.op_class;
    call.estimate = model.estimate;
    call.caller = donor.caller;
    call.context = donor.context;
  }

  bool is_alone(LaunchId launch) const {
    return call_of(launch).launches.size() == 1 && !joined_.contains(table_.launches[launch].call);
  }

  /// A node is the same kernel in every replay, also in one that the trace cuts too short to match.
  void follow_graph_nodes() {
    const auto node_of = [&](LaunchId i) {
      const Activity& kernel = activities_[i];
      return std::tuple(kernel.process, kernel.graph, kernel.graph_node, kernel.name);
    };
    std::vector<LaunchId> unknown;
    std::map<decltype(node_of(absent)), LaunchId> inferred;
    for (const LaunchId i : sequence_.launches) {
      if (i == absent || activities_[i].graph_node == absent) continue;
      if (lacks_op(call_of(i))) unknown.push_back(i);
      if (has_op(call_of(i)) && is_alone(i)) inferred.emplace(node_of(i), i);
    }
    for (const LaunchId i : unknown) {
      const auto donor = inferred.find(node_of(i));
      if (donor != inferred.end() && works_on_as_much(i, donor->second))
        copy_op(i, {donor->second, call_of(donor->second).caller, call_of(donor->second).context});
    }
  }

  /// A stream of collectives says little by itself, but it keeps time with the streams beside it. So look for
  /// the same kernel at the same time from each match of an inferred neighbour. Two or more must agree.
  void follow_other_streams() {
    for (const LaunchId i : activities_.ids()) {
      const Activity& own = activities_[i];
      if (sequence_.places[i] == 0 || !lacks_op(call_of(i)) || own.in_graph || !own.start) continue;
      const LaunchId neighbour = inferred_neighbour(i);
      if (neighbour == absent) continue;
      std::set<LaunchId> found;
      for (const LaunchId match : donors_by_launch_[neighbour]->matches) {
        const Total time =
            Total{activities_[match].start.value_or(0)} + *own.start - *activities_[neighbour].start;
        found.insert(sequence_.known_kernel_near(i, activities_[match], time));
      }
      const LaunchId first = *found.begin();
      const auto agrees = [&](LaunchId other) { return is_alone(other) && do_the_same(first, other); };
      if (found.size() > 1 && first != absent && std::ranges::all_of(found, agrees)) {
        copy_op(i, {first, call_of(first).caller, {.direction = call_of(first).context.direction}});
      }
    }
  }

  /// The nearest kernel on another stream of the device that has been matched, and before it if possible.
  LaunchId inferred_neighbour(LaunchId launch) const {
    constexpr int farthest = 64;
    const Activity& own = activities_[launch];
    for (const int direction : {-1, 1}) {
      for (int distance = 0; distance < farthest; ++distance) {
        const int position = static_cast<int>(launch) + direction * distance;
        if (position < 0 || position >= std::ssize(activities_)) break;
        const auto i = LaunchId(position);
        const Activity& other = activities_[i];
        const bool is_beside =
            other.process == own.process && other.device == own.device && other.stream != own.stream;
        if (is_beside && other.start && donors_by_launch_[i]) return i;
      }
    }
    return absent;
  }

  CallTable table_;
  const ByLaunch<Activity>& activities_ = table_.trace.activities;
  std::set<CallId> joined_;  // those that have taken in other calls' launches
  const KernelSequence sequence_{table_};
  RunMatcher matcher_{sequence_.items};
  std::map<std::vector<std::size_t>, std::vector<Donor>> known_runs_;
  ByLaunch<const Donor*> donors_by_launch_ = ByLaunch<const Donor*>(table_.launches.size());
};

}  // namespace

CallTable infer_ops(CallTable table) {
  if (table.is_host_only() || std::ranges::none_of(table.calls, lacks_op) ||
      std::ranges::none_of(table.calls, has_op))
    return table;
  return Inference(std::move(table)).run();
}

}  // namespace kprof
