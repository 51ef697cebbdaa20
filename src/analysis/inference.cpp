#include <algorithm>
#include <map>
#include <set>

#include "analysis/kernel_sequence.h"
#include "analysis/passes.h"

// Kernels that were queued before profiling began, or replayed by a graph, have no op. But a training loop
// repeats itself, so the same run of kernels is often in the trace with its ops.

namespace kprof {
namespace {

/// What all the matching kernels have in common.
struct Twin {
  Index launch = absent;
  StringId caller{};
  Context context;
  std::size_t first_of_call = 0;  // counted from the start of the run
  std::vector<Index> matches;     // the first few of the kernels
};

class Inference {
 public:
  explicit Inference(Analysis& analysis) : analysis_(analysis) {}

  void run() {
    for (std::size_t begin = 1; begin < sequence_.items.size();) {
      std::size_t end = begin;
      while (is_unknown(end) && (end == begin || in_one_run(begin, end))) ++end;
      if (end > begin) adopt(begin, twins_of(begin, end));
      begin = std::max(end, begin + 1);
    }
    follow_graph_nodes();
    follow_other_streams();
    drop_emptied_calls();
  }

 private:
  Call& call_of(Index launch) const { return analysis_.calls[analysis_.launches[launch].call]; }
  const Activity& kernel_at(std::size_t place) const {
    return analysis_.trace.activities[sequence_.launches[place]];
  }
  bool is_unknown(std::size_t place) const {
    return sequence_.launches[place] != absent && lacks_op(call_of(sequence_.launches[place]));
  }

  bool in_one_run(std::size_t a, std::size_t b) const {
    return !kernel_at(a).in_graph || kernel_at(a).correlation == kernel_at(b).correlation;
  }

  /// One for each kernel of the run, without a launch where there is none. Replays are worked out only once.
  const std::vector<Twin>& twins_of(std::size_t begin, std::size_t end) {
    const std::size_t from = begin - std::min(begin, RunMatcher::reach);
    std::vector<std::size_t> key{begin - from, end - begin};
    for (std::size_t i = from; i < std::min(end + RunMatcher::reach, sequence_.items.size()); ++i)
      key.push_back(sequence_.items[i].token);
    const auto [entry, is_new] = known_runs_.try_emplace(std::move(key), end - begin);
    if (!is_new) return entry->second;

    constexpr std::size_t telling_length = 3;
    for (std::size_t place = begin; place < end;) {
      const RunMatcher::Match match = matcher_.longest_match(place, end);
      if (match.length < std::min(telling_length, end - begin)) {
        ++place;
        continue;
      }
      const bool is_sure = rivals_agree(match);
      for (std::size_t i = 0; is_sure && i < match.length; ++i)
        entry->second[place - begin + i] = twin_at(match, i, place - begin);
      place += match.length;
    }
    return entry->second;
  }

  bool do_the_same(Index a, Index b) const {
    const Call& first = call_of(a);
    const Call& second = call_of(b);
    if (analysis_.op_of(first) != analysis_.op_of(second) || first.status() != second.status()) return false;
    return first.estimate == second.estimate || !first.cost() ||
           (first.cost()->work == second.cost()->work && first.cost()->problem == second.cost()->problem &&
            first.cost()->dtype == second.cost()->dtype);
  }

  /// A stream of equal kernels, such as collectives, matches itself at any shift.
  bool rivals_agree(const RunMatcher::Match& match) const {
    for (const auto& [place, length] : match.rivals) {
      for (std::size_t i = 0; i < length; ++i) {
        if (!do_the_same(sequence_.launches[match.places.front() + i], sequence_.launches[place + i]))
          return false;
      }
    }
    return true;
  }

  /// A call that the match cuts in two would get its cost without all its time, so it is left out.
  Twin twin_at(const RunMatcher::Match& match, std::size_t offset, std::size_t match_start) const {
    constexpr std::size_t most_matches = 4;
    const std::size_t begin = match.places.front();
    const Index launch = sequence_.launches[begin + offset];
    Twin twin{launch, call_of(launch).caller, call_of(launch).context, match_start + offset};
    for (const Index sibling : call_of(launch).launches) {
      const std::size_t place = sequence_.places[sibling];
      if (place == 0 || !sequence_.in_one_lane(place, begin)) continue;
      if (place < begin || place >= begin + match.length) return {};
      twin.first_of_call = std::min(twin.first_of_call, match_start + place - begin);
    }
    const auto keep_if_same = [](auto& kept, auto other) { kept = kept == other ? kept : decltype(other){}; };
    for (const std::size_t place : match.places) {
      const Index other = sequence_.launches[place + offset];
      if (!do_the_same(launch, other)) return {};
      if (twin.matches.size() < most_matches) twin.matches.push_back(other);
      const Call& call = call_of(other);
      keep_if_same(twin.caller, call.caller);
      keep_if_same(twin.context.direction, call.context.direction);
      keep_if_same(twin.context.module, call.context.module);
      keep_if_same(twin.context.source, call.context.source);
      keep_if_same(twin.context.range, call.context.range);
    }
    return twin;
  }

  /// A persistent kernel has the same grid for every shape, so only its time gives another shape away. A
  /// collective's time is mostly waiting.
  bool takes_as_long(Index launch, const Twin& twin) const {
    constexpr Nanoseconds noise = 100'000;
    const auto is_near = [&](Index match) {
      const auto [shorter, longer] = std::minmax(analysis_.trace.activities[launch].duration,
                                                 analysis_.trace.activities[match].duration);
      return longer - shorter <= noise || longer / 4 <= shorter;
    };
    return analysis_.launches[launch].family == Family::communication ||
           std::ranges::any_of(twin.matches, is_near);
  }

