#include "analysis/replay/join.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/lists.h"

namespace kprof::replay {
namespace {

/// The ends of one collective differ by no more than its transfer takes, or than this part of a step.
constexpr double most_spread = 0.01;
/// Ends that are this close, in nanoseconds, are taken to be on one clock.
constexpr double strict_spread = 100'000;

using Weighted = std::pair<double, double>;  // a value and its weight

/// Zero for no values.
double weighted_median(std::vector<Weighted> values) {
  std::ranges::sort(values);
  double rest = 0;
  for (const auto& [value, weight] : values) rest += weight / 2;
  for (const auto& [value, weight] : values) {
    rest -= weight;
    if (rest <= 0) return value;
  }
  return 0;
}

/// The ranks that are in a group with another.
std::size_t count_in_company(const std::vector<std::uint32_t>& groups) {
  std::vector<bool> has_company(groups.size());
  for (std::size_t rank = 0; rank < groups.size(); ++rank) {
    if (groups[rank] != rank) has_company[rank] = has_company[groups[rank]] = true;
  }
  return std::ranges::count(has_company, true);
}

std::vector<const Leg*> legs_of_collectives(const std::vector<Leg>& legs) {
  std::vector<const Leg*> found;
  for (const Leg& leg : legs) {
    if (leg.collective != absent) found.push_back(&leg);
  }
  return found;
}

/// Works out a rank's ports in order.
class Ports {
 public:
  Ports(const Sketch& sketch, Sides delays) : sketch_(sketch), delays_(delays.begin(), delays.end()) {}

  /// The delay of that row, which can then be replaced by that of a collective's end.
  double& advance_to(std::int32_t row) {
    while (std::ssize(delays_) <= Sketch::first_row_port + row) {
      double delay = never;
      for (const std::int32_t end = sketch_.row_ends[delays_.size() - Sketch::first_row_port]; term_ < end;
           ++term_)
        delay = std::max(delay, delays_[sketch_.ports[term_]] + sketch_.offsets[term_]);
      delays_.push_back(delay);
    }
    return delays_.back();
  }

  Sides exits() {
    advance_to(static_cast<std::int32_t>(sketch_.row_ends.size()) - 1);
    return {delays_[delays_.size() - 2], delays_.back()};
  }

 private:
  const Sketch& sketch_;
  std::vector<double> delays_;
  std::int32_t term_ = 0;
};

}  // namespace

Peers::Peers(std::vector<std::span<const SharedStep>> ranks)
    : ranks_(std::move(ranks)), clocks_(ranks_.size()) {
  find_clocks();
  last_arrivals_.resize(ranks_.front().size());
  for (std::size_t step = 0; step < last_arrivals_.size(); ++step) {
    for (std::size_t place = 0; place < ranks_.front()[step].ends.size(); ++place) {
      matched_ += count_in_company(last_arrivals_[step].emplace_back(match(step, place, false)));
      count_ += ranks_.size();
    }
  }
}

double Peers::time_of(std::size_t rank, Nanoseconds time) const {
  const SharedStep& origin = ranks_.front().front();
  return static_cast<double>(Total{time} + ranks_[rank].front().epoch - origin.in[host] - origin.epoch) -
         clocks_[rank];
}

/// A collective ends at once on all its ranks. So ranks that are linked by such ends share a clock, and their
/// ends tell how that differs from the first rank's. Those of another group would mislead, so each counts by
/// how long one side waited for the other.
void Peers::find_clocks() {
  std::vector<std::size_t> links(ranks_.size());  // to an earlier rank with the same clock, or to itself
  std::iota(links.begin(), links.end(), 0);
  const auto first_of = [&](std::size_t rank) {
    while (links[rank] != rank) rank = links[rank] = links[links[rank]];
    return rank;
  };
  std::vector<std::vector<Weighted>> differences(ranks_.size());
  for (std::size_t step = 0; step < ranks_.front().size(); ++step) {
    for (std::size_t place = 0; place < ranks_.front()[step].ends.size(); ++place) {
      const std::vector<std::uint32_t> groups = match(step, place, true);
      const auto end_of = [&](std::size_t rank) { return time_of(rank, ranks_[rank][step].ends[place]); };
      const auto least_of = [&](std::size_t rank) {
        return static_cast<double>(ranks_[groups[rank]][step].durations[place]);
      };
      for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
        const auto [earlier, later] = std::minmax({first_of(rank), first_of(groups[rank])});
        links[later] = earlier;
        differences[rank].emplace_back(end_of(rank) - end_of(0), std::abs(least_of(rank) - least_of(0)) + 1);
      }
    }
  }
  for (std::size_t rank = 1; rank < ranks_.size(); ++rank)
    clocks_[rank] =
        first_of(rank) == rank ? weighted_median(std::move(differences[rank])) : clocks_[first_of(rank)];
}

