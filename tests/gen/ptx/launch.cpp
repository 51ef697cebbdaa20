#include "tests/gen/ptx/launch.h"

#include <algorithm>

#include "core/error.h"
#include "tests/gen/ptx/decoder.h"

namespace kprof::ptx {
namespace {

/// Memory and registers start as NaN in every float type.
constexpr std::byte unwritten{0xFF};
constexpr int steps_in_a_turn = 200;

/// Lanes of a warp that are at the same instruction.
struct Path {
  std::size_t next = 0;
  Lanes lanes = 0;
  Lanes waiting = 0;  ///< Those that have run that instruction, and wait for its `until`.
};

/// Runs one warp. Its earliest path goes first, so that those which have parted meet again.
class WarpRunner {
 public:
  WarpRunner(const Entry& entry, std::span<const Step> steps, Warp warp)
      : entry_(entry), steps_(steps), warp_(std::move(warp)) {}

  /// False if all its paths wait.
  bool advance() {
    for (Path& path : paths_) {
      try {
        if (!try_step(path)) continue;
      } catch (const Error& error) {
        throw Error("{}: {}", place_of(path), error.what());
      }
      regroup();
      return true;
    }
    return false;
  }

  bool has_ended() const { return paths_.empty(); }
  std::string place() const { return place_of(paths_.front()); }

 private:
  std::string place_of(const Path& path) const {
    const Instruction& instruction = entry_.instructions[path.next];
    return fmt::format("block {}, warp {}, line {}, {}", warp_.block->number, warp_.number, instruction.line,
                       instruction.name);
  }

  Lanes guarded_lanes(const Path& path) {
    const Instruction& instruction = entry_.instructions[path.next];
    if (!instruction.guard) return path.lanes;
    Lanes holds = 0;
    for (int lane = 0; lane < warp_size; ++lane)
      holds |= static_cast<Lanes>(warp_(*instruction.guard, lane) & 1) << lane;
    return path.lanes & (instruction.runs_if ? holds : ~holds);
  }

  Lanes lanes_needed(const Step& step) {
    if (step.members) return live_ & static_cast<Lanes>(warp_(*step.members, warp_.first_lane()));
    return step.is_aligned ? live_ : 0;
  }

  bool try_step(Path& path) {
    const Step& step = steps_[path.next];
    const bool was_waiting = path.waiting != 0;
    warp_.active = was_waiting ? path.waiting : guarded_lanes(path);
    if (warp_.active != 0) {
      if (!was_waiting && (lanes_needed(step) & ~warp_.active) != 0) return false;
      if (!was_waiting && step.act) step.act(warp_);
      path.waiting = step.until && !step.until(warp_) ? warp_.active : 0;
      if (path.waiting != 0) return !was_waiting;
    }
    ++path.next;
    if (step.jump) {
      path.lanes &= ~warp_.active;
      jumped_ = {*step.jump, warp_.active};
    }
    return true;
  }

  void regroup() {
    if (jumped_.lanes != 0) paths_.push_back(std::exchange(jumped_, {}));
    if (paths_.size() == 1 && paths_[0].next < steps_.size()) return;
    std::ranges::sort(paths_, {}, [](const Path& path) { return std::pair(path.next, path.waiting); });
    for (std::size_t i = 0; i < paths_.size(); ++i) {
      Path& path = paths_[i];
      if (path.next >= steps_.size()) live_ &= ~std::exchange(path.lanes, 0);
      if (i > 0 && paths_[i - 1].next == path.next && path.waiting == 0)
        path.lanes |= std::exchange(paths_[i - 1].lanes, 0);
    }
    std::erase_if(paths_, [](const Path& path) { return path.lanes == 0; });
    if (has_ended()) leave_barriers();
  }

  void leave_barriers() const {
    --warp_.block->live_warps;
    --warp_.cluster->live_warps;
    for (Barrier& barrier : warp_.block->barriers) barrier.complete_if_full(warp_.block->live_warps);
    warp_.cluster->barrier.complete_if_full(warp_.cluster->live_warps);
  }

