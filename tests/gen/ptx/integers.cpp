// Integer arithmetic, logic and shifts.

#include <algorithm>

#include "tests/gen/ptx/decoder.h"

namespace kprof::ptx {
namespace {

__extension__ using Wide = __int128;

const Type u32 = type_named("u32");

Wide number(const Type& type, Bits bits) {
  return type.is_signed() ? Wide{static_cast<std::int64_t>(bits)} : Wide{bits};
}

/// The result and all sources have the instruction's type.
Step plain(Decoder& decoder, std::size_t sources, Wide (*compute)(Wide a, Wide b)) {
  const Type type = decoder.type();
  return lanewise(decoder, type, std::vector(sources, type), [=](Sources x) {
    return static_cast<Bits>(compute(number(type, x.a), number(type, x.b)));
  });
}

Bits high_product(const Type& type, Bits a, Bits b) {
  __extension__ using Unsigned = unsigned __int128;
  return static_cast<Bits>(static_cast<Unsigned>(number(type, a)) * number(type, b) >> type.width);
}

/// mad.cc and madc, which pass a carry on.
Step multiply_with_carry(Decoder& decoder, bool reads_carry, bool writes_carry) {
  decoder.expect({"u32"});
  const int shift = decoder.one_of({"lo", "hi"}) == 1 ? 32 : 0;
  const std::array operands{decoder.value(), decoder.value(), decoder.value(), decoder.value()};
  return {[=](Warp& warp) {
    warp.for_each_lane([&](int lane) {
      const auto read = [&](int i) { return u32.fit(warp(operands[i], lane)); };
      const Bits sum = u32.fit(read(1) * read(2) >> shift) + read(3) + (reads_carry ? warp.carries[lane] : 0);
      if (writes_carry) warp.carries[lane] = sum >> 32;
      warp(operands[0], lane) = u32.fit(sum);
    });
  }};
}

Step multiply(Decoder& decoder, bool adds) {
  if (adds && decoder.accept("cc")) return multiply_with_carry(decoder, false, true);
  const Type type = decoder.type();
  Type result = type;
  const std::size_t part = decoder.one_of({"lo", "hi", "wide"});
  if (part == 2) result.width *= 2;
  std::vector sources{type, type};
  if (adds) sources.push_back(result);
  return lanewise(decoder, result, sources,
                  [=](Sources x) { return (part == 1 ? high_product(type, x.a, x.b) : x.a * x.b) + x.c; });
}

/// Two halves of a by two bytes of b.
Step dot_product(Decoder& decoder) {
  decoder.expect({"u32", "u32"});
  const int first = decoder.one_of({"lo", "hi"}) == 1 ? 16 : 0;
  return lanewise(decoder, u32, {u32, u32, u32}, [=](Sources x) {
    return low_bits(x.a, 16) * low_bits(x.b >> first, 8) + (x.a >> 16) * low_bits(x.b >> (first + 8), 8) +
           x.c;
  });
}

Step shift(Decoder& decoder, bool goes_left) {
  const Type type = decoder.type();
  return lanewise(decoder, type, {type, u32}, [=](Sources x) {
    if (goes_left) return x.b < 64 ? x.a << x.b : 0;
    return static_cast<Bits>(number(type, x.a) >> std::min<Bits>(x.b, 64));
  });
}

Step funnel_shift(Decoder& decoder) {
  decoder.expect({"b32", "wrap"});
  const bool goes_left = decoder.one_of({"r", "l"}) == 1;
  return lanewise(decoder, u32, {u32, u32, u32}, [=](Sources x) {
    const Bits both = x.b << 32 | x.a;
    return goes_left ? both << x.c % 32 >> 32 : both >> x.c % 32;
  });
}

Step extract_field(Decoder& decoder) {
  const Type type = decoder.type();
  const Type byte = type_named("u8");
  return lanewise(decoder, type, {type, byte, byte}, [=](Sources x) -> Bits {
    if (x.c == 0) return 0;
    Type field = type;
    field.width = static_cast<int>(std::min<Bits>(x.c, 64));
    return field.fit(static_cast<Bits>(number(type, x.a) >> std::min<Bits>(x.b, 64)));
  });
}

Step insert_field(Decoder& decoder) {
  const Type type = decoder.type();
  const Type byte = type_named("u8");
  return lanewise(decoder, type, {type, type, byte, byte}, [](Sources x) {
    if (x.c >= 64) return x.b;
    return (x.b & ~(low_bits(~Bits{0}, x.d) << x.c)) | low_bits(x.a, x.d) << x.c;
  });
}

/// The three bits in each place, with a's the highest, pick a bit of the table d.
Step look_up(Decoder& decoder) {
  decoder.expect({"b32"});
  return lanewise(decoder, u32, {u32, u32, u32, u32}, [](Sources x) {
    Bits result = 0;
    for (int row = 0; row < 8; ++row) {
      const auto where = [row](int bit, Bits word) { return (row & bit) != 0 ? word : ~word; };
      if ((x.d >> row & 1) != 0) result |= where(4, x.a) & where(2, x.b) & where(1, x.c);
    }
    return result;
  });
}

Step permute(Decoder& decoder) {
  decoder.expect({"b32"});
  return lanewise(decoder, u32, {u32, u32, u32}, [](Sources x) {
    Bits result = 0;
    for (int place = 3; place >= 0; --place) {
      const Bits selector = low_bits(x.c >> 4 * place, 4);
      const Bits byte = low_bits((selector % 8 < 4 ? x.a : x.b) >> selector % 4 * 8, 8);
      const Bits sign = byte >= 0x80 ? 0xFF : 0;
      result = result << 8 | (selector >= 8 ? sign : byte);
    }
    return result;
  });
}

// Dividing by 0 does not trap, and its result is unspecified.
constexpr auto rules = std::to_array<Rule>({
    {"add", [](Decoder& d) { return plain(d, 2, [](Wide a, Wide b) { return a + b; }); }},
    {"sub", [](Decoder& d) { return plain(d, 2, [](Wide a, Wide b) { return a - b; }); }},
    {"div", [](Decoder& d) { return plain(d, 2, [](Wide a, Wide b) { return b != 0 ? a / b : -1; }); }},
    {"rem", [](Decoder& d) { return plain(d, 2, [](Wide a, Wide b) { return b != 0 ? a % b : -1; }); }},
    {"min", [](Decoder& d) { return plain(d, 2, [](Wide a, Wide b) { return std::min(a, b); }); }},
    {"max", [](Decoder& d) { return plain(d, 2, [](Wide a, Wide b) { return std::max(a, b); }); }},
    {"and", [](Decoder& d) { return plain(d, 2, [](Wide a, Wide b) { return a & b; }); }},
    {"or", [](Decoder& d) { return plain(d, 2, [](Wide a, Wide b) { return a | b; }); }},
    {"xor", [](Decoder& d) { return plain(d, 2, [](Wide a, Wide b) { return a ^ b; }); }},
    {"not", [](Decoder& d) { return plain(d, 1, [](Wide a, Wide) { return ~a; }); }},
    {"neg", [](Decoder& d) { return plain(d, 1, [](Wide a, Wide) { return -a; }); }},
    {"abs", [](Decoder& d) { return plain(d, 1, [](Wide a, Wide) { return a < 0 ? -a : a; }); }},
    {"mul", [](Decoder& d) { return multiply(d, false); }},
    {"mad", [](Decoder& d) { return multiply(d, true); }},
    {"madc", [](Decoder& d) { return multiply_with_carry(d, true, d.accept("cc")); }},
    {"dp2a", dot_product},
    {"shl", [](Decoder& d) { return shift(d, true); }},
    {"shr", [](Decoder& d) { return shift(d, false); }},
    {"shf", funnel_shift},
    {"bfe", extract_field},
    {"bfi", insert_field},
    {"lop3", look_up},
    {"prmt", permute},
});

}  // namespace

std::span<const Rule> integer_rules() { return rules; }

}  // namespace kprof::ptx