/// Gives each rank the last of its group to arrive.
std::vector<std::uint32_t> Peers::match(std::size_t step, std::size_t place, bool is_strict) const {
  const auto end_of = [&](std::uint32_t rank) { return time_of(rank, ranks_[rank][step].ends[place]); };
  const auto duration_of = [&](std::uint32_t rank) {
    return static_cast<double>(ranks_[rank][step].durations[place]);
  };
  std::vector<std::uint32_t> order(ranks_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, end_of);
  const double usual_spread = std::max(most_spread * ranks_.front()[step].measured, strict_spread);

  std::vector<std::uint32_t> last_arrivals(ranks_.size());
  for (auto first = order.begin(); first != order.end();) {
    std::uint32_t last = *first;
    auto end = first + 1;
    for (; end != order.end(); ++end) {
      const double transfer = std::min(duration_of(last), duration_of(*end));
      if (end_of(*end) - end_of(*first) > (is_strict ? strict_spread : std::max(transfer, usual_spread)))
        break;
      if (duration_of(*end) < duration_of(last)) last = *end;
    }
    for (; first != end; ++first) last_arrivals[*first] = last;
  }
  return last_arrivals;
}

double Peers::latest(std::array<Nanoseconds, 2> SharedStep::* times, std::size_t step, Side side) const {
  double time = never;
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank)
    time = std::max(time, time_of(rank, (ranks_[rank][step].*times)[side]));
  return time;
}

void Peers::replay_step(std::size_t step, const std::vector<std::span<const Sketch>>& sketches,
                        std::vector<Sides>& delays) const {
  const std::size_t count = ranks_.size();
  std::vector<Ports> ports;
  ports.reserve(count);
  for (std::size_t rank = 0; rank < count; ++rank) ports.emplace_back(sketches[rank][step], delays[rank]);
  for (std::size_t place = 0; const std::vector<std::uint32_t>& last_arrivals : last_arrivals_[step]) {
    const auto start_of = [&](std::size_t rank) -> double& {
      return ports[rank].advance_to(sketches[rank][step].rows[place]);
    };
    const auto duration_of = [&](std::size_t rank) {
      return static_cast<double>(ranks_[rank][step].durations[place]);
    };
    // By each group's last arrival in the trace.
    std::vector<double> arrivals(count, never);
    std::vector<double> factors(count, -never);
    for (std::size_t rank = 0; rank < count; ++rank) {
      const std::uint32_t last = last_arrivals[rank];
      arrivals[last] = std::max(arrivals[last], start_of(rank) - (duration_of(rank) - duration_of(last)));
      factors[last] = std::min(factors[last], sketches[rank][step].factors[place]);
    }
    for (std::size_t rank = 0; rank < count; ++rank) {
      const std::uint32_t last = last_arrivals[rank];
      start_of(rank) = arrivals[last] + (factors[last] - 1) * duration_of(last);
    }
    ++place;
  }
  for (std::size_t rank = 0; rank < count; ++rank) delays[rank] = ports[rank].exits();
}

/// The ranks start level, since how late one was at first is itself a result of what is being changed.
Passage Peers::passage(const std::vector<std::span<const Sketch>>& sketches) const {
  const Sides in{latest(&SharedStep::in, 0, host), latest(&SharedStep::in, 0, device)};
  Passage result{.lead = in[device] - in[host], .is_alone = ranks_.front().front().is_alone};
  for (const Side from : {host, device}) {
    std::vector<Sides> delays(ranks_.size(), {never, never});
    for (std::size_t rank = 0; rank < ranks_.size(); ++rank)
      delays[rank][from] = in[from] - time_of(rank, ranks_[rank].front().in[from]);
    for (std::size_t step = 0; step < last_arrivals_.size(); ++step) replay_step(step, sketches, delays);
    result.from[from] = {never, never};
    for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
      for (const Side to : {host, device}) {
        const double end = time_of(rank, ranks_[rank].back().out[to]) + delays[rank][to];
        result.from[from][to] = std::max(result.from[from][to], end - in[from]);
      }
    }
  }
  return result;
}

void Peers::trace_path(Side end,
                       const std::function<void(std::size_t, const PathName&, double)>& visit) const {
  std::size_t rank = 0;
  for (std::size_t other = 1; other < ranks_.size(); ++other) {
    if (time_of(other, ranks_[other].back().out[end]) > time_of(rank, ranks_[rank].back().out[end]))
      rank = other;
  }
  std::int32_t port = end;
  for (std::size_t step = last_arrivals_.size(); step-- > 0;) {
    const auto legs_of = [&](std::size_t of_rank) -> const std::vector<Leg>& {
      return ranks_[of_rank][step].legs;
    };
    std::map<std::size_t, std::vector<const Leg*>> of_collectives;  // by rank
    for (const Leg* leg = &legs_of(rank).end()[port - 2];;
         leg = &legs_of(rank)[port - Sketch::first_row_port]) {
      if (const std::int32_t place = leg->collective; place != absent) {
        rank = last_arrivals_[step][place][rank];
        leg = cached(of_collectives, rank, [&] { return legs_of_collectives(legs_of(rank)); })[place];
        const SharedStep& own = ranks_[rank][step];
        visit(rank, own.names[leg->names.front()], static_cast<double>(own.durations[place]));
      }
      for (std::size_t i = 0; i < leg->names.size(); ++i)
        visit(rank, ranks_[rank][step].names[leg->names[i]], leg->times[i]);
      port = leg->from;
      if (port < Sketch::first_row_port) break;
    }
  }
}

}  // namespace kprof::replay