  const Entry& entry_;
  std::span<const Step> steps_;
  Warp warp_;
  Lanes live_ = ~Lanes{0};
  std::vector<Path> paths_{{0, live_}};
  Path jumped_;
};

class Launcher {
 public:
  Launcher(const Module& module, const Entry& entry, const Launch& launch)
      : entry_(entry), launch_(launch), steps_(decode(entry)), data_(module.data), regions_(launch.regions) {
    if (launch.threads > entry.most_threads || launch.threads % warp_size != 0)
      throw Error("it cannot have {} threads", launch.threads);
    if (entry.cluster.value_or(launch.cluster) != launch.cluster || launch.blocks % launch.cluster != 0)
      throw Error("it cannot have {} blocks in clusters of {}", launch.blocks, launch.cluster);
    if (launch.arguments.size() != entry.parameters.size())
      throw Error("it takes {} arguments, not {}", entry.parameters.size(), launch.arguments.size());
    for (std::size_t i = 0; i < entry.parameters.size(); ++i) {
      const auto [offset, bytes] = entry.parameters[i];
      if (launch.arguments[i].size() != bytes) throw Error("argument {} must have {} bytes", i, bytes);
      parameters_.resize(offset + bytes);
      std::ranges::copy(launch.arguments[i], &parameters_[offset]);
    }
    regions_.push_back({data_.data(), data_.size(), true});
  }

  void run_cluster(int first_block) {
    const int warps_in_block = launch_.threads / warp_size;
    Cluster cluster{regions_, parameters_, {}, launch_.cluster * warps_in_block};
    for (int rank = 0; rank < launch_.cluster; ++rank)
      cluster.blocks.push_back(
          {first_block + rank, rank, warps_in_block, std::vector(launch_.shared_bytes, unwritten)});
    std::vector<WarpRunner> warps;
    for (Block& block : cluster.blocks) {
      for (int number = 0; number < warps_in_block; ++number)
        warps.emplace_back(entry_, steps_, started({&cluster, &block, number}));
    }

    for (std::int64_t steps = 0; cluster.live_warps > 0;) {
      const std::int64_t before = steps;
      for (WarpRunner& warp : warps) {
        for (int i = 0; i < steps_in_a_turn && warp.advance(); ++i) ++steps;
      }
      if (steps > before && steps <= launch_.most_steps) continue;
      const WarpRunner& first = *std::ranges::find_if_not(warps, &WarpRunner::has_ended);
      throw Error("{}: {}", first.place(), steps == before ? "deadlock" : "endless loop");
    }
  }

 private:
  Warp started(Warp warp) const {
    warp.local.fill(std::vector(entry_.local_bytes, unwritten));
    warp.registers.reserve(entry_.registers.size());
    for (const auto [base, offset] : entry_.registers) {
      auto& lanes = warp.registers.emplace_back();
      lanes.fill(value_of(base, warp) + offset);
      for (int lane = 0; lane < warp_size && base == Preset::Base::thread; ++lane) lanes[lane] += lane;
    }
    return warp;
  }

  /// In lane 0.
  Bits value_of(Preset::Base base, const Warp& warp) const {
    switch (base) {
      case Preset::Base::unset: return ~Bits{0};
      case Preset::Base::zero: return 0;
      case Preset::Base::shared_memory: return in_block(shared_start, warp.block->rank);
      case Preset::Base::module_data: return reinterpret_cast<Bits>(data_.data());
      case Preset::Base::thread: return Bits{warp_size} * warp.number;
      case Preset::Base::threads: return launch_.threads;
      case Preset::Base::block: return warp.block->number;
      case Preset::Base::blocks: return launch_.blocks;
      case Preset::Base::rank_in_cluster: return warp.block->rank;
    }
    throw std::logic_error("a register has no preset");
  }

  const Entry& entry_;
  const Launch& launch_;
  std::vector<Step> steps_;
  std::vector<std::byte> data_;
  std::vector<Region> regions_;
  std::vector<std::byte> parameters_;
};

}  // namespace

void run(const Module& module, const Launch& launch) try {
  const auto entry = std::ranges::find(module.entries, launch.kernel, &Entry::name);
  if (entry == module.entries.end() || entry->instructions.empty()) throw Error("there is no such kernel");
  Launcher launcher(module, *entry, launch);
  for (int block = 0; block < launch.blocks; block += launch.cluster) launcher.run_cluster(block);
} catch (const Error& error) {
  throw Error("the PTX of {}, {}", launch.kernel, error.what());
}

}  // namespace kprof::ptx
