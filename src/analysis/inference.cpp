#include <algorithm>
#include <map>

#include "analysis/passes.h"
#include "analysis/run_matcher.h"

// Kernels that were queued before profiling began, or replayed by a graph, have no op. But a training loop
// repeats itself, so the same run of kernels is often in the trace with its ops.

namespace kprof {
namespace {

bool lacks_op(const Call& call) {
  const auto* none = std::get_if<NoCost>(call.estimate);
  return none && (none->gap == Gap::no_launch_record || none->gap == Gap::graph_replay);
}

bool has_op(const Call& call) { return call.op != absent && !lacks_op(call); }

/// The kernels of each stream in order, one stream after another. Graphs spread over streams as they like, so
/// each device's replays are one lane.
struct Sequence {
  std::vector<RunMatcher::Item> items;
  std::vector<Index> launches;      // by place
  std::vector<std::size_t> places;  // by launch; zero for what is no kernel
  std::vector<std::size_t> lane_ends;

  explicit Sequence(const Analysis& analysis) : places(analysis.launches.size()) {
    const Trace& trace = analysis.trace;
    std::map<std::array<std::int64_t, 3>, std::vector<Index>> lanes;
    std::vector<bool> lacks_geometry(trace.strings.size());
    for (Index i = 0; i < std::ssize(trace.activities); ++i) {
      const Activity& kernel = trace.activities[i];
      if (kernel.kind != Activity::Kind::kernel) continue;
      lanes[{kernel.process, kernel.device, kernel.in_graph ? INT64_MIN : kernel.stream}].push_back(i);
      if (kernel.geometry.grid[0] == 0) lacks_geometry[static_cast<std::size_t>(kernel.name)] = true;
    }

    std::map<std::tuple<StringId, Geometry::Extent, Geometry::Extent>, std::uint32_t> tokens;
    add(absent, {RunMatcher::edge, false});
    for (const auto& [lane, members] : lanes) {
      for (const Index i : members) {
        const Activity& kernel = trace.activities[i];
        const Geometry geometry =
            lacks_geometry[static_cast<std::size_t>(kernel.name)] ? Geometry() : kernel.geometry;
        const auto token =
            tokens.try_emplace({kernel.name, geometry.grid, geometry.block}, tokens.size() + 1).first;
        places[i] = items.size();
        add(i, {token->second, has_op(analysis.calls[analysis.launches[i].call])});
      }
      lane_ends.push_back(items.size());
      add(absent, {RunMatcher::edge, false});
    }
  }

  void add(Index launch, RunMatcher::Item item) {
    launches.push_back(launch);
    items.push_back(item);
  }

  bool in_one_lane(std::size_t a, std::size_t b) const {
    return std::ranges::upper_bound(lane_ends, a) == std::ranges::upper_bound(lane_ends, b);
  }
};

/// What all the matching kernels have in common.
struct Twin {
  Index launch = absent;
  StringId caller{};
  Context context;
  std::size_t first_of_call = 0;  // counted from the start of the run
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
      for (std::size_t i = 0; i < match.length; ++i)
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
           (first.cost()->work == second.cost()->work && first.cost()->params == second.cost()->params);
  }

  /// A call that the match cuts in two would get its cost without all its time, so it is left out.
  Twin twin_at(const RunMatcher::Match& match, std::size_t offset, std::size_t match_start) const {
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
      const Call& call = call_of(other);
      keep_if_same(twin.caller, call.caller);
      keep_if_same(twin.context.direction, call.context.direction);
      keep_if_same(twin.context.module, call.context.module);
      keep_if_same(twin.context.source, call.context.source);
      keep_if_same(twin.context.range, call.context.range);
    }
    return twin;
  }

  void adopt(std::size_t begin, const std::vector<Twin>& twins) {
    for (std::size_t i = 0; i < twins.size(); ++i) {
      const Twin& twin = twins[i];
      if (twin.launch == absent || twins[twin.first_of_call].launch == absent) continue;
      const Index launch = sequence_.launches[begin + i];
      copy_op(launch, twin);
      if (twin.first_of_call != i) move_to_call_of(launch, sequence_.launches[begin + twin.first_of_call]);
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

  void drop_emptied_calls() {
    std::erase_if(analysis_.calls, [](const Call& call) { return call.launches.empty(); });
    for (Index i = 0; i < std::ssize(analysis_.calls); ++i) {
      for (const Index launch : analysis_.calls[i].launches) analysis_.launches[launch].call = i;
    }
  }

  Analysis& analysis_;
  const Sequence sequence_{analysis_};
  RunMatcher matcher_{sequence_.items};
  std::map<std::vector<std::size_t>, std::vector<Twin>> known_runs_;
};

}  // namespace

void infer_ops(Analysis& analysis) {
  if (std::ranges::any_of(analysis.calls, lacks_op) && std::ranges::any_of(analysis.calls, has_op))
    Inference(analysis).run();
}

}  // namespace kprof
