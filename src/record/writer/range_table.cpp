#include "record/writer/range_table.h"

#include <algorithm>

#include "trace/marker_fields.h"

namespace kprof::record {

using recording::RangeKind;

RangeTable::RangeTable(const Database& database, StringTable& strings)
    : strings_(strings),
      insert_(database.prepare("INSERT INTO raw_ranges VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")),
      complete_(database.prepare("UPDATE raw_ranges SET duration = ? WHERE id = ?")) {}

RangeTable::Row& RangeTable::add_row(const Stack& stack, ThreadId thread, Nanoseconds time,
                                     std::string_view domain) {
  return rows_.emplace_back(Row{.parent = stack.empty() ? RowId() : stack.back().row,
                                .kind = RangeKind::range,
                                .thread = thread,
                                .start = time,
                                .domain = strings_.id_of(domain),
                                .is_needed = true});
}

void RangeTable::begin(const event::RangeBegin& range, Strings strings) {
  Stack& stack = stacks_[range.thread];
  Row& row = add_row(stack, range.thread, range.time, strings.detail);
  if (const std::optional<MarkerFields> marker = split_marker(strings.text)) {
    row.kind = marker->op.empty() ? RangeKind::module : RangeKind::op;
    row.name = strings_.id_of(marker->op.empty() ? marker->module : marker->op);
    row.arguments = strings_.id_of(marker->arguments);
    row.sequence = marker->sequence;
    row.forward_thread = marker->forward_thread;
    row.source = strings_.id_of(marker->source);
    row.is_needed = keeps_every_op_ || row.kind != RangeKind::op || row.sequence;
  } else {
    row.name = strings_.id_of(strings.text);
  }
  stack.push_back({range.id, first_row_ + std::ssize(rows_) - 1, range.time, row.kind == RangeKind::op});
}

void RangeTable::mark(const event::Mark& mark, Strings strings) {
  Row& row = add_row(stacks_[mark.thread], mark.thread, mark.time, strings.detail);
  row.kind = RangeKind::mark;
  row.name = strings_.id_of(strings.text);
  row.duration = 0;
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
    for (const OpenRange& range : stack) close(range, time);
  }
  stacks_.clear();
}

void RangeTable::close(const OpenRange& range, Nanoseconds time) {
  const Nanoseconds duration = std::max<Nanoseconds>(time - range.start, 0);
  if (Row* row = unwritten(range.row)) {
    row->duration = duration;
  } else {
    complete_.run(duration, range.row);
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
  for (std::size_t i = rows_.size(); i-- > 0;) {  // children before their parents
    Row& row = rows_[i];
    row.is_needed |= !row.duration;  // it may yet make a call
    if (Row* parent = unwritten(row.parent)) parent->is_needed |= row.is_needed;
  }
  for (const Row& row : rows_) {
    const std::int64_t id = first_row_++;
    if (!row.is_needed) continue;
    insert_.run(id, row.parent, static_cast<std::int64_t>(row.kind), row.name, row.thread, row.start,
                row.duration, row.arguments, row.sequence, row.forward_thread, row.source, row.domain);
    ++rows_written_;
  }
  rows_.clear();
  std::erase_if(stacks_, [](const auto& entry) { return entry.second.empty(); });
}

}  // namespace kprof::record
