// Branches, barriers and fences.

#include "core/error.h"
#include "tests/gen/ptx/decoder.h"

namespace kprof::ptx {
namespace {

std::uint32_t word(Warp& warp, Register which, int lane) {
  return static_cast<std::uint32_t>(warp(which, lane));
}

Step branch(Decoder& decoder) {
  decoder.accept("uni");
  return {.jump = decoder.operand(Operand::Kind::label).offset};
}

Step elect(Decoder& decoder) {
  const std::vector<Register> results = decoder.operand(Operand::Kind::pair).registers;
  const auto act = [=](Warp& warp) {
    warp.for_each_lane([&](int lane) {
      warp(results[0], lane) = warp.first_lane();
      warp(results[1], lane) = lane == warp.first_lane() ? 1 : 0;
    });
  };
  return {.act = act, .members = decoder.value()};
}

Step block_barrier(Decoder& decoder) {
  const bool waits = decoder.one_of({"arrive", "sync"}) == 1;
  const Register number = decoder.value();
  const std::optional<Register> threads =
      decoder.has_operand() ? std::optional(decoder.value()) : std::nullopt;
  const auto barrier_of = [=](Warp& warp) -> Barrier& {
    const std::uint32_t which = word(warp, number, warp.first_lane());
    if (which >= warp.block->barriers.size()) throw Error("there is no barrier {}", which);
    return warp.block->barriers[which];
  };
  const auto arrive = [=](Warp& warp) {
    Barrier& barrier = barrier_of(warp);
    const int count = threads ? static_cast<int>(word(warp, *threads, warp.first_lane())) : 0;
    if (count % warp_size != 0 || (barrier.arrived > 0 && barrier.expected != count / warp_size))
      throw Error("a barrier cannot count {} threads", count);
    barrier.expected = count / warp_size;
    warp.block_phase = barrier.phase;
    ++barrier.arrived;
    barrier.complete_if_full(warp.block->live_warps);
  };
  return {arrive, [=](Warp& warp) { return !waits || barrier_of(warp).phase != warp.block_phase; }, true};
}

Step arrive_in_cluster(Decoder& decoder) {
  decoder.accept_one_of({"release", "relaxed"});
  decoder.accept("aligned");
  const auto act = [](Warp& warp) {
    Cluster& cluster = *warp.cluster;
    if (warp.cluster_phase) throw Error("a warp arrives twice without waiting");
    warp.cluster_phase = cluster.barrier.phase;
    ++cluster.barrier.arrived;
    cluster.barrier.complete_if_full(cluster.live_warps);
  };
  return {.act = act, .is_aligned = true};
}

Step wait_in_cluster(Decoder& decoder) {
  decoder.accept("acquire");
  decoder.accept("aligned");
  const auto until = [](Warp& warp) {
    if (!warp.cluster_phase) throw Error("a warp waits without having arrived");
    if (warp.cluster->barrier.phase == warp.cluster_phase) return false;
    warp.cluster_phase.reset();
    return true;
  };
  return {.until = until, .is_aligned = true};
}

Address mbarrier_address(Decoder& decoder) {
  decoder.expect({"b64"});
  const Space space = decoder.space();
  if (space != Space::shared && space != Space::shared_cluster) throw Error("unknown state space");
  return decoder.address(space);
}

Mbarrier& mbarrier_at(Warp& warp, const Address& address, int lane) {
  return warp.mbarrier(address.space, warp.locate(address, lane));
}

Step initialise(Decoder& decoder) {
  const Address address = mbarrier_address(decoder);
  return {[=, arrivals = decoder.value()](Warp& warp) {
    warp.for_each_lane([&](int lane) {
      warp.block->mbarriers.insert_or_assign(warp.memory(address, 8, Access::write, lane),
                                             Mbarrier(word(warp, arrivals, lane)));
    });
  }};
}

Step invalidate(Decoder& decoder) {
  return {[address = mbarrier_address(decoder)](Warp& warp) {
    warp.for_each_lane(
        [&](int lane) { warp.block->mbarriers.erase(warp.memory(address, 8, Access::write, lane)); });
  }};
}

Step arrive(Decoder& decoder) {
  if (decoder.accept_one_of({"release", "relaxed"})) decoder.one_of({"cta", "cluster"});
  decoder.value();  // the state, which only a wait without .parity could read
  const Address address = mbarrier_address(decoder);
  const std::optional<Register> bytes =
      decoder.accept("expect_tx") ? std::optional(decoder.value()) : std::nullopt;
  return {[=](Warp& warp) {
    warp.for_each_lane([&](int lane) {
      Mbarrier& barrier = mbarrier_at(warp, address, lane);
      if (bytes) barrier.add_bytes(word(warp, *bytes, lane));
      barrier.arrive(1);
    });
  }};
}

/// It never gives up, so that a wait without end shows as a deadlock.
Step try_wait(Decoder& decoder) {
  if (decoder.accept("acquire")) decoder.one_of({"cta", "cluster"});
  const Register done = decoder.value();
  const Address address = mbarrier_address(decoder);
  return {.until = [=, parity = decoder.value()](Warp& warp) {
    bool all_done = true;
    warp.for_each_lane([&](int lane) {
      all_done &= mbarrier_at(warp, address, lane).has_completed(word(warp, parity, lane));
      warp(done, lane) = 1;
    });
    return all_done;
  }};
}

/// The copies are done, so the arrival that it adds to those expected comes at once.
Step arrive_after_copies(Decoder& decoder) {
  return {[address = mbarrier_address(decoder)](Warp& warp) {
    warp.for_each_lane([&](int lane) { mbarrier_at(warp, address, lane).arrive(0); });
  }};
}

Step set_register_count(Decoder& decoder) {
  decoder.one_of({"inc", "dec"});
  decoder.expect({"sync", "aligned", "u32"});
  decoder.constant();
  return {.is_aligned = true};
}

Step proxy_fence(Decoder& decoder) {
  decoder.space();
  return {};
}

Step nothing(Decoder& /*decoder*/) { return {}; }

constexpr auto rules = std::to_array<Rule>({
    {"bra", branch},
    {"ret", [](Decoder&) { return Step{.jump = SIZE_MAX}; }},
    {"elect.sync", elect},
    {"bar.warp.sync", [](Decoder& d) { return Step{.members = d.value()}; }},
    {"bar", block_barrier},
    {"barrier", block_barrier},
    {"barrier.cluster.arrive", arrive_in_cluster},
    {"barrier.cluster.wait", wait_in_cluster},
    {"mbarrier.init", initialise},
    {"mbarrier.inval", invalidate},
    {"mbarrier.arrive", arrive},
    {"mbarrier.try_wait.parity", try_wait},
    {"cp.async.mbarrier.arrive", arrive_after_copies},
    {"setmaxnreg", set_register_count},
    {"fence.proxy.async", proxy_fence},
    {"fence.mbarrier_init.release.cluster", nothing},
    {"griddepcontrol.wait", nothing},
    {"griddepcontrol.launch_dependents", nothing},
});

}  // namespace

std::span<const Rule> synchronisation_rules() { return rules; }

}  // namespace kprof::ptx
