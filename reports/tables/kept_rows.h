#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "core/string_pool.h"
#include "reports/tables/schema.h"

namespace kprof {

/// Answers a query over rows that come in batches and then go. It keeps only the rows that can still be
/// shown, and of those only the cells that the query needs, in ten bytes each.
class KeptRows {
 public:
  KeptRows(const Schema& schema, Query query);

  /// The batch has all the schema's columns.
  void add(const Table& batch);
  /// Valid until more is added.
  Table table() const { return select(query_, all()); }

 private:
  enum class Kind : std::uint8_t { integer, real, other };
  struct Tag {
    Kind kind;
    Accuracy accuracy;
  };

  Table all() const;
  void keep_row(const Table& batch, std::size_t row);
  std::pair<Kind, std::uint64_t> pack(Cell cell);
  std::size_t place_of(std::size_t row, std::size_t column) const;
  Cell cell_at(std::size_t place) const;

  const Schema* schema_;
  Query query_;
  std::vector<std::size_t> columns_ = query_.needed_columns();
  std::size_t rows_seen_ = 0;
  std::deque<Tag> tags_;
  std::deque<std::uint64_t> values_;  // a number's bits, or a place in `others_`
  std::vector<Cell> others_{Cell()};
  std::map<Cell, std::size_t> places_;
  StringPool strings_;
};

}  // namespace kprof
