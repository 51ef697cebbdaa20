#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/string_pool.h"
#include "reports/columns.h"

namespace kprof {

using Columns = std::vector<const Column*>;

/// Sums launches by their values in some columns. It keeps nothing of a Source, so files can be added one at
/// a time and let go.
class Grouping {
 public:
  /// Only `keys` and `shown` can be asked for later.
  Grouping(Columns keys, const Columns& shown);

  /// For the launches of one file. Those of one call must come together.
  void add(const LaunchRef& ref);
  /// Adds the groups of another file. Its grouping has the same keys, and at least these columns.
  void merge(const Grouping& other);
  /// Adds one such group, with a cell for each of `described()`.
  void merge(std::span<const Cell> cells, const Totals& totals);

  /// The keys, then the other columns that are no sums.
  const Columns& described() const { return described_; }

  std::size_t size() const { return groups_.size(); }
  /// The group of a grouping with a single key.
  std::optional<std::size_t> find(const Cell& key) const;
  const Totals& totals(std::size_t group) const { return groups_[group].totals; }
  Cell cell(std::size_t group, const Column& column, const Totals& whole) const;

 private:
  struct Group {
    std::vector<Cell> shared;  // for `described_`; empty once two launches have differed
    Totals totals;
  };

  template <typename CellAt>
  Group& group_with(CellAt cell_at);
  Cell kept(Cell cell);

  Columns described_;
  std::size_t key_count_;
  std::deque<Group> groups_;
  std::unordered_map<std::string, std::size_t> groups_by_key_;
  std::string key_;
  StringPool strings_;
};

}  // namespace kprof
