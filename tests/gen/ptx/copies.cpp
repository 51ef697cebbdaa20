// cp.async and TMA. A copy is done as soon as it is issued, so there is never a group to wait for.

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/lists.h"
#include "tests/gen/ptx/decoder.h"
#include "tests/gen/ptx/tensor_map.h"

namespace kprof::ptx {
namespace {

/// What the source lacks of the copy's size is filled with zeros.
Step copy_async(Decoder& decoder) {
  decoder.one_of({"ca", "cg"});
  decoder.expect({"shared", "global"});
  const Address target = decoder.address(Space::shared);
  const Address source = decoder.address(Space::global);
  const std::size_t bytes = decoder.constant();
  return {[=, source_size = decoder.value()](Warp& warp) {
    warp.for_each_lane([&](int lane) {
      const auto present = static_cast<std::uint32_t>(warp(source_size, lane));
      if (present != 0 && present != bytes) throw Error("{} of {} bytes are read", present, bytes);
      std::byte* place = warp.memory(target, bytes, Access::write, lane);
      std::memset(place, 0, bytes);
      if (present != 0) std::memcpy(place, warp.memory(source, bytes, Access::read, lane), bytes);
    });
  }};
}

TensorMap map_at(Warp& warp, Bits address) {
  std::array<std::byte, sizeof(TensorMap)> bytes{};
  for (std::size_t at = 0; at < bytes.size(); at += 64)
    std::memcpy(&bytes[at], warp.memory(Space::generic, address + at, 64, Access::read), 64);
  const auto map = std::bit_cast<TensorMap>(bytes);
  map.check();
  return map;
}

/// The part of a tensor that one lane's instruction names.
struct Box {
  Box(Warp& warp, int lane, const Address& tensor, const std::vector<Register>& im2col_offsets)
      : map(map_at(warp, warp.locate(tensor, lane))) {
    if (std::ssize(tensor.coordinates) != map.rank || im2col_offsets.empty() == map.is_im2col)
      throw Error("the tensor map is of another rank or mode");
    TensorMap::Point corner{};
    for (int axis = 0; axis < map.rank; ++axis)
      corner[axis] = static_cast<std::int32_t>(warp(tensor.coordinates[axis], lane));
    if (corner[0] * map.element_bytes % 16 != 0) throw Error("a box must start at a multiple of 16 bytes");
    const auto offsets = transformed(
        im2col_offsets, [&](Register each) { return static_cast<std::uint16_t>(warp(each, lane)); });
    rows = map.is_im2col ? map.rows_of_im2col(corner, offsets) : map.rows_of_tile(corner);
  }

  /// Gives each element's shared address, and its global one if it is inside the tensor.
  void for_each_element(Bits shared, const auto& visit) const {
    if (shared % 128 != 0) throw Error("a box must lie at a multiple of 128 bytes");
    for (TensorMap::Point point : rows) {
      for (int i = 0; i < map.box[0]; ++i, ++point[0], shared += map.element_bytes)
        visit(swizzle(shared, map.swizzle_bytes), map.address_of(point));
    }
  }

  TensorMap map;
  std::vector<TensorMap::Point> rows;
};

void load_box(Warp& warp, const Box& box, Space space, Bits target, Bits barrier) {
  static const Type f32 = type_named("f32");
  static const Type tf32 = type_named("tf32");
  const std::size_t size = box.map.element_bytes;
  box.for_each_element(target, [&](Bits shared, std::optional<Bits> global) {
    Bits element = 0;
    if (global) std::memcpy(&element, warp.memory(Space::global, *global, size, Access::read), size);
    if (box.map.rounds_to_tf32) element = tf32.encode(f32.decode(element));
    std::memcpy(warp.memory(space, shared, size, Access::write), &element, size);
  });
  if (&warp.owner_of(space, target) != &warp.owner_of(space, barrier))
    throw Error("a box and its mbarrier are in different blocks");
  warp.mbarrier(space, barrier).add_bytes(-std::ssize(box.rows) * box.map.swizzle_bytes);
}

Step load_tensor(Decoder& decoder, Space space, std::size_t rank) {
  const Address target = decoder.address(space);
  const Address tensor = decoder.address(Space::generic, rank);
  const Address barrier = decoder.address(space);
  const auto offsets = decoder.accept("im2col") ? decoder.vector(rank - 2) : std::vector<Register>();
  const auto mask = decoder.accept("multicast::cluster") ? std::optional(decoder.value()) : std::nullopt;
  return {[=](Warp& warp) {
    warp.for_each_lane([&](int lane) {
      const Box box(warp, lane, tensor, offsets);
      const Bits place = warp.locate(target, lane);
      const Bits signal = warp.locate(barrier, lane);
      if (!mask) return load_box(warp, box, space, place, signal);
      for (Bits rest = low_bits(warp(*mask, lane), 16); rest != 0; rest &= rest - 1) {
        const int receiver = std::countr_zero(rest);
        load_box(warp, box, space, in_block(place, receiver), in_block(signal, receiver));
      }
    });
  }};
}

Step store_tensor(Decoder& decoder, std::size_t rank) {
  const Address tensor = decoder.address(Space::generic, rank);
  return {[=, source = decoder.address(Space::shared)](Warp& warp) {
    warp.for_each_lane([&](int lane) {
      const Box box(warp, lane, tensor, {});
      if (std::ranges::min(box.rows.front()) < 0) throw Error("a store cannot start before its tensor");
      const std::size_t size = box.map.element_bytes;
      box.for_each_element(warp.locate(source, lane), [&](Bits shared, std::optional<Bits> global) {
        const std::byte* element = warp.memory(Space::shared, shared, size, Access::read);
        if (global) std::memcpy(warp.memory(Space::global, *global, size, Access::write), element, size);
      });
    });
  }};
}

Step copy_tensor(Decoder& decoder) {
  const std::size_t rank = 1 + decoder.one_of({"1d", "2d", "3d", "4d"});
  decoder.expect({"global"});
  if (decoder.one_of({"mbarrier::complete_tx::bytes", "bulk_group"}) == 1) {
    decoder.expect({"shared::cta"});
    return store_tensor(decoder, rank);
  }
  const bool is_own = decoder.one_of({"shared::cluster", "shared::cta"}) == 1;
  return load_tensor(decoder, is_own ? Space::shared : Space::shared_cluster, rank);
}

Step prefetch_map(Decoder& decoder) {
  return {[address = decoder.address(Space::generic)](Warp& warp) {
    warp.for_each_lane([&](int lane) { map_at(warp, warp.locate(address, lane)); });
  }};
}

Step commit(Decoder& /*decoder*/) { return {}; }

Step wait(Decoder& decoder) {
  decoder.constant();
  return {};
}

constexpr auto rules = std::to_array<Rule>({
    {"cp.async", copy_async},
    {"cp.async.commit_group", commit},
    {"cp.async.wait_group", wait},
    {"cp.async.bulk.tensor", copy_tensor},
    {"cp.async.bulk.commit_group", commit},
    {"cp.async.bulk.wait_group", wait},
    {"cp.async.bulk.wait_group.read", wait},
    {"prefetch.tensormap", prefetch_map},
});

}  // namespace

std::span<const Rule> copy_rules() { return rules; }

}  // namespace kprof::ptx
