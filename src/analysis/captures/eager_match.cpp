#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/attribution/run_matcher.h"
#include "analysis/captures/replays.h"
#include "analysis/plain_products.h"
#include "core/lists.h"
#include "core/units.h"

// A job launches much the same kernels with a graph as without. So this does for two traces what `infer_ops`
// does within one.

namespace kprof {
namespace {

struct EagerKernel {
  const CaptureSource* source = nullptr;
  const Activity* kernel = nullptr;
  std::optional<Gemm> product;
};

class EagerMatcher {
 public:
  EagerMatcher(const Trace& trace, const std::vector<Replay>& replays) : trace_(trace), replays_(replays) {
    for (const Replay& replay : replays)
      has_grids_ &= trace.activities[replay.kernels.front()].geometry.grid[0] != 0;
    end_run();
  }

  void add(const CaptureSource& source) {
    std::map<std::array<std::int64_t, 3>, std::vector<const Activity*>> streams;
    for (const Activity& a : source.trace.activities) {
      if (a.kind == Activity::Kind::kernel && !a.in_graph && a.record != absent)
        streams[{a.process, a.device, a.stream}].push_back(&a);
    }
    PlainProducts products(source.trace, source.ops);
    for (const auto& [stream, kernels] : streams) {
      for (const Activity* kernel : kernels) {
        items_.push_back({token_of(source.trace, *kernel), true});
        eager_.push_back({&source, kernel, products.of(source.op_of(kernel->record))});
      }
      end_run();
    }
  }

  CaptureMatch run() && {
    if (items_.size() == 1) return {};
    // Each distinct replay is matched once.
    std::map<std::vector<std::uint32_t>, std::size_t> starts;
    const auto start_of = [&](const Replay& replay) {
      const auto tokens =
          transformed(replay.kernels, [&](LaunchId id) { return token_of(trace_, trace_.activities[id]); });
      return cached(starts, tokens, [&] { return add_unknown_run(tokens); });
    };
    const std::vector<std::size_t> places = transformed(replays_, start_of);
    RunMatcher matcher(items_);
    for (const auto& [tokens, start] : starts) match_run(matcher, start, start + tokens.size());

    // A kernel that is held up in one replay is still the same kernel.
    std::vector<Nanoseconds> shortest(items_.size(), max_time);
    for (std::size_t r = 0; r < replays_.size(); ++r) {
      for (std::size_t place = places[r]; const LaunchId id : replays_[r].kernels) {
        shortest[place] = std::min(shortest[place], trace_.activities[id].duration);
        ++place;
      }
    }

    CaptureMatch match;
    Total whole = 0;
    Total matched = 0;
    for (std::size_t r = 0; r < replays_.size(); ++r) {
      const bool has_its_batch = fits_batch(replays_[r], places[r]);
      for (std::size_t place = places[r]; const LaunchId id : replays_[r].kernels) {
        const Nanoseconds duration = trace_.activities[id].duration;
        whole += duration;
        const auto& [source, kernel, product] = eager_[place];
        const Nanoseconds least = shortest[place++];
        if (!has_its_batch || !kernel || !take_as_long(least, kernel->duration)) continue;
        match.links.push_back({id, &source->trace, kernel->record, true});
        matched += duration;
      }
    }
    if (2 * matched >= whole) return match;
    return {{},
            fmt::format("only {} of the replays' time is in kernels that it runs too, in one order and with "
                        "the same grids and batch",
                        human_share(share_of(matched, whole)))};
  }

 private:
  std::uint32_t token_of(const Trace& trace, const Activity& kernel) {
    const Geometry geometry = has_grids_ ? kernel.geometry : Geometry();
    return tokens_
        .try_emplace({trace.strings[kernel.name], geometry.grid, geometry.block}, tokens_.size() + 1)
        .first->second;
  }

  void end_run() {
    items_.push_back({RunMatcher::edge, false});
    eager_.resize(items_.size());
  }

  std::size_t add_unknown_run(const std::vector<std::uint32_t>& tokens) {
    const std::size_t start = items_.size();
    for (const std::uint32_t token : tokens) items_.push_back({token, false});
    end_run();
    return start;
  }

  /// Batches that differ a little run the same grids.
  bool fits_batch(const Replay& replay, std::size_t start) const {
    std::map<std::int64_t, int> by_rows;
    for (const EagerKernel& each : std::span(eager_).subspan(start, replay.kernels.size())) {
      if (each.product) ++by_rows[each.product->m];
    }
    return by_rows.empty() || replay.may_run_as(greatest(by_rows).first);
  }

  OpCall op_at(std::size_t place) const {
    return eager_[place].source->op_around(eager_[place].kernel->record);
  }

  /// Gives the run's places the eager kernels on whose ops all matches agree. Of layers that are alike, it
  /// takes the one after the last match.
  void match_run(RunMatcher& matcher, std::size_t begin, std::size_t end) {
    std::size_t reached = 0;
    for (std::size_t place = begin; place < end;) {
      const RunMatcher::Match match = matcher.longest_match(place, end);
      const bool tells = match.length >= std::min(RunMatcher::telling_length, end - begin);
      const auto distance = [&](std::size_t other) { return std::pair(other < reached, other); };
      const std::size_t next = tells ? std::ranges::min(match.places, {}, distance) : 0;
      if (tells) reached = next + match.length;
      for (std::size_t i = 0; tells && i < match.length; ++i) {
        const std::size_t first = next + i;
        const auto agrees = [&](std::size_t other) { return are_alike(op_at(first), op_at(other + i)); };
        if (std::ranges::all_of(match.places, agrees)) eager_[place + i] = eager_[first];
      }
      place += tells ? match.length : 1;
    }
  }

  const Trace& trace_;
  const std::vector<Replay>& replays_;
  bool has_grids_ = true;  // ROCm's replays have none
  std::map<std::tuple<std::string_view, Geometry::Extent, Geometry::Extent>, std::uint32_t> tokens_;
  std::vector<RunMatcher::Item> items_;
  std::vector<EagerKernel> eager_;  // by item
};

}  // namespace

CaptureMatch match_eager_runs(const Trace& trace, const std::vector<Replay>& replays,
                              const std::vector<CaptureSource>& sources) {
  EagerMatcher matcher(trace, replays);
  for (const CaptureSource& source : sources) matcher.add(source);
  return std::move(matcher).run();
}

}  // namespace kprof
