// Float arithmetic and conversions. Each computes in f64, and rounds that once. So `.approx` is exact here.

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/error.h"
#include "tests/gen/ptx/decoder.h"

namespace kprof::ptx {
namespace {

struct Values {
  double a, b, c;
};

/// How an instruction reads and writes floats.
struct Mode {
  bool flushes = false;
  Rounding rounding = Rounding::nearest_even;

  double flushed(const Type& type, double value) const {
    const bool is_flushed = flushes && type.width == 32 && std::abs(value) < FLT_MIN;
    return is_flushed ? std::copysign(0.0, value) : value;
  }
  double read(const Type& type, Bits bits) const { return flushed(type, type.decode(bits)); }
  Bits write(const Type& type, double value) const { return type.encode(flushed(type, value), rounding); }
};

Step elementwise(Decoder& decoder, const Type& type, std::size_t sources, Rounding rounding,
                 double (*compute)(Values)) {
  const Mode mode{type.name == "f32" && decoder.accept("ftz"), rounding};
  return lanewise(decoder, type, std::vector(sources, type), [=](Sources x) {
    Bits result = 0;
    for (int shift = 0; shift < type.count * type.width; shift += type.width) {
      const auto read = [&](Bits source) { return mode.read(type, source >> shift); };
      result |= mode.write(type, compute({read(x.a), read(x.b), read(x.c)})) << shift;
    }
    return result;
  });
}

/// It may have one of `precisions`.
Step nearest(Decoder& decoder, std::size_t sources, Decoder::Words precisions, double (*compute)(Values)) {
  decoder.accept_one_of(precisions);
  return elementwise(decoder, decoder.type(), sources, Rounding::nearest_even, compute);
}

/// The product of narrower floats is exact. The sum is rounded to odd, so that rounding it again does no
/// harm.
double multiply_add(Values x) {
  const double product = x.a * x.b;
  const double sum = product + x.c;
  const double from_c = sum - product;
  const double lost = (product - (sum - from_c)) + (x.c - from_c);
  if (!std::isfinite(sum) || lost == 0 || std::bit_cast<Bits>(sum) % 2 == 1) return sum;
  return std::nextafter(sum, lost * HUGE_VAL);
}

Step fused(Decoder& decoder) {
  const Type type = decoder.type();
  if (type.width == 64) throw Error("unknown type");
  return elementwise(decoder, type, 3, static_cast<Rounding>(decoder.one_of({"rn", "rz", "rm", "rp"})),
                     multiply_add);
}

/// A number wins over NaN, and -0 is less than 0.
double least(double a, double b) {
  if (a == b) return std::signbit(a) ? a : b;
  return std::fmin(a, b);
}

constexpr auto arithmetic = std::to_array<Rule>({
    {"add", [](Decoder& d) { return nearest(d, 2, {"rn"}, [](Values x) { return x.a + x.b; }); }},
    {"sub", [](Decoder& d) { return nearest(d, 2, {"rn"}, [](Values x) { return x.a - x.b; }); }},
    {"mul", [](Decoder& d) { return nearest(d, 2, {"rn"}, [](Values x) { return x.a * x.b; }); }},
    {"fma", fused},
    {"div",
     [](Decoder& d) { return nearest(d, 2, {"rn", "full", "approx"}, [](Values x) { return x.a / x.b; }); }},
    {"rcp", [](Decoder& d) { return nearest(d, 1, {"rn", "approx"}, [](Values x) { return 1 / x.a; }); }},
    {"sqrt", [](Decoder& d) { return nearest(d, 1, {"rn"}, [](Values x) { return std::sqrt(x.a); }); }},
    {"ex2", [](Decoder& d) { return nearest(d, 1, {"approx"}, [](Values x) { return std::exp2(x.a); }); }},
    {"min", [](Decoder& d) { return nearest(d, 2, {}, [](Values x) { return least(x.a, x.b); }); }},
    {"max", [](Decoder& d) { return nearest(d, 2, {}, [](Values x) { return -least(-x.a, -x.b); }); }},
    {"abs", [](Decoder& d) { return nearest(d, 1, {}, [](Values x) { return std::abs(x.a); }); }},
    {"neg", [](Decoder& d) { return nearest(d, 1, {}, [](Values x) { return -x.a; }); }},
    {"copysign",
     [](Decoder& d) { return nearest(d, 2, {}, [](Values x) { return std::copysign(x.b, x.a); }); }},
});

/// It saturates, and NaN is 0.
Step float_to_integer(Decoder& decoder, const Type& to, const Type& from) {
  const Mode mode{decoder.accept("ftz"), static_cast<Rounding>(decoder.one_of({"rni", "rzi", "rmi", "rpi"}))};
  if (to.width > 32) throw Error("unknown type");
  const double end = std::ldexp(1, to.width - (to.is_signed() ? 1 : 0));
  return lanewise(decoder, to, {from}, [=](Sources x) -> Bits {
    const double whole = round_to_integer(mode.read(from, x.a), mode.rounding);
    return std::isnan(whole)
               ? 0
               : static_cast<std::int64_t>(std::clamp(whole, to.is_signed() ? -end : 0, end - 1));
  });
}

/// A pair gets its upper half from the first source.
Step to_float(Decoder& decoder, const Type& to, const Type& from) {
  if (from.count > 1 || (!from.is_float() && from.width == 64 && to.width < 64)) throw Error("unknown types");
  decoder.accept("rn");
  const Mode mode{decoder.accept("ftz")};
  const bool saturates = decoder.accept("sat");
  return lanewise(decoder, to, std::vector(to.count, from), [=](Sources x) {
    const auto convert = [&](Bits source) {
      const double value = mode.read(from, source);
      return mode.write(to, saturates ? std::fmin(std::fmax(value, 0), 1) : value);
    };
    return to.count == 1 ? convert(x.a) : convert(x.a) << to.width | convert(x.b);
  });
}

Step convert(Decoder& decoder) {
  const Type to = decoder.type();
  const Type from = decoder.type();
  if (to.is_float()) return to_float(decoder, to, from);
  if (from.is_float()) return float_to_integer(decoder, to, from);
  return lanewise(decoder, to, {from}, [](Sources x) { return x.a; });
}

constexpr auto conversions = std::to_array<Rule>({{"cvt", convert}});

}  // namespace

std::span<const Rule> float_rules() { return arithmetic; }
std::span<const Rule> conversion_rules() { return conversions; }

}  // namespace kprof::ptx
