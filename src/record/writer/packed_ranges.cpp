#include "record/writer/packed_ranges.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

namespace kprof::record {
namespace {

/// SQLite spends most of a small insert on the statement, and not on the row.
constexpr std::size_t rows_at_once = 64;
constexpr std::size_t max_remembered_sites = 1 << 15;
/// A range that lasts for many steps has its children at ever new distances.
constexpr std::int64_t max_parent_distance = 4096;
/// It is as wide as a long duration. A row that grew would split its page.
constexpr std::int64_t still_open = -(std::int64_t{1} << 40);
constexpr std::int64_t sequence_page = 1 << recording::packed_sequence_bits;

Statement insert_of(const Database& database, std::size_t rows) {
  return database.prepare(fmt::format("INSERT INTO raw_packed_ranges VALUES {}",
                                      fmt::join(std::vector<std::string_view>(rows, "(?, ?, ?)"), ", ")));
}

}  // namespace

PackedRanges::PackedRanges(const Database& database)
    : insert_site_(
          database.prepare("INSERT INTO raw_sites VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")),
      insert_block_(database.prepare("INSERT INTO raw_blocks VALUES (?, ?, ?)")),
      insert_one_(insert_of(database, 1)),
      insert_many_(insert_of(database, rows_at_once)),
      complete_(database.prepare("UPDATE raw_packed_ranges SET duration = ? WHERE rowid = ?")) {}

std::size_t PackedRanges::SiteHash::operator()(const Site& site) const {
  constexpr std::size_t odd_factor = 1'000'003;
  auto hash = static_cast<std::size_t>(site.thread);
  const Label& label = site.label;
  for (const RowId part : {label.name, label.arguments, label.source, label.collective, label.forward_thread,
                           site.parent_distance, site.parent, site.sequence})
    hash = hash * odd_factor + part.value_or(0);
  return hash;
}

std::int64_t PackedRanges::id_of(const Site& site) {
  if (sites_.size() >= max_remembered_sites) sites_.clear();
  const auto [known, is_new] = sites_.try_emplace(site, last_site_ + 1);
  if (!is_new) return known->second;
  const Label& label = site.label;
  insert_site_.run(++last_site_, static_cast<std::int64_t>(label.kind), label.name, site.thread,
                   label.arguments, label.forward_thread, label.source, label.domain, label.collective,
                   RowId(label.grad_enabled), label.parameters, site.parent_distance, site.parent,
                   site.sequence);
  return last_site_;
}

void PackedRanges::add(std::int64_t id, const RangeRow& range) {
  const bool has_sequence = range.sequence >= 0;
  if (has_sequence) last_sequence_ = *range.sequence;
  if (id >> recording::block_bits != block_.id) {
    // Sequence numbers count up in the forward pass and down in the backward pass.
    block_ = {id >> recording::block_bits, range.start,
              std::max<std::int64_t>(last_sequence_ - sequence_page / 2, 0)};
    insert_block_.run(block_.id, block_.start, block_.sequence);
  }

  Site site{range.label, range.thread};
  if (range.parent && id - *range.parent <= max_parent_distance) {
    site.parent_distance = id - *range.parent;
  } else {
    site.parent = range.parent;
  }
  std::int64_t start = range.start - block_.start;
  if (has_sequence) {
    const std::int64_t sequence = last_sequence_ - block_.sequence;
    site.sequence = sequence & -sequence_page;
    start = start * sequence_page + (sequence & (sequence_page - 1));
  }
  waiting_.push_back({id_of(site), start, range.duration.value_or(still_open)});
}

void PackedRanges::flush() {
  for (std::span<const Packed> rows = waiting_; !rows.empty();) {
    const std::size_t count = rows.size() >= rows_at_once ? rows_at_once : 1;
    Statement& insert = count == 1 ? insert_one_ : insert_many_;
    insert.reset();
    int position = 0;
    for (const Packed& row : rows.first(count)) {
      for (const std::int64_t value : row) insert.bind_one(++position, value);
    }
    insert.step();
    rows = rows.subspan(count);
  }
  waiting_.clear();
}

}  // namespace kprof::record
