#include "parsers/ncu/range_stacks.h"

#include <algorithm>
#include <span>

#include "core/text.h"

namespace kprof::ncu {
namespace {

constexpr std::size_t npos = std::string_view::npos;

/// Of `DOMAIN:NAME:PL_Type:PL_Value:CLR_Type:Color:Msg_Type:Msg`. The name and the message may hold colons.
std::string_view name_in(std::string_view range) {
  const std::size_t colon = range.find(':');
  if (colon == npos || is_vendor_library(range.substr(0, colon))) return {};
  range.remove_prefix(colon + 1);
  int fields_after = 6;
  for (const std::string_view message_type : {":ASCII:", ":UNICODE:", ":REGISTERED:"}) {
    if (!contains(range, message_type)) continue;
    range = range.substr(0, range.rfind(message_type));
    fields_after = 4;
  }
  while (fields_after-- > 0) range = range.substr(0, range.rfind(':'));
  return range;
}

/// Of `THREAD  "RANGE"  "RANGE"`, outermost first. Quotes inside a range are not escaped.
std::vector<std::string_view> names_in(std::string_view cell) {
  constexpr std::string_view between = R"("  ")";
  std::vector<std::string_view> names;
  if (!consume_suffix(cell, "\"")) return names;
  cell.remove_prefix(cell.find('"') + 1);
  while (!cell.empty()) {
    const std::string_view range = cell.substr(0, cell.find(between));
    if (const std::string_view name = name_in(range); !name.empty()) names.push_back(name);
    cell.remove_prefix(std::min(range.size() + between.size(), cell.size()));
  }
  return names;
}

}  // namespace

void RangeStacks::add_launch(const Activity& kernel, std::string_view cell) {
  const auto id = parse_number<std::uint32_t>(cell.substr(0, cell.find(' ')));
  const ThreadId thread = builder_.thread({kernel.process, id ? std::int64_t{*id} : absent});
  const std::vector<std::string_view> names = names_in(cell);
  Stack& stack = stacks_[thread];
  const Identity identity{kernel.name, kernel.geometry.grid};

  const auto name_of = [](const auto& range) { return std::string_view(range.first); };
  std::size_t shared = std::ranges::mismatch(stack.open, names, {}, name_of).in1 - stack.open.begin();
  // Two calls of an op can have equal markers. The second begins when the first kernel comes again.
  if (shared > 0 && shared == names.size() && shared == stack.open.size() && identity == stack.first_kernel &&
      !contains(names.back(), ", op_id = ") &&
      markers_.spans_for(parse_marker(names.back())).span.kind == Span::Kind::op)
    --shared;
  close(thread, shared);
  if (shared < names.size()) stack.first_kernel = identity;
  for (const std::string_view name : std::span(names).subspan(shared))
    stack.open.emplace_back(name, ++clock_);
  builder_.add(ApiCall{.correlation = kernel.correlation, .thread = thread}, {++clock_, 0});
}

void RangeStacks::close(ThreadId thread, std::size_t kept) {
  Stack& stack = stacks_[thread];
  for (; stack.open.size() > kept; stack.open.pop_back()) {
    const auto& [name, start] = stack.open.back();
    markers_.add_range(name, thread, Timing::between(start, ++clock_));
  }
}

void RangeStacks::finish() {
  for (const auto& [thread, stack] : stacks_) close(thread, 0);
  markers_.finish();
}

}  // namespace kprof::ncu
