#include "gen/reference/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "gen/reference/interpreter.h"

namespace kprof::gen {
namespace {

std::string element_name(const std::string& tensor, const Shape& shape, std::int64_t offset) {
  Shape place(shape.size());
  for (std::size_t i = shape.size(); i-- > 0; offset /= shape[i]) place[i] = offset % shape[i];
  return tensor + shape_text(place);
}

/// The array's size if there is none.
template <typename Bits>
std::int64_t first_unwritten_as(const Array& array) {
  for (std::int64_t i = 0, size = array.size(); i < size; ++i) {
    if (read_as<Bits>(&array.bytes[i * sizeof(Bits)]) == -1) return i;
  }
  return array.size();
}

std::int64_t first_unwritten(const Array& array) {
  if (size_of(array.type) == 1) return first_unwritten_as<std::int8_t>(array);
  return (size_of(array.type) == 2 ? first_unwritten_as<std::int16_t>
                                   : first_unwritten_as<std::int32_t>)(array);
}

}  // namespace

Expectation::Expectation(const Program& program, std::span<const Array> inputs, std::int64_t max_steps) {
  constexpr std::int64_t least_sample = 64;
  Interpreter interpreter(program, inputs);
  for (const int id : program.ids_of(Role::output)) {
    names_.push_back(program.tensors[id].name);
    std::vector<Element>& elements = elements_.emplace_back();
    const std::int64_t size = program.tensors[id].elements();
    const std::int64_t last_step = interpreter.steps() + max_steps;
    // Steps of the golden ratio spread evenly wherever they stop, and reach every element if they do not.
    auto stride = static_cast<std::int64_t>(static_cast<double>(size) * (std::numbers::phi - 1));
    while (size > 1 && std::gcd(stride, size) != 1) ++stride;
    std::int64_t offset = size - 1;
    for (std::int64_t count = 0; count < size && (count < least_sample || interpreter.steps() < last_step);
         ++count) {
      const auto [value, error] = interpreter.element(id, offset);
      elements.push_back({offset, value, error});
      offset = (offset + stride) % size;
    }
  }
}

bool Expectation::is_exact() const {
  return std::ranges::all_of(elements_, [](const std::vector<Element>& each) {
    return std::ranges::count(each, 0, &Element::error) == std::ssize(each);
  });
}

bool Expectation::is_vacuous() const {
  const auto tells_nothing = [](const Element& each) { return !std::isfinite(each.value + each.error); };
  return std::ranges::any_of(elements_, [&](const std::vector<Element>& each) {
    return !each.empty() && std::ranges::all_of(each, tells_nothing);
  });
}

Comparison Expectation::compare(std::span<const Array> outputs) const {
  Comparison result;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Array& output = outputs[i];
    for (const auto& [offset, value, error] : elements_[i]) {
      const double got = output.get(offset);
      if (got == value || (std::isnan(got) && std::isnan(value)) || std::isinf(error)) continue;
      const double distance = std::abs(got - value);
      result.max_error = std::max(result.max_error, std::isnan(distance) ? INFINITY : distance);
      if (distance <= error) continue;
      const double excess = (distance - error) / (1 + std::abs(value));
      result.excess = std::max(result.excess, std::isnan(excess) ? INFINITY : excess);
      if (!result.passed()) continue;
      result.mistake =
          fmt::format("{} is {:.9g}, and should be {:.9g}{}", element_name(names_[i], output.shape, offset),
                      got, value, error > 0 ? fmt::format(" within {:.2g}", error) : "");
    }
    if (std::isinf(result.excess) || !is_float(output.type)) continue;
    const std::int64_t gap = first_unwritten(output);
    if (gap < output.size()) result.fail(element_name(names_[i], output.shape, gap) + " was not written");
  }
  return result;
}

}  // namespace kprof::gen
