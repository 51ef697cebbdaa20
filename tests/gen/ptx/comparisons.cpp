// setp and selp.

#include <compare>

#include "core/error.h"
#include "tests/gen/ptx/decoder.h"

namespace kprof::ptx {
namespace {

// A comparison is the set of outcomes for which it holds.
constexpr int less = 1;
constexpr int equal = 2;
constexpr int greater = 4;
constexpr int unordered = 8;

int outcomes_of(Decoder& decoder, const Type& type) {
  constexpr std::array ordered{equal, less | greater, less, less | equal, greater, greater | equal};
  if (type.is_float()) {
    if (decoder.accept("nan")) return unordered;
    if (decoder.accept("num")) return less | equal | greater;
    if (const auto choice = decoder.accept_one_of({"equ", "neu", "ltu", "leu", "gtu", "geu"}))
      return ordered[*choice] | unordered;
  }
  return ordered[decoder.one_of({"eq", "ne", "lt", "le", "gt", "ge"})];
}

std::partial_ordering order_of(const Type& type, Bits a, Bits b) {
  if (type.is_float()) return type.decode(a) <=> type.decode(b);
  return type.is_signed() ? static_cast<std::int64_t>(a) <=> static_cast<std::int64_t>(b) : a <=> b;
}

int outcome_of(std::partial_ordering order) {
  if (std::is_lt(order)) return less;
  if (std::is_gt(order)) return greater;
  return std::is_eq(order) ? equal : unordered;
}

Step compare(Decoder& decoder) {
  const Type type = decoder.type();
  if (type.count > 1) throw Error("unknown type");
  const int outcomes = outcomes_of(decoder, type);
  return lanewise(decoder, type_named("pred"), {type, type},
                  [=](Sources x) { return (outcomes & outcome_of(order_of(type, x.a, x.b))) != 0; });
}

Step select(Decoder& decoder) {
  const Type type = decoder.type();
  return lanewise(decoder, type, {type, type, type_named("pred")},
                  [](Sources x) { return x.c != 0 ? x.a : x.b; });
}

constexpr auto rules = std::to_array<Rule>({{"setp", compare}, {"selp", select}});

}  // namespace

std::span<const Rule> comparison_rules() { return rules; }

}  // namespace kprof::ptx