  void adopt(std::size_t begin, const std::vector<Twin>& twins) {
    for (std::size_t i = 0; i < twins.size(); ++i) {
      const Twin& twin = twins[i];
      const Index launch = sequence_.launches[begin + i];
      if (twin.launch == absent || !takes_as_long(launch, twin)) continue;
      copy_op(launch, twin);
      twins_by_launch_[launch] = &twin;
      if (twin.first_of_call != i && twins_by_launch_[sequence_.launches[begin + twin.first_of_call]])
        move_to_call_of(launch, sequence_.launches[begin + twin.first_of_call]);
    }
  }

  void copy_op(Index launch, const Twin& twin) {
    analysis_.launches[launch].work = analysis_.launches[twin.launch].work;
    analysis_.launches[launch].family = analysis_.launches[twin.launch].family;
    const Call& model = call_of(twin.launch);
    Call& call = call_of(launch);
    call.attribution = Attribution::inferred;
    call.op = model.op;
    call.op_class = model.op_class;
    call.estimate = model.estimate;
    call.caller = twin.caller;
    call.context = twin.context;
  }

  void move_to_call_of(Index launch, Index first) {
    call_of(launch).launches.clear();
    analysis_.launches[launch].call = analysis_.launches[first].call;
    call_of(first).launches.push_back(launch);
    call_of(first).duration += analysis_.trace.activities[launch].duration;
  }

  /// A node is the same kernel in every replay, also in one that the trace cuts too short to match.
  void follow_graph_nodes() {
    const auto node_of = [&](Index i) {
      const Activity& kernel = analysis_.trace.activities[i];
      return std::tuple(kernel.process, kernel.graph, kernel.graph_node, kernel.name);
    };
    std::vector<Index> unknown;
    std::map<decltype(node_of(0)), Index> inferred;
    for (const Index i : sequence_.launches) {
      if (i == absent || analysis_.trace.activities[i].graph_node == absent) continue;
      if (lacks_op(call_of(i))) unknown.push_back(i);
      if (has_op(call_of(i)) && call_of(i).launches.size() == 1) inferred.emplace(node_of(i), i);
    }
    for (const Index i : unknown) {
      const auto twin = inferred.find(node_of(i));
      if (twin != inferred.end())
        copy_op(i, {twin->second, call_of(twin->second).caller, call_of(twin->second).context});
    }
  }

  /// A stream of collectives says little by itself, but it keeps time with the streams beside it. So look for
  /// the same kernel at the same time from each match of an inferred neighbour. Two or more must agree.
  void follow_other_streams() {
    const std::vector<Activity>& activities = analysis_.trace.activities;
    for (Index i = 0; i < std::ssize(activities); ++i) {
      if (sequence_.places[i] == 0 || !lacks_op(call_of(i)) || activities[i].in_graph || !activities[i].start)
        continue;
      const Index neighbour = inferred_neighbour(i);
      if (neighbour == absent) continue;
      std::set<Index> found;
      for (const Index match : twins_by_launch_[neighbour]->matches) {
        const Total time =
            Total{activities[match].start.value_or(0)} + *activities[i].start - *activities[neighbour].start;
        found.insert(sequence_.known_kernel_near(i, activities[match], time));
      }
      const Index first = *found.begin();
      const auto agrees = [&](Index other) {
        return call_of(other).launches.size() == 1 && do_the_same(first, other);
      };
      if (found.size() > 1 && first != absent && std::ranges::all_of(found, agrees)) {
        copy_op(i, {first, call_of(first).caller, {.direction = call_of(first).context.direction}});
      }
    }
  }

  /// The nearest kernel on another stream of the device that has been matched, and before it if possible.
  Index inferred_neighbour(Index launch) const {
    constexpr Index farthest = 64;
    const std::vector<Activity>& activities = analysis_.trace.activities;
    const Activity& own = activities[launch];
    for (const Index direction : {-1, 1}) {
      for (Index i = launch; i >= 0 && i < std::ssize(activities) && std::abs(i - launch) < farthest;
           i += direction) {
        const Activity& other = activities[i];
        const bool is_beside =
            other.process == own.process && other.device == own.device && other.stream != own.stream;
        if (is_beside && other.start && twins_by_launch_[i]) return i;
      }
    }
    return absent;
  }

  void drop_emptied_calls() {
    std::erase_if(analysis_.calls, [](const Call& call) { return call.launches.empty(); });
    for (Index i = 0; i < std::ssize(analysis_.calls); ++i) {
      for (const Index launch : analysis_.calls[i].launches) analysis_.launches[launch].call = i;
    }
  }

  Analysis& analysis_;
  const KernelSequence sequence_{analysis_};
  RunMatcher matcher_{sequence_.items};
  std::map<std::vector<std::size_t>, std::vector<Twin>> known_runs_;
  std::vector<const Twin*> twins_by_launch_ = std::vector<const Twin*>(analysis_.launches.size());
};

}  // namespace

void infer_ops(Analysis& analysis) {
  if (std::ranges::any_of(analysis.calls, lacks_op) && std::ranges::any_of(analysis.calls, has_op))
    Inference(analysis).run();
}

}  // namespace kprof
