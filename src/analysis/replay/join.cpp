#include "analysis/replay/join.h"

#include <algorithm>
#include <numeric>

#include "core/statistics.h"

namespace kprof::replay {
namespace {

/// The ends of one collective differ by no more than its transfer takes, or than this part of a step.
constexpr double most_spread = 0.01;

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
    for (std::size_t place = 0; place < ranks_.front()[step].ends.size(); ++place) match(step, place);
  }
}

double Peers::time_of(std::size_t rank, Nanoseconds time) const {
  return static_cast<double>(time - ranks_[rank].front().in[host]) - clocks_[rank];
}

/// Collectives end at once on all their ranks, so their ends tell how the clocks differ.
void Peers::find_clocks() {
  for (std::size_t rank = 1; rank < ranks_.size(); ++rank) {
    std::vector<double> differences;
    for (std::size_t step = 0; step < ranks_[rank].size(); ++step) {
      for (std::size_t place = 0; const Nanoseconds end : ranks_[rank][step].ends)
        differences.push_back(time_of(rank, end) - time_of(0, ranks_.front()[step].ends[place++]));
    }
    if (!differences.empty()) clocks_[rank] = median(std::move(differences));
  }
}

void Peers::match(std::size_t step, std::size_t place) {
  const auto end_of = [&](std::uint32_t rank) { return time_of(rank, ranks_[rank][step].ends[place]); };
  const auto duration_of = [&](std::uint32_t rank) {
    return static_cast<double>(ranks_[rank][step].durations[place]);
  };
  std::vector<std::uint32_t> order(ranks_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, end_of);
  const SharedStep& any = ranks_.front()[step];
  const double spread = most_spread * static_cast<double>(any.out[device] - any.in[device]);

  std::vector<std::uint32_t>& last_arrivals = last_arrivals_[step].emplace_back(ranks_.size());
  for (auto first = order.begin(); first != order.end();) {
    std::uint32_t last = *first;
    auto end = first + 1;
    for (; end != order.end(); ++end) {
      if (end_of(*end) - end_of(*first) > std::max(std::min(duration_of(last), duration_of(*end)), spread))
        break;
      if (duration_of(*end) < duration_of(last)) last = *end;
    }
    if (end - first > 1) matched_ += end - first;
    for (; first != end; ++first) last_arrivals[*first] = last;
  }
  count_ += ranks_.size();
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
    std::size_t place = last_arrivals_[step].size() + port;
    for (;;) {
      const SharedStep& own = ranks_[rank][step];
      const Leg& leg = own.legs[place];
      if (place < own.durations.size())
        visit(rank, own.names[leg.names.front()], static_cast<double>(own.durations[place]));
      for (std::size_t i = 0; i < leg.names.size(); ++i) visit(rank, own.names[leg.names[i]], leg.times[i]);
      port = leg.from;
      if (port < Sketch::first_row_port) break;
      place = port - Sketch::first_row_port;
      rank = last_arrivals_[step][place][rank];
    }
  }
}

}  // namespace kprof::replay
