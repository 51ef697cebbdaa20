// Moves between registers, lanes and memory. All memory is coherent here, so orders and scopes change
// nothing.

#include <cstring>

#include "core/error.h"
#include "tests/gen/ptx/decoder.h"

namespace kprof::ptx {
namespace {

Step move(Decoder& decoder) {
  const Type type = decoder.type();
  const auto take = [&] {
    return decoder.operand(decoder.is_at(Operand::Kind::vector) ? Operand::Kind::vector
                                                                : Operand::Kind::value);
  };
  const std::vector<Register> to = take().registers;
  const std::vector<Register> from = take().registers;
  const std::size_t bits = static_cast<std::size_t>(type.width) * type.count;
  // A vector's first element is the lowest part of the whole.
  return {[=](Warp& warp) {
    warp.for_each_lane([&](int lane) {
      Bits whole = 0;
      for (std::size_t i = 0; i < from.size(); ++i)
        whole |= low_bits(warp(from[i], lane), bits / from.size()) << i * bits / from.size();
      for (std::size_t i = 0; i < to.size(); ++i)
        warp(to[i], lane) = low_bits(whole >> i * bits / to.size(), bits / to.size());
    });
  }};
}

void accept_order(Decoder& decoder, Decoder::Words orders) {
  if (decoder.accept_one_of(orders)) decoder.one_of({"cta", "cluster", "gpu", "sys"});
}

std::size_t vector_length(Decoder& decoder) {
  const auto choice = decoder.accept_one_of({"v2", "v4"});
  return choice ? 2 << *choice : 1;
}

Step load(Decoder& decoder) {
  accept_order(decoder, {"relaxed", "acquire"});
  decoder.accept_one_of({"nc", "cg", "volatile"});
  const Type type = decoder.type();
  const std::vector<Register> targets = decoder.vector(vector_length(decoder));
  const Address address = decoder.address(decoder.space());
  return {[=](Warp& warp) {
    warp.for_each_lane([&](int lane) {
      const std::byte* source = warp.memory(address, targets.size() * type.bytes(), Access::read, lane);
      for (const Register target : targets) {
        Bits bits = 0;
        std::memcpy(&bits, source, type.bytes());
        warp(target, lane) = type.fit(bits);
        source += type.bytes();
      }
    });
  }};
}

Step store(Decoder& decoder) {
  accept_order(decoder, {"relaxed", "release"});
  decoder.accept_one_of({"cg", "volatile"});
  const std::size_t bytes = decoder.type().bytes();
  const Address address = decoder.address(decoder.space());
  const std::vector<Register> sources = decoder.vector(vector_length(decoder));
  return {[=](Warp& warp) {
    warp.for_each_lane([&](int lane) {
      std::byte* target = warp.memory(address, sources.size() * bytes, Access::write, lane);
      for (std::size_t i = 0; i < sources.size(); ++i)
        std::memcpy(target + i * bytes, &warp(sources[i], lane), bytes);
    });
  }};
}

Step exchange(Decoder& decoder) {
  accept_order(decoder, {"relaxed", "acquire", "release", "acq_rel"});
  decoder.expect({"exch"});
  const std::size_t bytes = decoder.type().bytes();
  const Register old = decoder.value();
  const Address address = decoder.address(decoder.space());
  const Register source = decoder.value();
  return {[=](Warp& warp) {
    warp.for_each_lane([&](int lane) {
      std::byte* place = warp.memory(address, bytes, Access::write, lane);
      const Bits value = warp(source, lane);
      std::memcpy(&warp(old, lane), place, bytes);
      std::memcpy(place, &value, bytes);
    });
  }};
}

Step convert_address(Decoder& decoder) {
  decoder.expect({"u64"});
  const Type type = type_named("u64");
  const Bits window = window_of(decoder.space());
  const Bits change = decoder.accept("to") ? -window : window;
  return lanewise(decoder, type, {type}, [=](Sources x) { return x.a + change; });
}

Step map_address(Decoder& decoder) {
  decoder.expect({"shared::cluster", "u32"});
  const Type type = type_named("u32");
  return lanewise(decoder, type, {type, type}, [](Sources x) { return in_block(x.a, x.b); });
}

/// The last source holds the highest lane to read from, and above that the bits that a segment's lanes share.
Step shuffle(Decoder& decoder) {
  decoder.expect({"sync", "b32"});
  const bool is_butterfly = decoder.one_of({"idx", "bfly"}) == 1;
  const std::vector<Register> results =
      decoder.is_at(Operand::Kind::pair) ? decoder.operand(Operand::Kind::pair).registers : decoder.vector(1);
  const Register source = decoder.value();
  const Register choice = decoder.value();
  const Register bounds = decoder.value();
  const auto act = [=](Warp& warp) {
    const auto offered = warp.registers[source];
    warp.for_each_lane([&](int lane) {
      const Bits b = warp(choice, lane) % warp_size;
      const Bits segment = (warp(bounds, lane) >> 8) % warp_size;
      const Bits highest = (lane & segment) | (warp(bounds, lane) % warp_size & ~segment);
      const Bits wanted = is_butterfly ? lane ^ b : (lane & segment) | (b & ~segment);
      const Bits from = wanted <= highest ? wanted : lane;
      if ((warp.active >> from & 1) == 0) throw Error("lane {} takes no part in the shuffle", from);
      warp(results[0], lane) = offered[from];
      if (results.size() > 1) warp(results[1], lane) = wanted <= highest ? 1 : 0;
    });
  };
  return {.act = act, .members = decoder.value()};
}

constexpr auto rules = std::to_array<Rule>({
    {"mov", move},
    {"ld", load},
    {"st", store},
    {"atom", exchange},
    {"cvta", convert_address},
    {"mapa", map_address},
    {"shfl", shuffle},
});

}  // namespace

std::span<const Rule> movement_rules() { return rules; }

}  // namespace kprof::ptx
