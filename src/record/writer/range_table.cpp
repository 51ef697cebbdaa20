#include "record/writer/range_table.h"

#include <algorithm>
#include <ranges>

namespace kprof::record {

using recording::RangeKind;

RangeTable::Row& RangeTable::add_row(const LabelledRange& range, ThreadId thread, Nanoseconds time) {
  const Stack& stack = stacks_[thread];
  return rows_.emplace_back(Row{{range, stack.empty() ? RowId() : stack.back().row, thread, time}});
}

void RangeTable::open(RangeId id, const LabelledRange& range, ThreadId thread, Nanoseconds time) {
  const bool is_op = range.label.kind == RangeKind::op;
  add_row(range, thread, time).is_needed =
      keeps_every_op_ || !is_op || range.sequence || range.label.collective;
  stacks_[thread].push_back({id, first_row_ + std::ssize(rows_) - 1, time, is_op});
}

void RangeTable::begin(const event::RangeBegin& range, Strings strings) {
  open(range.id, labels_.of_range(strings), range.thread, range.time);
}

void RangeTable::begin(const event::OpBegin& op, std::string_view encoded) {
  open(op.id, {labels_.of_op(encoded), op.sequence < 0 ? std::nullopt : std::optional(op.sequence)},
       op.thread, op.time);
}

void RangeTable::mark(const event::Mark& mark, Strings strings) {
  add_row({labels_.of_mark(strings)}, mark.thread, mark.time).duration = 0;
}

/// A range need not be the innermost when it ends, nor end on the thread that began it.
void RangeTable::end(const event::RangeEnd& range) {
  if (end_in(stacks_[range.thread], range)) return;
  for (auto& [thread, stack] : stacks_) {
    if (end_in(stack, range)) return;
  }
}

bool RangeTable::end_in(Stack& stack, const event::RangeEnd& range) {
  const auto open = std::ranges::find(stack.rbegin(), stack.rend(), range.id, &OpenRange::id);
  if (open == stack.rend()) return false;
  close(*open, range.time);
  stack.erase(std::prev(open.base()));
  return true;
}

void RangeTable::end_all(Nanoseconds time) {
  for (const auto& [thread, stack] : stacks_) {
    for (const auto& range : std::views::reverse(stack)) close(range, time);
  }
  stacks_.clear();
}

void RangeTable::close(const OpenRange& range, Nanoseconds time) {
  const Nanoseconds duration = std::max<Nanoseconds>(time - range.start, 0);
  if (Row* row = unwritten(range.row)) {
    row->duration = duration;
    // Whatever is needed inside it comes later, and keeps it too.
    if (!row->is_needed && row == &rows_.back()) rows_.pop_back();
  } else {
    packed_.set_duration(range.row, duration);
  }
}

RangeTable::Surroundings RangeTable::hold_call(ThreadId thread) {
  const Stack& stack = stacks_[thread];
  if (stack.empty()) return {};
  if (Row* row = unwritten(stack.back().row)) row->is_needed = true;
  const auto op = std::ranges::find_if(stack.rbegin(), stack.rend(), &OpenRange::is_op);
  if (op == stack.rend()) return {stack.back().row, std::nullopt};
  return {stack.back().row, op->row};
}

RangeTable::Row* RangeTable::unwritten(RowId row) {
  return row && *row >= first_row_ ? &rows_[*row - first_row_] : nullptr;
}

void RangeTable::flush() {
  for (const Row& row : rows_) packed_.add(first_row_++, row);
  packed_.flush();
  rows_.clear();
  std::erase_if(stacks_, [](const auto& entry) { return entry.second.empty(); });
}

}  // namespace kprof::record
