#include "gen/reference/made_up_data.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "gen/ir/linear.h"

namespace kprof::gen {
namespace {

Exprs find_in(const Program& program, Op op) {
  Exprs found;
  for (const Tensor& tensor : program.tensors) {
    if (tensor.value) std::ranges::move(find_all(tensor.value, op), std::back_inserter(found));
  }
  return found;
}

/// The values of one term's atom that keep a guarded index in range, whatever the other terms are.
Interval safe_values(const Expr& guard, const Linear::Term& term) {
  if (term.atom->op != Op::cast) return guard->range;
  const Interval rest = Linear(guard->operands[0]).add(Linear(term.atom), -term.factor).range();
  const std::int64_t down = floor_divide(rest.low, std::abs(term.factor));
  const std::int64_t up = floor_divide(guard->range.high - rest.high, std::abs(term.factor));
  if (-down > up) return {0, 0};
  return term.factor > 0 ? Interval{-down, up} : Interval{-up, down};
}

/// Nothing if the tensor's values are no indices.
std::optional<Interval> values_as_index(const Program& program, int tensor) {
  const Type type = program.tensors[tensor].type;
  if (is_float(type)) return std::nullopt;
  const Interval of_type = type == Type::i8 ? Interval{INT8_MIN, INT8_MAX} : Interval{INT32_MIN, INT32_MAX};
  std::optional<Interval> values;
  for (const Expr& guard : find_in(program, Op::checked)) {
    for (const Linear::Term& term : Linear(guard->operands[0]).terms) {
      const Exprs reads = find_all(term.atom, Op::load);
      if (reads.empty() || reads[0]->id != tensor) continue;
      const Interval before = values.value_or(of_type);
      const Interval safe = safe_values(guard, term);
      const std::int64_t low = std::clamp(safe.low, before.low, before.high);
      values = {low, std::clamp(safe.high, low, before.high)};
    }
  }
  return values;
}

/// Drawing from a table is far quicker than rounding each element.
void fill(Array& array, Data data, bool allows_positive, std::mt19937_64& random) {
  constexpr int bits_per_choice = 12;
  constexpr std::int64_t choices = 1 << bits_per_choice;
  Array table(array.type, {choices});
  const int limit = data == Data::small_integers ? 3 : 127;
  for (std::int64_t i = 0; i < choices; ++i) {
    const double value = is_float(array.type) && data == Data::random
                             ? std::uniform_real_distribution(-1.0, 1.0)(random)
                             : std::uniform_int_distribution(-limit, limit)(random);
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
    if (const std::optional<Interval> indices = values_as_index(program, id)) {
      std::uniform_int_distribution draw(indices->low, indices->high);
      for (std::int64_t i = 0; i < array.size(); ++i) array.set(i, static_cast<double>(draw(random)));
      continue;
    }
    fill(array, data, !has_any, random);
    if (has_any && data == Data::random && array.size() > 0) array.set(array.size() - 1, 1);
  }
  return inputs;
}

}  // namespace kprof::gen
