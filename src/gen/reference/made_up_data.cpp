#include "gen/reference/made_up_data.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "gen/ir/bounds.h"

namespace kprof::gen {
namespace {

Exprs find_in(const Program& program, Op op) {
  Exprs found;
  for (const Tensor& tensor : program.tensors) append(found, find_all(tensor.value, op));
  return found;
}

Interval plus(Interval a, Interval b) { return {a.low + b.low, a.high + b.high}; }

Interval times(Interval a, Interval b) {
  const auto limited = [](std::int64_t x, std::int64_t y) {
    return static_cast<std::int64_t>(
        std::clamp(static_cast<double>(x) * static_cast<double>(y), -0x1p40, 0x1p40));
  };
  const auto [low, high] = std::minmax(
      {limited(a.low, b.low), limited(a.low, b.high), limited(a.high, b.low), limited(a.high, b.high)});
  return {low, high};
}

/// What an index can be if every load in it gives `value`. Sums and products are all that it follows.
Interval range_given(const Expr& index, std::int64_t value) {
  const auto operand = [&](std::size_t i) { return range_given(index->operands[i], value); };
  switch (index->op) {
    case Op::axis: return index->range;
    case Op::constant: return {integer_of(index), integer_of(index)};
    case Op::cast: return is_float(index->operands[0]->type) ? Interval{value, value} : operand(0);
    case Op::add: return plus(operand(0), operand(1));
    case Op::subtract: return plus(operand(0), times(operand(1), {-1, -1}));
    case Op::multiply: return times(operand(0), operand(1));
    case Op::affine: {
      Interval sum{integer_of(index), integer_of(index)};
      for (std::size_t i = 0; i < index->factors.size(); ++i)
        sum = plus(sum, times(operand(i), {index->factors[i], index->factors[i]}));
      return sum;
    }
    default:
      return !has_op(index, Op::load) && index->type == Type::index ? index->range : Interval{value, value};
  }
}

/// Those whose index comes from the tensor.
Exprs guards_of(const Program& program, int tensor) {
  return filtered(find_in(program, Op::checked), [&](const Expr& guard) {
    const Exprs reads = find_all(guard, Op::load);
    return !reads.empty() && reads[0]->id == tensor && !is_float(reads[0]->type);
  });
}

bool passes(const Exprs& guards, std::int64_t value) {
  return std::ranges::all_of(guards, [&](const Expr& guard) {
    return guard->range.contains(range_given(guard->operands[0], value));
  });
}

/// Each value is drawn from the whole extent, and then moves towards 0 until it or its negative passes.
void fill_with_indices(Array& array, const Exprs& guards, std::mt19937_64& random) {
  std::int64_t most = range_of(array.type).high;
  for (const Expr& guard : guards) most = std::min(most, guard->range.high);
  std::uniform_int_distribution<std::int64_t> draw(0, std::max<std::int64_t>(most, 0));
  for (std::int64_t i = 0; i < array.size(); ++i) {
    std::int64_t value = draw(random);
    while (value != 0 && (value < range_of(array.type).low || !passes(guards, value)))
      value = value > 0 ? -value : -value / 2;
    array.set(i, static_cast<double>(value));
  }
}

/// Random integers use every bit if the op takes them apart, and are else too small for sums to wrap.
Interval wholes_for(const Program& program, int tensor, Data data) {
  const Type type = program.tensors[tensor].type;
  const std::int64_t limit = data == Data::small_integers ? 3 : 127;
  if (is_float(type)) return {-limit, limit};
  for (const Op op : {Op::bit_and, Op::shift_right, Op::modulo}) {
    for (const Expr& part : find_in(program, op)) {
      if (std::ranges::count(find_all(part->operands[0], Op::load), tensor, &Node::id) > 0)
        return range_of(type);
    }
  }
  return range_of(type).low < 0 ? Interval{-limit, limit} : Interval{0, 2 * limit + 1};
}

/// Drawing from a table is far quicker than rounding each element.
void fill(Array& array, Data data, Interval wholes, bool allows_positive, std::mt19937_64& random) {
  constexpr int bits_per_choice = 12;
  constexpr std::int64_t choices = 1 << bits_per_choice;
  Array table(array.type, {choices});
  for (std::int64_t i = 0; i < choices; ++i) {
    const double value =
        is_float(array.type) && data == Data::random
            ? std::uniform_real_distribution(-1.0, 1.0)(random)
            : static_cast<double>(std::uniform_int_distribution(wholes.low, wholes.high)(random));
    table.set(i, allows_positive ? value : -std::abs(value));
  }
  const auto draw = [&]<std::size_t Size>() {
    std::uint64_t bits = 0;
    for (std::size_t i = 0; i < array.bytes.size() / Size; ++i, bits >>= bits_per_choice) {
      if (i % (64 / bits_per_choice) == 0) bits = random();
      std::memcpy(&array.bytes[i * Size], &table.bytes[bits % choices * Size], Size);
    }
  };
  if (size_of(array.type) == 1) draw.operator()<1>();
  if (size_of(array.type) == 2) draw.operator()<2>();
  if (size_of(array.type) == 4) draw.operator()<4>();
}

}  // namespace

std::vector<Array> make_inputs(const Program& program, Data data, std::uint64_t seed) {
  const bool has_any = std::ranges::count(find_in(program, Op::reduce), Op::either, &Node::combine) > 0;
  std::mt19937_64 random(seed);
  std::vector<Array> inputs;
  for (const int id : program.ids_of(Role::input)) {
    Array& array = inputs.emplace_back(program.tensors[id].type, program.tensors[id].shape);
    if (const Exprs guards = guards_of(program, id); !guards.empty()) {
      fill_with_indices(array, guards, random);
      continue;
    }
    fill(array, data, wholes_for(program, id, data), !has_any, random);
    if (has_any && data == Data::random && array.size() > 0) array.set(array.size() - 1, 1);
  }
  return inputs;
}

}  // namespace kprof::gen
